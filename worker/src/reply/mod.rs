//! What a model's reply asks for. Parsing knows nothing of the files; `edits` applies the result.

mod parse;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

pub use parse::parse;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    Write(String),
    Replace {
        old: String,
        new: String,
    },
    Delete,
    /// An `<edit>` with no `<old>` and `<new>`, which small models use for a whole file.
    Unmarked(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    pub path: String,
    pub change: Change,
}

/// Line numbers, from 1.
pub type Lines = RangeInclusive<usize>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Lookup {
    Read { path: String, lines: Option<Lines> },
    Search { pattern: String },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ask {
    pub question: String,
    pub sensitive: bool,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Reply {
    pub changes: Vec<FileChange>,
    pub lookups: Vec<Lookup>,
    pub probe: bool,
    pub asks: Vec<Ask>,
    pub give_up: Option<String>,
    pub lessons: Vec<String>,
    /// Whether there was a code fence outside any tag, which usually means an edit in the wrong form.
    pub has_loose_code: bool,
}

impl Reply {
    pub fn inquires(&self) -> bool {
        self.probe || !self.lookups.is_empty() || !self.asks.is_empty()
    }
}
