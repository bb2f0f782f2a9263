//! What must not reach a model: files that are secret by their name, and secrets in any text.

mod find;
mod given;
mod mask;
mod masked;
mod names;
mod secrets;
mod splice;
#[cfg(test)]
mod tests;

pub use find::find;
pub use given::Given;
pub use mask::{MASK_START, OUTPUT_MASK, masks_in};
pub use masked::masked;
pub use names::is_secret;
pub use secrets::{Hidden, Secrets};
pub use splice::{Replacement, splice_file};
