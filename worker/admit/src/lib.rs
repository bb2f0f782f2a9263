//! The one door through which a change joins a job's edits, whether it came from a tool, a
//! command, `fix` or `refresh`. The rules themselves are in `agentloop_rules`, since the
//! coordinator applies them again to each checkpoint.

mod admission;
mod collisions;
mod loss;
mod losses;
mod stand_in;
#[cfg(test)]
mod tests;

pub use admission::{Admission, NO_CHEATING, Objection, Sifted};
pub use loss::{Loss, VALID_SYNTAX};
pub use losses::{Author, losses};
