//! Text from files and for people.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Bytes that turned out to be text.
#[derive(Debug, Clone)]
pub struct Decoded<'a> {
    /// Without a BOM, and with its line ends as they were.
    pub text: Cow<'a, str>,
    /// False if some bytes were not valid in the encoding. Each of those reads as U+FFFD.
    pub is_exact: bool,
}

/// The one way from bytes to text: UTF-8, or what a BOM says. `None` means "binary".
pub fn decode(bytes: &[u8]) -> Option<Decoded<'_>> {
    // Decoding a binary file is slow, and only UTF-16 has zero bytes in text.
    if Encoding::for_bom(bytes).is_none() && bytes.contains(&0) {
        return None;
    }
    let (text, _, had_errors) = UTF_8.decode(bytes);
    if text.contains('\0') {
        return None;
    }
    Some(Decoded {
        text,
        is_exact: !had_errors,
    })
}

/// For a spec, settings and the like, in which a misread character would change the meaning.
pub fn decode_exactly(bytes: &[u8]) -> Result<Cow<'_, str>, &'static str> {
    match decode(bytes) {
        Some(decoded) if decoded.is_exact => Ok(decoded.text),
        _ => Err(
            "its encoding is neither UTF-8 nor UTF-16 with a BOM. Save it as UTF-8 \
             (in PowerShell: Set-Content -Encoding utf8)",
        ),
    }
}

/// The way back, for an encoding that a BOM can name. `encoding_rs` itself writes no UTF-16.
pub fn encode(text: &str, encoding: &Encoding) -> Vec<u8> {
    if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        text.into()
    }
}

pub fn hex(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let mut hex = String::with_capacity(bytes.len() * 2);
    for byte in bytes {
        hex.push(DIGITS[usize::from(byte >> 4)].into());
        hex.push(DIGITS[usize::from(byte & 15)].into());
    }
    hex
}

/// At most `max_bytes` of the text, with an ellipsis where it was cut.
pub fn shorten(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        text.into()
    } else {
        format!("{}…", &text[..place_to_cut(text, max_bytes)]).into()
    }
}

/// As [`shorten`], and it says how much is missing.
pub fn start_of(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        text.into()
    } else {
        let (start, rest) = text.split_at(place_to_cut(text, max_bytes));
        format!("{start}\n[{} bytes left out]", rest.len()).into()
    }
}

/// Before the ASCII word that does not fit, unless that is the first or a very long one. Secrets may
/// be masked later, and half of one would not be recognised.
fn place_to_cut(text: &str, max_bytes: usize) -> usize {
    const LONGEST_WORD_BYTES: usize = 300;
    let most = text.floor_char_boundary(max_bytes);
    let is_in_word = |letter: char| letter.is_ascii_graphic();
    let word_start = text[..most].trim_end_matches(is_in_word).len();
    let splits_word = text[most..].starts_with(is_in_word);
    if splits_word && word_start > 0 && most - word_start <= LONGEST_WORD_BYTES {
        word_start
    } else {
        most
    }
}

/// The words of the text on one short line.
pub fn one_line(text: &str, max_bytes: usize) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    shorten(&words.join(" "), max_bytes).into_owned()
}

/// As a JSON string. Rust's own `{:?}` would turn Thai vowels and tone marks into escapes.
pub fn quoted(text: impl ToString) -> String {
    serde_json::Value::from(text.to_string()).to_string()
}

/// Such as "1 round" and "2 rounds".
pub fn count(number: impl ToString, noun: &str) -> String {
    let number = number.to_string();
    let ending = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// The first `most` items, and how many more there are.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items
        .by_ref()
        .take(most)
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The candidate that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = shorten(word, 200).to_lowercase();
    let mut best = None;
    let mut best_likeness = 0.0;
    for candidate in candidates {
        let likeness = strsim::jaro_winkler(&word, &candidate.to_lowercase());
        if likeness > 0.82 && likeness >= best_likeness {
            best = Some(candidate);
            best_likeness = likeness;
        }
    }
    best
}

/// Control characters other than newline and tab, and the marks that reorder a line.
pub fn steers_terminals(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && !matches!(character, '\n' | '\t'))
}

/// Shows the characters that steer terminals as escapes.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if steers_terminals(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_leaves_no_part_of_a_later_word() {
        let line = "psql postgres://shop:horsebattery@db/shop -c ตรวจ";
        let address = 5..41;
        for max_bytes in address.clone() {
            assert_eq!(shorten(line, max_bytes), "psql …");
        }
        assert!(shorten(line, address.end).ends_with("/shop…"));
        assert_eq!(shorten(line, 2), "ps…");
        assert!(shorten(line, line.len() - 1).ends_with(" ตรว…"));
    }
}
