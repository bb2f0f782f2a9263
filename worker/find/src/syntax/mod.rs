//! The definitions in a file, from tree-sitter.
//!
//! They are known by the kinds of their nodes. The grammars' tags queries would take tens of
//! milliseconds each to compile, and know neither decorators nor `it("…")`.

mod definition;
mod nodes;
mod outline;
mod parse;
#[cfg(test)]
mod tests;

pub use definition::{Definition, Kind};
pub use outline::{Outline, definitions};
