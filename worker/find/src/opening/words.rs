//! Cutting text into names and words. Both are kept as hashes, so that a survey allocates little.

use std::hash::Hasher;

use rustc_hash::FxHasher;

pub type Word = u64;

/// Longer runs are data, such as a digest.
const MAX_NAME_BYTES: usize = 80;

/// The identifiers and numbers in a text, and its runs of characters outside ASCII.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    let mut at = 0;
    let bytes = text.as_bytes();
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    std::iter::from_fn(move || {
        while bytes.get(at)?.is_ascii() && !is_name_byte(bytes[at]) {
            at += 1;
        }
        let start = at;
        if bytes[at].is_ascii() {
            while at < bytes.len() && is_name_byte(bytes[at]) {
                at += 1;
            }
        } else {
            while at < bytes.len() && !bytes[at].is_ascii() {
                at += 1;
            }
        }
        Some(&text[start..at])
    })
}

/// The names that may refer to a definition: called, reached through a dot, or capitalised.
/// Words in comments and local variables mostly are none of these.
pub fn code_names(code: &str) -> impl Iterator<Item = Word> {
    let is_reference = move |name: &&str| {
        let start = name.as_ptr().addr() - code.as_ptr().addr();
        code[start + name.len()..].starts_with(['(', '!'])
            || code[..start].ends_with(['.', '@'])
            || code[..start].ends_with("::")
            || name.starts_with(|it: char| it.is_ascii_uppercase() || it == '_')
    };
    names(code).filter(is_reference).map(exact)
}

/// A name as it is spelled, but for leading underscores, which an import may add.
pub fn exact(name: &str) -> Word {
    let mut hasher = FxHasher::default();
    hasher.write(name.trim_start_matches('_').as_bytes());
    hasher.finish()
}

/// Whether it is made of several words, as `parseDate` and `parse_date` are.
pub fn is_compound(name: &str) -> bool {
    let name = name.trim_matches('_').as_bytes();
    name.contains(&b'_') || (1..name.len()).any(|at| starts_word(name, at))
}

pub fn for_each_word(text: &str, mut visit: impl FnMut(Word)) {
    for name in names(text) {
        for_each_word_of_name(name, &mut visit);
    }
}

/// `parseDates` gives `parse`, `date`, and one word for the whole that `parse_dates` shares.
pub fn for_each_word_of_name(name: &str, visit: &mut impl FnMut(Word)) {
    if !name.is_ascii() {
        return for_each_triple(name, visit);
    }
    if name.len() < 2 || name.len() > MAX_NAME_BYTES {
        return;
    }
    let bytes = name.as_bytes();
    let mut parts = 0;
    let mut start = 0;
    for at in 0..=bytes.len() {
        let is_separator = at == bytes.len() || bytes[at] == b'_';
        if is_separator || starts_word(bytes, at) {
            if at > start {
                parts += 1;
            }
            if at > start + 1 {
                visit(stemmed(&bytes[start..at]));
            }
            start = if is_separator { at + 1 } else { at };
        }
    }
    if parts > 1 {
        visit(stemmed(bytes));
    }
}

/// At the `D` of `parseDate`, and the `S` of `HTTPServer`.
fn starts_word(name: &[u8], at: usize) -> bool {
    if at == 0 || !name[at].is_ascii_uppercase() {
        return false;
    }
    let lower_follows = name.get(at + 1).is_some_and(u8::is_ascii_lowercase);
    name[at - 1].is_ascii_lowercase() || (name[at - 1] != b'_' && lower_follows)
}

/// One hash for `parse`, `Parses`, `parsed` and `parsing`.
fn stemmed(mut word: &[u8]) -> Word {
    let has_ending = |word: &[u8], ending: &[u8]| {
        word.len() >= ending.len() + 3
            && word[word.len() - ending.len()..].eq_ignore_ascii_case(ending)
    };
    match word[word.len() - 1].to_ascii_lowercase() {
        b's' if word.len() > 3 && !has_ending(word, b"ss") => word = &word[..word.len() - 1],
        b'g' if word.len() > 6 && has_ending(word, b"ing") => word = &word[..word.len() - 3],
        b'd' if has_ending(word, b"ed") => word = &word[..word.len() - 2],
        _ => {}
    }
    if has_ending(word, b"e") {
        word = &word[..word.len() - 1];
    }
    let mut hasher = FxHasher::default();
    for byte in word.iter().filter(|byte| **byte != b'_') {
        hasher.write_u8(byte.to_ascii_lowercase());
    }
    hasher.finish()
}

/// Thai has no spaces between words, so every three characters in a row count as a word.
fn for_each_triple(run: &str, visit: &mut impl FnMut(Word)) {
    let starts = run.char_indices().map(|(at, _)| at);
    let ends = starts.clone().chain([run.len()]).skip(3);
    for (start, end) in starts.zip(ends) {
        // A run of symbols is a rule or a frame that a test runner drew.
        if run[start..end].chars().any(char::is_alphabetic) {
            visit(exact(&run[start..end]));
        }
    }
}
