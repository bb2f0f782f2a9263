//! The telling parts of a command's output, for a model or a person.

mod colour;
mod condense;
mod lines;
mod printout;

pub use colour::without_colour;
pub use condense::{condense, condense_beside, gist};
pub use printout::Printout;
