//! Running a check's command, and finding out what its tests did. These are facts; what follows
//! from them is for the judge to say.
//!
//! Tests are learnt from three sources: the `journal` of a `probe` that Python and Node load, what
//! the command has `printed`, and the report files that it has `written`. Each gives runs, and
//! `sources` picks those that count.

mod command;
mod focus;
mod foreign;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod hang;
mod journal;
mod lines;
mod names;
mod observe;
mod printed;
mod probe;
mod report;
mod run;
mod sources;
mod written;

pub use focus::Focus;
pub use foreign::led_to_from;
pub use names::{Status, TestName, Tests};
pub use observe::{Observed, observe};
pub use report::Report;
pub use run::Runner;
