//! `bench` and `evolve`: ordinary jobs in an ordinary root, submitted in runs and read back as scores.

pub mod bench;
pub mod evolve;
mod proposer;
mod runner;
mod selection;
#[cfg(test)]
mod simulation;
mod suite;
