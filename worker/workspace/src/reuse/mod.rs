//! Sharing one run of setup among the jobs on a commit.
//!
//! The first job runs setup, and puts a copy of what that made on a `shelf`, under a `key` that
//! says what it was made from. Each later job gets a copy of that `parcel`. No command of any job
//! ever works on the shelf's own files, so no job can see another's changes.

mod errand;
mod key;
mod mentions;
mod parcel;
mod shelf;
#[cfg(test)]
mod tests;
mod tidying;

pub(crate) use errand::Errand;
pub use key::{Key, modified};
pub(crate) use parcel::{Original, Parcel};
pub use shelf::{Claim, Entry, Shelf, Turn};
pub use tidying::{SHELF_BYTES, tidy_shelves};
