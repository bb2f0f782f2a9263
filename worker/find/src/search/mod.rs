//! The `search` tool.

mod error;
mod pattern;
mod report;
mod run;
mod scan;
mod scope;
#[cfg(test)]
mod tests;

pub use error::SearchError;
pub use run::search;
