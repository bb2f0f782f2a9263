//! Telling a secret from a name, a word or a stand-in.

const SHORTEST_RANDOM: usize = 16;
const SHORTEST_PASSWORD: usize = 8;

const SIGNS_OF_A_STAND_IN: [&str; 19] = [
    "${",
    "{{",
    "$(",
    "%(",
    "#{",
    "...",
    "***",
    "xxxx",
    "example",
    "sample",
    "dummy",
    "fake",
    "placeholder",
    "redacted",
    "changeme",
    "change_me",
    "change-me",
    "changethis",
    "your",
];

/// The characters of base64 in both its alphabets.
pub fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'_' | b'-')
}

/// Whether a machine seems to have drawn it. Such text changes between digits, small letters and
/// capitals at four characters in ten, and names that people write at fewer than two.
pub fn is_random(value: &str) -> bool {
    let bytes = value.trim_end_matches('=').as_bytes();
    let is_one_token = bytes
        .iter()
        .all(|&byte| is_token_byte(byte) || byte == b'.');
    if bytes.len() < SHORTEST_RANDOM || !is_one_token {
        return false;
    }
    let changes = bytes.windows(2).filter(|pair| is_change(pair[0], pair[1]));
    changes.count() * 4 >= bytes.len()
}

/// A capital that starts a word is no change, or each word of a name would count twice.
fn is_change(first: u8, second: u8) -> bool {
    let are_both_plain = first.is_ascii_alphanumeric() && second.is_ascii_alphanumeric();
    let starts_a_word = first.is_ascii_lowercase() && second.is_ascii_uppercase();
    are_both_plain && (starts_a_word || first.is_ascii_digit() != second.is_ascii_digit())
}

/// A variable, a template's gap, a path, or words that ask to be replaced.
pub fn is_stand_in(value: &str) -> bool {
    let lower = value.to_lowercase();
    if SIGNS_OF_A_STAND_IN.iter().any(|sign| lower.contains(sign)) {
        return true;
    }
    let is_gap = value.starts_with(['<', '[', '%']) && value.ends_with(['>', ']', '%', 's']);
    let is_variable = value.strip_prefix('$').is_some_and(is_identifier);
    let is_path = value.starts_with(['/', '.', '~']) && !is_random(value);
    let has_braces = value.starts_with('{') || value.contains('{') && value.contains('}');
    is_gap || is_variable || is_path || has_braces || value.contains("://")
}

pub fn is_identifier(value: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    value.bytes().all(is_allowed)
}

/// Plain words do not count: beside the name "password" they are mostly labels and test data.
pub fn could_be_password(value: &str) -> bool {
    if value.len() < SHORTEST_PASSWORD || value.contains(char::is_whitespace) {
        return false;
    }
    let has_letter = value.contains(char::is_alphabetic);
    let has_digit = value.contains(|character: char| character.is_ascii_digit());
    let has_sign = value.contains(['!', '@', '#', '$', '%', '&', '*']);
    (is_random(value) || has_letter && (has_digit || has_sign)) && !is_stand_in(value)
}

/// In a connection string the place says enough, unless it holds what manuals and tests put there.
pub fn is_real_login(password: &str) -> bool {
    const USUAL: [&str; 12] = [
        "pass", "passwd", "password", "secret", "test", "user", "admin", "root", "guest",
        "postgres", "mysql", "token",
    ];
    let is_usual = USUAL.iter().any(|word| password.eq_ignore_ascii_case(word));
    password.len() >= 4 && !is_usual && !is_stand_in(password)
}
