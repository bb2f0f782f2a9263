//! Whether a change only adds to some tests: the old tree must survive in the new one.

mod alteration;
mod compare;
mod names;
mod newcomers;
mod tables;
#[cfg(test)]
mod tests;
mod versions;

pub use alteration::Alteration;
pub use versions::{altered_inline_test, altered_test};
