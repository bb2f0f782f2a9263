//! The inbox: specs that are dropped into a folder become jobs.

mod attempts;
mod quiet;
pub mod taker;
