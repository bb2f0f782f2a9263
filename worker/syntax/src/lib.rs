//! What a parser sees in a file, and in a change to one.
//!
//! Things are known by the kinds of their tree-sitter nodes. The grammars' tags queries would take
//! tens of milliseconds each to compile, and know neither decorators nor `it("…")`.

mod additions;
mod definition;
mod entry_points;
mod fault;
mod inline_tests;
mod lines;
mod literals;
mod nodes;
mod outline;
mod parse;
#[cfg(test)]
mod properties;
mod remarks;
mod shape;
#[cfg(test)]
mod tests;

pub use additions::{Alteration, altered_inline_test, altered_test};
pub use definition::{Definition, Kind};
pub use entry_points::entry_points;
pub use fault::{Fault, new_fault};
pub use inline_tests::only_test_changes;
pub use lines::{Lines, Span};
pub use literals::strings;
pub use outline::{Outline, definitions};
pub use remarks::{SplitLine, parsed_remarks, split_lines};
pub use shape::words;
