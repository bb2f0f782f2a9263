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
            what: format!("{verb} `{}`", text::one_line(first_line, QUOTED_BYTES)),
            within: None,
        }
    }

    pub(crate) fn inside(mut self, item: &Shape) -> Self {
        let name = item.bare().defines.map(|named| named.name.to_owned());
        self.within = self.within.or(name);
        self
    }
}
