//! What a job writes down for people: lines in its log, and the files of its `runs/` folder.

mod log;
mod records;

pub use log::Log;
pub use records::Records;
