//! Deciding whether a candidate passes: the base plus some edits, and nothing else.
//!
//! The judge returns facts and a ruling. It never edits the project, and the job's outcome is not
//! its choice. Start at `Judgement::rule`, which lists what must hold beyond the checks themselves.

mod baseline;
mod checks;
mod comparison;
mod confirmation;
mod demand;
mod doubt;
mod easing;
mod failing_first;
mod file_checks;
mod hidden;
mod hints;
mod judge;
mod judgement;
mod kinds;
mod lists;
mod luck;
mod new_tests;
mod pattern;
mod recollection;
mod review;
mod round;
mod runs;
mod setup_gap;
mod surroundings;
mod tampering;
mod test_lists;
mod unwinnable;
mod verdict;

pub use doubt::Appeal;
pub use hidden::HiddenFiles;
pub use judge::Judge;
pub use recollection::Recollection;
pub use verdict::{Ruling, Verdict};
