//! Git's objects: their ids, their modes, and the format of a folder.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::str::FromStr;
use std::sync::Mutex;

use agentloop_disk as disk;
use agentloop_proto::{Context, Error, Result};
use agentloop_text as text;
use sha1::{Digest, Sha1};

pub const MAX_FILE_BYTES: u64 = 1 << 30;
const LARGE_BYTES: u64 = 32 << 20;

/// Somewhere that objects can be read from.
pub trait Objects: Send + Sync {
    fn size(&self, id: ObjectId) -> Result<u64>;
    /// Calls `borrower` once, unless the object cannot be read. Use [`with_content`].
    fn lend(&self, id: ObjectId, borrower: &mut dyn FnMut(&[u8])) -> Result<()>;
}

/// Gives `look` an object without copying it. Large ones take turns, so that memory follows the
/// largest file and not the number of threads. So `look` must not read another object.
pub(crate) fn with_content<T>(
    objects: &dyn Objects,
    id: ObjectId,
    look: impl FnOnce(&[u8]) -> T,
) -> Result<T> {
    static LARGE_IN_MEMORY: Mutex<()> = Mutex::new(());
    let size = objects.size(id)?;
    if size > MAX_FILE_BYTES {
        return Err(Error::bad_input(
            "a file is over 1 GiB. Find it with `git ls-tree -rl HEAD`, and remove it",
        ));
    }
    let _turn = (size > LARGE_BYTES).then(|| LARGE_IN_MEMORY.lock());
    let mut look = Some(look);
    let mut seen = None;
    objects.lend(id, &mut |bytes| seen = look.take().map(|look| look(bytes)))?;
    Ok(seen.expect("an object that was read has been lent"))
}

/// A git SHA-1 id, whatever hash the user's own repository uses.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct ObjectId(pub [u8; 20]);

impl ObjectId {
    pub fn of_file(content: &[u8]) -> Self {
        Self::of("blob", content)
    }

    /// Reads the file a piece at a time.
    pub fn of_file_at(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut hash = Self::start("blob", file.metadata()?.len());
        let mut reader = BufReader::with_capacity(64 << 10, file);
        while let piece @ [_, ..] = reader.fill_buf()? {
            hash.update(piece);
            let length = piece.len();
            reader.consume(length);
        }
        Ok(Self(hash.finalize().into()))
    }

    pub(crate) fn of_folder(listing: &[u8]) -> Self {
        Self::of("tree", listing)
    }

    fn of(kind: &str, content: &[u8]) -> Self {
        let hash = Self::start(kind, content.len() as u64).chain_update(content);
        Self(hash.finalize().into())
    }

    fn start(kind: &str, size: u64) -> Sha1 {
        Sha1::new_with_prefix(format!("{kind} {size}\0"))
    }

    /// `None` for an id of another hash.
    pub fn from_git(id: git2::Oid) -> Option<Self> {
        id.as_bytes().as_array().copied().map(Self)
    }

    pub fn to_git(self) -> git2::Oid {
        git2::Oid::from_bytes(&self.0).expect("twenty bytes are a SHA-1 id")
    }

    /// The ids that were written one after another.
    pub fn split(joined: &[u8]) -> impl Iterator<Item = Self> {
        let (ids, _rest) = joined.as_chunks();
        ids.iter().copied().map(Self)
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
        // libgit2 would pad a short one with zeros.
        if hex.len() == 40
            && let Ok(parsed) = git2::Oid::from_str(hex)
            && let Some(id) = Self::from_git(parsed)
        {
            return Ok(id);
        }
        let shown = text::quoted(text::shorten(hex, 80));
        Err(Error::bad_input(format!("{shown} is not an object id")))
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
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
            Self::Folder => "40000",
        }
    }

    fn from_octal(octal: &str) -> Option<Self> {
        [Self::File, Self::Executable, Self::Link, Self::Folder]
            .into_iter()
            .find(|mode| mode.octal() == octal)
    }

    /// Creates an entry at a path where nothing is.
    pub fn create(self, path: &Path, content: &[u8]) -> Result<()> {
        let created = match self {
            Self::Folder => std::fs::create_dir(path),
            Self::Link => disk::create_link(path, content),
            Self::File => write_new_file(path, content, false),
            Self::Executable => write_new_file(path, content, true),
        };
        created.cannot("create", path)
    }
}

fn write_new_file(path: &Path, content: &[u8], executable: bool) -> io::Result<()> {
    disk::create_file(path, executable)?.write_all(content)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub id: ObjectId,
    pub mode: Mode,
}

/// Adds to a folder's listing, which git writes as a run of `mode name\0id`.
pub(super) fn append_to_listing(listing: &mut Vec<u8>, name: &str, entry: Entry) {
    listing.extend_from_slice(entry.mode.octal().as_bytes());
    listing.push(b' ');
    listing.extend_from_slice(name.as_bytes());
    listing.push(0);
    listing.extend_from_slice(&entry.id.0);
}

/// The entries of a folder by name. `None` if the listing is damaged.
pub(super) fn parse_listing(mut listing: &[u8]) -> Option<Vec<(String, Entry)>> {
    let mut children = Vec::new();
    while !listing.is_empty() {
        let name_end = listing.iter().position(|byte| *byte == 0)?;
        let Ok(head) = str::from_utf8(&listing[..name_end]) else {
            return None;
        };
        let (octal, name) = head.split_once(' ')?;
        if name.contains('/') {
            return None;
        }
        let mode = Mode::from_octal(octal)?;
        let (id, rest) = listing[name_end + 1..].split_first_chunk()?;
        let id = ObjectId(*id);
        children.push((name.to_owned(), Entry { id, mode }));
        listing = rest;
    }
    Some(children)
}
