//! Masking one job's secrets.

use std::collections::BTreeSet;
use std::ops::Range;

use agentloop_proto::{Context, Result, digest};
use agentloop_text as text;
use aho_corasick::{AhoCorasick, MatchKind};

use crate::find::shape::could_be_password;
use crate::find::{find, merged};
use crate::given::Given;
use crate::mask::{OUTPUT_MASK, mask_of};
use crate::splice::{Replacement, splice, splice_file};

/// The default knows no secret by heart, and goes by the rules alone.
#[derive(Default)]
pub struct Secrets {
    salt: String,
    /// A password is known by the name beside it, but a failing test prints it bare.
    known: Words,
    in_output: Words,
}

/// One secret in a text.
pub struct Hidden {
    pub place: Range<usize>,
    pub mask: String,
}

impl Secrets {
    /// `found` is what the rules find in the project. The same `salt` gives the same masks.
    pub fn new(salt: String, found: BTreeSet<String>, given: Given) -> Result<Self> {
        let mut known = given.anywhere;
        known.extend(found);
        // One that is short, or a plain word, also stands in places where it is no secret.
        known.retain(|secret| could_be_password(secret));
        Ok(Self {
            salt,
            known: Words::new(&known)?,
            in_output: Words::new(&given.in_output)?,
        })
    }

    /// Equal for those that mask files in the same way.
    pub fn fingerprint(salt: &str, given: &Given) -> String {
        digest(format!("{salt}\0{:?}", given.anywhere))
    }

    pub fn knows_any(&self) -> bool {
        self.known.0.is_some()
    }

    /// Quicker than [`Self::hidden_in`], since it leaves out the rules.
    pub fn has_known(&self, text: &str) -> bool {
        !self.known.places(text).is_empty()
    }

    /// In order.
    pub fn hidden_in(&self, text: &str) -> Vec<Hidden> {
        let mut places = find(text);
        places.extend(self.known.places(text));
        let hidden = merged(places).into_iter().map(|place| Hidden {
            mask: mask_of(&text[place.clone()], &self.salt),
            place,
        });
        hidden.collect()
    }

    /// For any text that is bound for a model, a log or a notice. Call it before cutting the text
    /// short, as half a secret is not recognised.
    pub fn hide(&self, text: &str) -> String {
        splice(text, &self.masks(text))
    }

    /// Also hides all that a command prints of the exposed files and secret variables.
    pub fn hide_in_output(&self, output: &str) -> String {
        let given = self.in_output.places(output).into_iter();
        let masks = given.map(|place| Replacement {
            place,
            with: OUTPUT_MASK.into(),
        });
        // Both are sought in the text as it came, since one may overlap the other.
        let mut all: Vec<Replacement> = masks.chain(self.masks(output)).collect();
        all.sort_by_key(|replacement| replacement.place.start);
        let mut apart: Vec<Replacement> = Vec::new();
        for next in all {
            match apart.last_mut() {
                Some(last) if next.place.start < last.place.end => {
                    last.place.end = last.place.end.max(next.place.end);
                    last.with = OUTPUT_MASK.into();
                }
                _ => apart.push(next),
            }
        }
        splice(output, &apart)
    }

    /// The file with masks for its secrets, and every other byte as it is. `None` if it has no
    /// secret, or is binary.
    pub fn hide_in_file(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let decoded = text::decode(bytes)?;
        let masks = self.masks(&decoded.text);
        if masks.is_empty() {
            return None;
        }
        Some(splice_file(bytes, &decoded.text, &masks))
    }

    fn masks(&self, text: &str) -> Vec<Replacement> {
        let replacement = |hidden: Hidden| Replacement {
            place: hidden.place,
            with: hidden.mask,
        };
        self.hidden_in(text).into_iter().map(replacement).collect()
    }
}

/// Words to search for, all in one pass.
#[derive(Default)]
struct Words(Option<AhoCorasick>);

impl Words {
    fn new(words: &BTreeSet<String>) -> Result<Self> {
        if words.is_empty() {
            return Ok(Self(None));
        }
        let mut builder = AhoCorasick::builder();
        let built = builder.match_kind(MatchKind::LeftmostLongest).build(words);
        Ok(Self(Some(built.context("too many secrets to mask")?)))
    }

    fn places(&self, text: &str) -> Vec<Range<usize>> {
        let found = self.0.iter().flat_map(|words| words.find_iter(text));
        found.map(|word| word.range()).collect()
    }
}
