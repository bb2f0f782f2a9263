//! Report files that a command has written.

pub mod junit;
mod search;
#[cfg(test)]
mod tests;
pub mod trx;
mod xml;

pub use search::read;
pub use trx::{OUR_TRX, without_our_trx};
