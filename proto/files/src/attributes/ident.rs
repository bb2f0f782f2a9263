//! The attribute `ident`, with which `$Id$` holds the file's own id in a checkout.

use crate::snapshot::object::ObjectId;

const BARE: &[u8] = b"$Id$";

pub(super) fn expand(stored: &[u8]) -> Vec<u8> {
    let expanded = format!("$Id: {} $", ObjectId::of_file(stored));
    // One with several words was written by another version control system, and stays.
    let is_ours = |value: &[u8]| match value {
        [_, inner @ .., _] => !inner.contains(&b' '),
        _ => true,
    };
    replace_keywords(stored, expanded.as_bytes(), is_ours)
}

pub(super) fn collapse(bytes: &[u8]) -> Vec<u8> {
    replace_keywords(bytes, BARE, |_| true)
}

/// `accepts` is asked about what stands between the colon and the closing `$`.
fn replace_keywords(bytes: &[u8], with: &[u8], accepts: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(bytes.len());
    let mut rest = bytes;
    while let Some((&byte, after)) = rest.split_first() {
        if let Some(length) = keyword_length(rest, &accepts) {
            replaced.extend_from_slice(with);
            rest = &rest[length..];
        } else {
            replaced.push(byte);
            rest = after;
        }
    }
    replaced
}

/// `None` if no keyword starts here.
fn keyword_length(bytes: &[u8], accepts: impl Fn(&[u8]) -> bool) -> Option<usize> {
    if bytes.starts_with(BARE) {
        return Some(BARE.len());
    }
    let rest = bytes.strip_prefix(b"$Id:")?;
    let end = rest.iter().position(|byte| b"$\n".contains(byte))?;
    let is_keyword = rest[end] == b'$' && accepts(&rest[..end]);
    is_keyword.then_some(b"$Id:$".len() + end)
}
