//! The agent: one conversation in which a model proposes changes, until a judge passes them or a
//! limit ends the job. It knows a [`Ledger`] and a [`Workshop`], and nothing of gRPC or processes.
//!
//! Start at `Agent::run`. A new tool is a file in `tools`, with an arm in `tools::action`.

mod advice;
mod agent;
mod aside;
mod brief;
mod caller;
mod change_calls;
mod editing;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod halt;
mod inherit;
mod keeping;
mod memory;
mod prompt;
mod reader;
mod round;
mod seams;
mod tags;
#[cfg(test)]
mod tests;
mod tools;
mod tries;
mod turn;
mod upgrade;
mod work;

pub use agent::Agent;
pub use brief::Brief;
pub use halt::{Halt, Owner, Pause};
pub use inherit::Earlier;
pub use memory::Memory;
pub use seams::{Commanded, Grant, Judged, Ledger, Workshop};
pub use upgrade::{CHECKPOINT_FORMAT, read_memory};
pub use work::Work;
