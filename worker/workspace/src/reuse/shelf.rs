//! Where prepared states are kept, and whose turn it is to make one.
//!
//! Each entry is a folder that only its maker fills, and that nobody uses before it is `READY`. It
//! is never made again under the same name. So it can be removed at any time: whoever is copying
//! from it finds a file missing, and runs setup.

use std::path::{Path, PathBuf};
use std::time::Duration;

use agentloop_disk::{self as disk, Lock};
use agentloop_exec::awake;
use agentloop_proto::{Context, Error, Result, random_secret};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::key::{Key, modified};

pub const KEPT_FOR: Duration = Duration::from_secs(86_400);
const LOOK_AT_LOCK_EVERY: Duration = Duration::from_millis(20);

/// It holds the entry's size in bytes.
const READY: &str = "ready";
const MAKER: &str = "maker";
const CONTENTS: &str = "contents";
const TIED: &str = "tied";

/// The entries of one repository or folder.
pub struct Shelf {
    pub folder: PathBuf,
    /// Whether the name of this job's folder is its id.
    pub is_named_by_id: bool,
}

/// What came of asking for something that several jobs need.
pub enum Turn<T, C> {
    Found(T),
    /// This job is to make it, and others wait for as long as it keeps this.
    Mine(C),
    /// The job that was to make it did not. To take turns now would make each wait for all.
    Alone,
}

/// The state after one run of setup, with notes on what checks have shown of it.
#[derive(Clone)]
pub struct Entry {
    folder: PathBuf,
}

/// The right to fill an entry. If it is dropped before that is ready, the entry goes.
pub struct Claim {
    pub entry: Entry,
    _lock: Lock,
}

impl Shelf {
    /// Waits for up to `patience` while another job is making it.
    pub async fn entry(
        &self,
        key: &Key,
        job: &Path,
        patience: Duration,
    ) -> Result<Turn<Entry, Claim>> {
        disk::create_private_folder(&self.folder)?;
        let find = || {
            let mut names = disk::names_in(&self.folder);
            names.retain(|name| name.starts_with(&key.to_string()));
            let mut entries = names
                .iter()
                .filter_map(|name| Entry::named(&self.folder, name));
            entries.find(|entry| entry.age().is_some_and(|age| age < KEPT_FOR))
        };
        let lock_file = lock_file(&self.folder, &key.to_string());
        Ok(match take_turn(&lock_file, patience, find).await? {
            Turn::Found(entry) => Turn::Found(entry),
            Turn::Alone => Turn::Alone,
            Turn::Mine(lock) => {
                let name = format!("{key}.{}", &random_secret()[..8]);
                let entry = Entry {
                    folder: self.folder.join(name),
                };
                entry.write(MAKER, &job.file_name().map(|name| name.to_string_lossy()))?;
                Turn::Mine(Claim { entry, _lock: lock })
            }
        })
    }
}

pub(super) fn lock_file(shelf: &Path, name: &str) -> PathBuf {
    shelf.join(format!("{name}.lock"))
}

async fn take_turn<T>(
    lock_file: &Path,
    patience: Duration,
    find: impl Fn() -> Option<T>,
) -> Result<Turn<T, Lock>> {
    if let Some(found) = find() {
        return Ok(Turn::Found(found));
    }
    if let Some(lock) = Lock::try_take(lock_file)? {
        return Ok(find().map_or(Turn::Mine(lock), Turn::Found));
    }
    let waiting = async {
        while matches!(Lock::try_take(lock_file), Ok(None)) {
            awake::sleep(LOOK_AT_LOCK_EVERY).await;
        }
    };
    awake::timeout(patience, waiting).await;
    Ok(find().map_or(Turn::Alone, Turn::Found))
}

impl Entry {
    /// `None` for a lock or a note that stands beside the entries.
    pub(super) fn named(shelf: &Path, name: &str) -> Option<Self> {
        let folder = shelf.join(name);
        folder.is_dir().then_some(Self { folder })
    }

    pub(super) fn key(&self) -> String {
        let key = self.folder.file_stem().unwrap_or_default();
        key.to_string_lossy().into()
    }

    /// `None` until it is ready. A time in the future says nothing, so that counts as old.
    pub(super) fn age(&self) -> Option<Duration> {
        let made = modified(&self.file(READY))?;
        Some(
            made.elapsed()
                .unwrap_or_else(|ahead| match ahead.duration() {
                    skew if skew < Duration::from_secs(60) => Duration::ZERO,
                    _ => Duration::MAX,
                }),
        )
    }

    pub(super) fn bytes(&self) -> u64 {
        self.read(READY).unwrap_or_default()
    }

    /// The name of the folder in which setup ran.
    pub fn maker(&self) -> String {
        self.read(MAKER).unwrap_or_default()
    }

    /// If not, each job runs setup itself.
    pub fn has_files(&self) -> bool {
        self.file(CONTENTS).exists() && !self.file(TIED).exists()
    }

    /// From now on each job runs setup itself.
    pub fn disown_files(&self) -> Result<()> {
        self.write(TIED, &())
    }

    pub(crate) fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    pub(crate) fn contents<T: DeserializeOwned>(&self) -> Result<T> {
        let contents = self.read(CONTENTS);
        contents.ok_or_else(|| Error::failed("the list of its files is gone"))
    }

    /// Waits for up to `patience` while another job is making this note. One that `is_valid`
    /// refuses counts as missing.
    pub async fn note<T: DeserializeOwned>(
        &self,
        key: &Key,
        patience: Duration,
        is_valid: impl Fn(&T) -> bool,
    ) -> Result<Turn<T, Lock>> {
        let shelf = self.folder.parent().unwrap_or(&self.folder);
        let lock_file = lock_file(shelf, &format!("{}-{key}", self.key()));
        let find = || self.read(&key.to_string()).filter(&is_valid);
        take_turn(&lock_file, patience, find).await
    }

    pub fn keep_note(&self, key: &Key, note: &impl Serialize) -> Result<()> {
        self.write(&key.to_string(), note)
    }

    pub fn forget_note(&self, key: &Key) -> Result<()> {
        disk::remove(&self.file(&key.to_string()))
    }

    pub fn remove(&self) {
        let removed = disk::remove(&self.file(READY)).and_then(|()| disk::remove(&self.folder));
        if let Err(error) = removed {
            tracing::warn!(%error, "some prepared files stay until the next try");
        }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }

    /// What cannot be read is made again.
    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&std::fs::read(self.file(name)).ok()?).ok()
    }

    fn write(&self, name: &str, content: &impl Serialize) -> Result<()> {
        let file = self.file(name);
        disk::replace(&file, serde_json::to_vec(content).cannot("write", &file)?)
    }
}

impl Claim {
    /// `contents` describes the entry's files. Without it, each job runs setup itself.
    pub(crate) fn make_ready(self, contents: Option<&impl Serialize>) -> Result<()> {
        match contents {
            Some(contents) => self.entry.write(CONTENTS, contents)?,
            None => disk::remove(&self.entry.files())?,
        }
        let bytes = disk::Extent::of(&self.entry.folder).bytes;
        self.entry.write(READY, &bytes)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.entry.age().is_none() {
            self.entry.remove();
        }
    }
}
