//! Report files that a command has written.

mod junit;
mod search;
#[cfg(test)]
mod tests;
mod trx;
mod xml;

pub use search::read;
pub use trx::{OUR_TRX, without_our_trx};
