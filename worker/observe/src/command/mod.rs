//! What is really started for a check: its command, with what makes the runner name its tests.

#[cfg(unix)]
mod detours;
mod mentions;
mod prepared;
mod selection;

pub use prepared::Prepared;
