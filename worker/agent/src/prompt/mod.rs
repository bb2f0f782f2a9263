//! What the model is told, other than by its tools.

pub mod answers;
pub mod changes;
pub mod failures;
pub mod instructions;
pub mod opening;
pub mod recap;
mod sections;
pub mod task;
