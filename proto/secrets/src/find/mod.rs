//! Finding secrets in a text by how they look, and by what stands beside them.

mod address;
mod all;
mod named;
mod private_key;
pub(crate) mod shape;
mod vendor;

pub use all::find;
pub(crate) use all::merged;
