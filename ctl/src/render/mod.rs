//! Everything that is printed passes through here, so text from specs, models and checks cannot
//! steer a terminal.

mod benchmark;
mod json;
mod lines;
mod progress;
mod table;

pub use benchmark::run_as_json;
pub use json::{JsonArray, json};
pub use lines::{line, note, notes, raw};
pub use progress::Progress;
pub use table::{cell, local_time, table};
