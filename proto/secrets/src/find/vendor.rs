//! Tokens that are known by their issuer's format. The `redact-secret` crate keeps those formats.

use std::ops::Range;
use std::sync::LazyLock;

use redact_secret::{BuiltInRegistry, DefaultPolicy, DetectionSelection, WholeInputLimits};

use super::shape::{is_random, is_token_byte};

/// Ours do their work. The first takes code such as `token = reply.token` for a secret, the second
/// knows only some kinds of address, and the third joins a key's lines.
const UNUSED_DETECTORS: [&str; 3] = ["generic-token", "connection-string", "private-key"];

/// The crate demands each format's exact length, which issuers change without notice. After one of
/// these, any random tail will do.
const PREFIXES: [&str; 16] = [
    "sk-",
    "sk_",
    "rk_",
    "whsec_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xapp-",
    "npm_",
    "hf_",
    "AIza",
];

/// After one of these, the next word lets its holder in.
const LEADS: [&str; 5] = [
    "Basic ",
    "hooks.slack.",
    "//discord.",
    "//discordapp.",
    ".webhook.office.",
];

const SHORTEST_TOKEN: usize = 16;
/// How far from a long word a format may look for a name, or for its other parts.
const NEARBY_BYTES: usize = 100;

static DETECTORS: LazyLock<BuiltInRegistry> = LazyLock::new(|| {
    BuiltInRegistry::with_built_in()
        .expect("the built-in detectors are valid")
        .with_detection(&DetectionSelection::exclude(UNUSED_DETECTORS))
        .expect("the unused detectors exist")
});

/// The crate is slow, so it is shown only the surroundings of words that could be tokens.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    let mut passages: Vec<Range<usize>> = Vec::new();
    for word in long_words(text) {
        if !could_be_token(&text[word.clone()]) {
            continue;
        }
        places.extend(by_its_start(text, word.clone()));
        let passage = surroundings(text, word);
        match passages.last_mut() {
            Some(last) if passage.start <= last.end + 1 => last.end = passage.end,
            _ => passages.push(passage),
        }
    }
    for passage in passages {
        places.extend(by_format(text, passage));
    }
    places
}

/// It looks at the far end of each possible word first, and so steps over most of the text.
fn long_words(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut words = Vec::new();
    let mut start = 0;
    while let Some(shortest) = bytes.get(start..start + SHORTEST_TOKEN) {
        if let Some(gap) = shortest.iter().rposition(|&byte| !is_token_byte(byte)) {
            start += gap + 1;
            continue;
        }
        let word = bytes[start..]
            .iter()
            .take_while(|&&byte| is_token_byte(byte));
        let end = start + word.count();
        words.push(start..end);
        start = end;
    }
    words
}

fn could_be_token(word: &str) -> bool {
    // A lock file has thousands of these checksums.
    if word.starts_with("sha512-") {
        return false;
    }
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
    digits > 0 || capitals * 4 >= word.len()
}

/// Within its line.
fn surroundings(text: &str, word: Range<usize>) -> Range<usize> {
    let earliest = text.floor_char_boundary(word.start.saturating_sub(NEARBY_BYTES));
    let start = match text[earliest..word.start].rfind('\n') {
        Some(line_end) => earliest + line_end + 1,
        None => earliest,
    };
    let latest = text.ceil_char_boundary(word.end + NEARBY_BYTES);
    let end = match text[word.end..latest].find('\n') {
        Some(line_end) => word.end + line_end,
        None => latest,
    };
    start..end
}

fn by_its_start(text: &str, mut word: Range<usize>) -> Option<Range<usize>> {
    let before = &text[..word.start];
    // In a string, `\n` ends a line and starts no word.
    if before.ends_with('\\') {
        word.start += 1;
    }
    let written = &text[word.clone()];
    let has_lead = LEADS.iter().any(|lead| before.ends_with(lead));
    let has_prefix = PREFIXES.iter().any(|prefix| written.starts_with(prefix));
    if !has_lead && !has_prefix {
        return None;
    }
    let is_token = is_random(written) || written.split(['-', '_', '/']).any(is_random);
    is_token.then_some(word)
}

fn by_format(text: &str, passage: Range<usize>) -> Vec<Range<usize>> {
    let unlimited = WholeInputLimits::new(usize::MAX, usize::MAX).expect("these are not zero");
    let scanned = DETECTORS.scan_with_limits(&text[passage.clone()], &DefaultPolicy, &unlimited);
    let places = match scanned {
        Ok(findings) => {
            let sure = findings.iter().filter(|it| it.action().replaces_text());
            sure.map(|it| it.range().start()..it.range().end())
                .collect()
        }
        Err(error) => {
            tracing::warn!(%error, "masking each long word of a text that cannot be examined");
            long_words(&text[passage.clone()])
        }
    };
    let in_text = |place: Range<usize>| passage.start + place.start..passage.start + place.end;
    places.into_iter().map(in_text).collect()
}
