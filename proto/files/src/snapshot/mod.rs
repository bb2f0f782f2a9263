//! Frozen files. A snapshot is a git tree in an object store, so an unchanged folder is one id and
//! is never sent twice.

mod changed_lines;
pub(crate) mod diff;
pub(crate) mod folder;
pub(crate) mod frozen;
mod ignored;
pub(crate) mod left_out;
pub(crate) mod manifest;
mod merge;
pub(crate) mod object;
mod pack;
mod store;
pub(crate) mod transfer;
pub(crate) mod tree;

pub use changed_lines::{ChangedFile, ChangedLine, Remark, changed_files};
pub use diff::{Diff, apply_edits, diff};
pub use frozen::{Freezer, Frozen, Origin};
pub use manifest::Manifest;
pub use merge::{Contents, Merged};
pub use object::{Entry, MAX_FILE_BYTES, Mode, ObjectId, Objects};
pub use pack::CHUNK_BYTES;
pub use store::Store;
pub use transfer::{download, upload};
pub use tree::{Located, Tree};
