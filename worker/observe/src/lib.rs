//! Running a check's command, and finding out what its tests did. These are facts; what follows
//! from them is for the judge to say.

mod names;
mod observe;
mod pattern;
mod reports;
mod witness;

pub use names::{Status, TestName, Tests};
pub use observe::{Observed, observe};
pub use reports::Report;
