//! What `.gitattributes` do to a file between a commit and a checkout.
//!
//! A job's base and edits are kept as a commit has them, so a model sees UTF-8 and a diff shows the
//! real change. Only the workspace has the converted bytes.

pub(crate) mod conversion;
mod encoding;
mod file;
mod ident;
mod line_ends;
pub(crate) mod lookup;
#[cfg(test)]
mod tests;

pub use conversion::Conversion;
pub use lookup::{Attributes, is_attributes_file};
