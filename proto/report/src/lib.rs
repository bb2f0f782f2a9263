//! What the program and the web page both say about jobs: a job's summary, and a benchmark's score.

pub mod benchmark;
pub mod summary;
