//! The words that stand in for secrets.

use std::ops::Range;

use agentloop_proto::digest;

/// A mask is one plain word, so that a file of any kind still parses with it.
pub const MASK_START: &str = "HIDDEN_SECRET_";
const TAG_DIGITS: usize = 6;

/// Stands in a command's output for any part of a file or variable that only checks may have.
pub const OUTPUT_MASK: &str = "[secret]";

/// The tag tells one secret from another. Without the salt, it would confirm a guessed password.
pub fn mask_of(secret: &str, salt: &str) -> String {
    let hash = digest(format!("{salt}\0{secret}"));
    format!("{MASK_START}{}", &hash[..TAG_DIGITS])
}

/// The places of the masks in a text, also of those whose letter case or tag has been spoilt.
pub fn masks_in(text: &str) -> Vec<Range<usize>> {
    let upper = text.to_ascii_uppercase();
    let mut places = Vec::new();
    for (start, _) in upper.match_indices(MASK_START) {
        let tag_start = start + MASK_START.len();
        let tag = text[tag_start..].bytes().take(TAG_DIGITS);
        let digits = tag.take_while(u8::is_ascii_hexdigit).count();
        let is_whole = digits == TAG_DIGITS;
        // `hidden_secret_field` is somebody's variable.
        if is_whole || text[start..].starts_with(MASK_START) {
            places.push(start..tag_start + digits);
        }
    }
    places
}
