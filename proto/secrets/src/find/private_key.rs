//! The lines of a private key, whether they stand alone or in the strings of some code.

use std::ops::Range;

use super::shape::{is_random, is_token_byte};

const DASHES: &str = "-----";
/// Between two lines there may be quotes, indentation or a header, but not this much of them.
const LONGEST_GAP: usize = 120;
/// Lines are wrapped at 64 characters or more.
const FULL_LINE: usize = 60;

pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    if !text.contains("PRIVATE KEY") {
        return places;
    }
    for (at, start) in text.match_indices("-----BEGIN ") {
        let label_start = at + start.len();
        let Some((label, rest)) = text[label_start..].split_once(DASHES) else {
            break;
        };
        if label.contains("PRIVATE KEY") && !label.contains('\n') {
            let body_start = text.len() - rest.len();
            let body_end = body_start + rest.find(DASHES).unwrap_or(rest.len());
            places.extend(lines(text, body_start..body_end));
        }
    }
    places
}

fn lines(text: &str, body: Range<usize>) -> Vec<Range<usize>> {
    let is_closed = text[body.end..].starts_with("-----END ");
    let mut lines = Vec::new();
    let mut last_end = body.start;
    for word in words(text, body.clone()) {
        if word.start - last_end > LONGEST_GAP {
            break;
        }
        let written = &text[word.clone()];
        let after = text[word.end..body.end].trim_start_matches(' ');
        let ends_a_line = after.is_empty() || after.starts_with(['\r', '\n', '\\', '"', '\'']);
        let is_last_line = is_closed && !lines.is_empty() && ends_a_line && written.len() >= 4;
        if written.len() >= FULL_LINE || is_random(written) || is_last_line {
            last_end = word.end;
            lines.push(word);
        }
    }
    lines
}

/// An escape such as `\n` parts words, but JSON's `\/` is a character of one.
fn words(text: &str, body: Range<usize>) -> Vec<Range<usize>> {
    let bytes = &text.as_bytes()[..body.end];
    let mut words = Vec::new();
    let mut start = body.start;
    for at in body.start..=body.end {
        let is_in_word = match (bytes[at - 1], bytes.get(at)) {
            (_, None) | (b'\\', Some(b'n' | b'r' | b't')) => false,
            (_, Some(b'\\')) => bytes.get(at + 1) == Some(&b'/'),
            (_, Some(&byte)) => is_token_byte(byte) || byte == b'=',
        };
        if !is_in_word {
            if start < at {
                words.push(start..at);
            }
            start = at + 1;
        }
    }
    words
}
