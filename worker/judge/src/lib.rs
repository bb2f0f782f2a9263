//! Deciding whether a candidate passes: the base plus some edits, and nothing else.
//!
//! The judge returns facts and a ruling. It never edits the project, and the job's outcome is not
//! its choice. Start at `Judge::judge`, which lists what must hold beyond the checks themselves.

mod baseline;
mod checks;
mod demand;
mod hints;
mod judge;
mod new_tests;
mod pattern;
mod review;
mod tampering;
mod verdict;

pub use judge::{HiddenFiles, Judge};
pub use verdict::{Ruling, Verdict};
