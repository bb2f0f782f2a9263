//! The code that a job's first request shows.
//!
//! 1. `failure` and `cases` find the failing tests. With the goal they make the `evidence`.
//! 2. A `survey` of the project's words picks a few files to parse into `document`s.
//! 3. `rank` scores their `pieces` by their words, and by `follow`ing names to definitions.
//! 4. `fill` puts the best into a `selection`.
//!
//! Start reading at `choose` and `investigate`.

mod cases;
mod choose;
mod clues;
mod context;
mod document;
mod evidence;
mod failure;
mod fill;
mod follow;
mod investigate;
mod map;
mod pieces;
mod prose;
mod query;
mod rank;
mod selection;
mod survey;
#[cfg(test)]
mod tests;
mod usual;
mod variety;
mod words;

pub use choose::{Opening, opening};
pub use clues::Clues;
