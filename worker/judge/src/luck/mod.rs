//! Telling luck from a change's doing.
//!
//! A test that the change is about must pass every time: a wrong change can pass once. Any other
//! test that the base both passes and fails is flaky, and need only pass within a few tries.

mod fixed;
mod flaky;
mod repeats;

pub use fixed::find_unsteady;
pub use flaky::{are_flaky_on_base, doubt_about, doubt_of, has_mended, is_bad_luck, may_be_flaky};
