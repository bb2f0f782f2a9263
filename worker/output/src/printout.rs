//! Output under a heading that says whose it is.

use serde::{Deserialize, Serialize};

use crate::condense::condense;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Printout {
    /// Such as `tests (2 passed, 1 failed):`.
    pub heading: String,
    pub output: String,
}

impl Printout {
    /// One that is all heading.
    pub fn remark(heading: impl Into<String>) -> Self {
        Self {
            heading: heading.into(),
            output: String::new(),
        }
    }

    pub fn condensed(&self, budget: usize) -> Self {
        Self {
            heading: self.heading.clone(),
            output: condense(&self.output, budget),
        }
    }
}
