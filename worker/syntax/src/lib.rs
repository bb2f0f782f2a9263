//! What a parser sees in a file, and in a change to one.
//!
//! Things are known by the kinds of their tree-sitter nodes. The grammars' tags queries would take
//! tens of milliseconds each to compile, and know neither decorators nor `it("…")`.

mod definition;
mod inline_tests;
mod lines;
mod literals;
mod nodes;
mod outline;
mod parse;
mod shape;
#[cfg(test)]
mod tests;

pub use definition::{Definition, Kind};
pub use inline_tests::only_test_changes;
pub use lines::{Lines, Span};
pub use literals::strings;
pub use outline::{Outline, definitions};
