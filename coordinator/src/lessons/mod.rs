//! Lessons. The file is the truth: people may edit it, and we only add to its end or comment out a
//! line that we added. The database has what became of the jobs that saw each one.

mod experiment;
mod file;
pub mod learn;
pub mod reading;
pub mod shelf;
