//! Frozen files. A snapshot is a git tree in an object store, so an unchanged folder is one id and is never sent twice.

mod diff;
mod folder;
mod frozen;
mod store;
mod transfer;
mod tree;

use std::fmt;
use std::str::FromStr;

pub(crate) use diff::apply_edits;
pub use diff::diff;
pub use folder::freeze_folder;
pub use frozen::{Freezer, Frozen, LeftOut, MAX_FILE_BYTES, Origin};
use sha1::{Digest, Sha1};
pub(crate) use store::skip_rehashing;
pub use store::{Objects, Store};
pub use transfer::{CHUNK_BYTES, download, upload};
pub use tree::{Located, Manifest, Tree};

use agentloop_proto::{Context, Error, Result};
use agentloop_text as text;

/// A git SHA-1 id, whatever hash the user's own repository uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(pub [u8; 20]);

impl ObjectId {
    pub fn of_file(content: &[u8]) -> Self {
        Self::of("blob", content)
    }

    fn of(kind: &str, content: &[u8]) -> Self {
        Self(
            Sha1::new_with_prefix(format!("{kind} {}\0", content.len()))
                .chain_update(content)
                .finalize()
                .into(),
        )
    }

    pub fn from_git(id: git2::Oid) -> Option<Self> {
        id.as_bytes().try_into().ok().map(Self)
    }

    pub fn to_git(self) -> git2::Oid {
        git2::Oid::from_bytes(&self.0).expect("twenty bytes are a SHA-1 id")
    }

    pub fn split(joined: &[u8]) -> impl Iterator<Item = Self> {
        joined.as_chunks().0.iter().copied().map(Self)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&text::hex(&self.0))
    }
}

impl FromStr for ObjectId {
    type Err = Error;

    fn from_str(hex: &str) -> Result<Self> {
        let id = git2::Oid::from_str(hex)
            .ok()
            .filter(|_| hex.len() == 40)
            .and_then(Self::from_git);
        id.ok_or_else(|| {
            Error::bad_input(format!(
                "{} is not an object id",
                text::quoted(text::shorten(hex, 80))
            ))
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    File,
    Executable,
    Link,
    /// In a manifest, only an empty folder has an entry of its own.
    Folder,
}

impl Mode {
    pub fn of_file(executable: bool) -> Self {
        if executable {
            Self::Executable
        } else {
            Self::File
        }
    }

    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }

    fn octal(self) -> &'static str {
        ["100644", "100755", "120000", "40000"][self as usize]
    }

    /// Creates an entry at a path where nothing is.
    pub fn create(self, path: &std::path::Path, content: &[u8]) -> Result<()> {
        use std::io::Write;
        match self {
            Self::Folder => std::fs::create_dir(path),
            Self::Link => agentloop_disk::create_link(path, content),
            _ => agentloop_disk::create_file(path, self == Self::Executable)
                .and_then(|mut file| file.write_all(content)),
        }
        .cannot("create", path)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub id: ObjectId,
    pub mode: Mode,
}
