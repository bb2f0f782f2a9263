//! `bench` and `evolve`: ordinary jobs in an ordinary root, submitted in runs and read back as
//! scores.
//!
//! A [`benchmark()`] is one run. An [`Evolution`] makes several, and compares them.

mod benchmark;
mod evolve;
mod lab;
mod plan;
mod proposer;
mod runner;
mod selection;
#[cfg(test)]
mod simulation;
mod suite;
mod waiting;

pub use benchmark::benchmark;
pub use evolve::Evolution;
pub use lab::Lab;
pub use plan::Plan;
pub use selection::Finding;
pub use suite::{Goal, read_suite};
