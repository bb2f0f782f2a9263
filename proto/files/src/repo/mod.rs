//! The user's own repository: reading a commit from it, and giving it one branch. Its index and
//! checkout are never written.

pub(crate) mod add;
pub(crate) mod base_branch;
pub(crate) mod branch;
mod carry;
mod committed;
mod deliver;
mod git;
pub(crate) mod import;
mod lfs;
mod local_filters;
mod merging;
mod message;
mod open;
mod submodule;
pub(crate) mod uncommitted;

pub use branch::{Delivered, discard, pin_base, reference_of, todays_base, unpin_base};
pub use carry::{Carried, Rebased};
pub use committed::Committed;
pub use deliver::Delivery;
pub use git::{Git, GitOutput};
pub use merging::{Prospect, has_conflict_marks};
pub use message::subject;
pub use uncommitted::UNCOMMITTED_SUBJECT;
