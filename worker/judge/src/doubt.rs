//! A failed round that may not be the change's fault. It is looked into only if the model insists on
//! the same files, or the job would end on it, since most such failures are just what they seem.

use crate::checks::CheckRun;
use crate::demand::Names;

/// Why the same files come up again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Appeal {
    ModelInsists,
    LastRound,
}

pub enum Doubt {
    /// Only some tests of this check were run, and one may need the others.
    Partial { index: usize },
    /// Only these tests failed, each with the place of its check. They may be flaky.
    Luck {
        tests: Vec<(usize, Names)>,
        /// The round's own.
        run: CheckRun,
        /// Nothing else was mended, so the goal may be to mend just these.
        may_be_the_goal: bool,
    },
}
