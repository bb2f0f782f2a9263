//! Replacing parts of a text, or of the bytes that it was read from.

use std::ops::Range;

use agentloop_text::encode;
use encoding_rs::{Encoding, UTF_8};

/// Lists of these are in order, and their places do not overlap.
pub struct Replacement {
    /// In the text.
    pub place: Range<usize>,
    pub with: String,
}

pub fn splice(text: &str, replacements: &[Replacement]) -> String {
    let mut spliced = String::with_capacity(text.len());
    let mut done = 0;
    for Replacement { place, with } in replacements {
        spliced += &text[done..place.start];
        spliced += with;
        done = place.end;
    }
    spliced + &text[done..]
}

/// `text` is what `bytes` decode to. All else keeps its bytes, even those that are not valid.
pub fn splice_file(bytes: &[u8], text: &str, replacements: &[Replacement]) -> Vec<u8> {
    let (encoding, bom_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let (bom, mut rest) = bytes.split_at(bom_length);
    let mut spliced = bom.to_vec();
    let mut done = 0;
    for Replacement { place, with } in replacements {
        spliced.extend(take(&mut rest, &text[done..place.start], encoding));
        take(&mut rest, &text[place.clone()], encoding);
        spliced.extend(encode(with, encoding));
        done = place.end;
    }
    spliced.extend(rest);
    spliced
}

/// Takes from the start of `bytes` those that read as `text`.
fn take<'a>(bytes: &mut &'a [u8], text: &str, encoding: &Encoding) -> &'a [u8] {
    let mut length = 0;
    for character in text.chars() {
        length += if encoding != UTF_8 {
            2 * character.len_utf16()
        } else if character == char::REPLACEMENT_CHARACTER {
            length_of_unreadable(&bytes[length..])
        } else {
            character.len_utf8()
        };
    }
    let (taken, rest) = bytes.split_at(length.min(bytes.len()));
    *bytes = rest;
    taken
}

/// How many bytes at the start read as one U+FFFD.
fn length_of_unreadable(bytes: &[u8]) -> usize {
    match bytes[..bytes.len().min(4)].utf8_chunks().next() {
        Some(chunk) if chunk.valid().is_empty() => chunk.invalid().len(),
        _ => char::REPLACEMENT_CHARACTER.len_utf8(),
    }
}
