//! Scoring and comparing benchmark runs. Repeats of one goal are not independent, so the goal is
//! the unit throughout.

mod comparison;
mod score;
mod statistics;
mod trial;

pub use comparison::{Comparison, CostUnit, Tally};
pub use score::{PerSolved, Score};
pub use trial::Scored;
