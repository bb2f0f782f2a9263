//! The user's own repository: reading a commit from it, and giving it one branch. Its index and
//! checkout are never opened.

pub(crate) mod branch;
mod deliver;
pub(crate) mod import;
mod lfs;
mod open;
mod submodule;
pub(crate) mod uncommitted;

pub use branch::{discard, pin_base, unpin_base};
pub use deliver::Delivery;
pub use import::{Imported, import};
pub use uncommitted::uncommitted_files;
