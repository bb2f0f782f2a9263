//! A change that does more than add to tests.

use agentloop_text as text;

use crate::shape::Shape;

const QUOTED_BYTES: usize = 100;

#[derive(Debug, PartialEq, Eq)]
pub struct Alteration {
    /// From 1. It is a line of the old version if the code is gone.
    pub line: usize,
    /// Such as "changes `assert total == 3`".
    pub what: String,
    /// The innermost definition that it is in.
    pub within: Option<String>,
}

impl Alteration {
    pub(crate) fn of(verb: &str, code: &Shape) -> Self {
        let first_line = code.bare().text.lines().next().unwrap_or_default();
        Self {
            line: code.line,
            what: format!("{verb} `{}`", first_words(first_line)),
            within: None,
        }
    }

    pub(crate) fn inside(mut self, item: &Shape) -> Self {
        let name = item.bare().defines.map(|named| named.name.to_owned());
        self.within = self.within.or(name);
        self
    }
}

/// Whole words only. Secrets in a quote are masked later, and half of one would not be recognised.
fn first_words(line: &str) -> String {
    let line = text::one_line(line, usize::MAX);
    if line.len() <= QUOTED_BYTES {
        return line;
    }
    let start = &line[..line.floor_char_boundary(QUOTED_BYTES)];
    let last_space = start.rfind(' ').unwrap_or(0);
    format!("{}…", &start[..last_space])
}
