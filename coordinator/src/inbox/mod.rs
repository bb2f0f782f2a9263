//! The inbox: specs that are dropped into a folder become jobs.

mod quiet;
pub mod taker;
