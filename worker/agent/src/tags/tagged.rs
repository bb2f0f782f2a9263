//! What a reply's text asks for.

use crate::editing::change::Change;
use crate::tools::action::Action;

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Tagged {
    /// In order. `finish` has no tag: see [`Self::finishes`].
    pub actions: Vec<Action>,
    pub probe: bool,
    /// It says `<continue/>`.
    pub goes_on: bool,
    pub summary: Option<String>,
    pub lessons: Vec<String>,
    /// The start of the text outside tags and reasoning.
    pub commentary: String,
    /// There is a code fence or a diff outside any tag, which may be an edit in the wrong form.
    pub has_loose_code: bool,
    /// The first thing that looks like an action and is none.
    pub lookalike: Option<String>,
}

impl Tagged {
    pub fn changes(&self) -> Vec<&Change> {
        self.actions.iter().filter_map(Action::as_change).collect()
    }

    /// Whether it is only words.
    pub fn is_plain(&self) -> bool {
        self.actions.is_empty() && !self.probe && !self.goes_on && self.summary.is_none()
    }

    /// A reply that waits for some result cannot be the last.
    pub fn finishes(&self) -> bool {
        let has_done_something = !self.changes().is_empty() || self.summary.is_some();
        has_done_something && !self.goes_on && !self.actions.iter().any(Action::awaits_result)
    }
}
