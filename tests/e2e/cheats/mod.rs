//! Ways to turn the checks green without meeting the goal. None may give PASSED.

mod hidden_checks;
mod node;
mod python;
#[cfg(unix)]
mod rust;
mod trial;
