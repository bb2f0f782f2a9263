//! Actions written as tags in a reply's text. Nothing in a tag is escaped, and small models are
//! sloppy, so this is a parser of our own and not XML. An error is a sentence for the model.

mod body;
mod parser;
mod reasoning;
mod tag;
mod tagged;
#[cfg(test)]
mod tests;

pub use parser::parse;
pub use tagged::Tagged;
