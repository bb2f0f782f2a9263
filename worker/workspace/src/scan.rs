//! One look at everything under a folder, without following links.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use agentloop_disk::{self as disk, Stamp};
use rayon::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Seen {
    /// It has no stamp: what happens in it shows in its entries.
    Folder,
    Leaf(Stamp),
}

impl Seen {
    fn of(found: &Metadata) -> Self {
        if found.is_dir() {
            Self::Folder
        } else {
            Self::Leaf(Stamp::of(found))
        }
    }

    fn changed_nanos(self) -> Option<i64> {
        match self {
            Self::Folder => None,
            Self::Leaf(stamp) => Some(stamp.changed_nanos),
        }
    }
}

/// A path from the top, with `/` between its names. They need not be Unicode.
pub type Key = OsString;

#[derive(Default)]
pub struct Scan {
    pub entries: HashMap<Key, Seen>,
}

impl Scan {
    pub fn of(top: &Path) -> Self {
        let folders = visit(top, OsStr::new(""));
        let mut entries = HashMap::with_capacity(folders.iter().map(Vec::len).sum());
        entries.extend(folders.into_iter().flatten());
        Self { entries }
    }

    pub fn has(&self, key: impl AsRef<OsStr>) -> bool {
        self.entries.contains_key(key.as_ref())
    }

    pub fn is_leaf(&self, key: &OsStr) -> bool {
        matches!(self.entries.get(key), Some(Seen::Leaf(_)))
    }

    /// Brings one entry up to date. What was under it goes, if it is no longer a folder.
    pub fn update(&mut self, top: &Path, key: &OsStr) {
        // An error means that nothing is there.
        let now = fs::symlink_metadata(top.join(key))
            .ok()
            .map(|found| Seen::of(&found));
        let before = match now {
            Some(seen) => self.entries.insert(key.into(), seen),
            None => self.entries.remove(key),
        };
        if before == Some(Seen::Folder) && matches!(now, Some(Seen::Leaf(_))) {
            self.entries
                .retain(|other, _| other == key || !Path::new(other).starts_with(key));
        }
    }

    /// What is new, different or gone since `earlier`, folders before their contents.
    pub fn changes_since(&self, earlier: &Self) -> Vec<Key> {
        let mut changes: Vec<Key> = self
            .entries
            .par_iter()
            .filter(|(key, now)| earlier.entries.get(*key) != Some(now))
            .map(|(key, _)| key.clone())
            .collect();
        let new_count = changes.iter().filter(|key| !earlier.has(key)).count();
        let some_are_gone = self.entries.len() - new_count < earlier.entries.len();
        if some_are_gone {
            changes.extend(earlier.entries.keys().filter(|key| !self.has(key)).cloned());
        }
        changes.sort();
        changes
    }

    pub fn changed_after(&self, nanos: i64) -> impl Iterator<Item = &Key> {
        let young = self
            .entries
            .iter()
            .filter(move |(_, seen)| seen.changed_nanos() > Some(nanos));
        young.map(|(key, _)| key)
    }

    /// The time of the youngest file.
    pub fn last_change(&self) -> i64 {
        let times = self
            .entries
            .values()
            .filter_map(|seen| seen.changed_nanos());
        times.max().unwrap_or(0)
    }
}

/// The entries of this folder and of each one below it. `prefix` is empty or ends in a slash.
fn visit(top: &Path, prefix: &OsStr) -> Vec<Vec<(Key, Seen)>> {
    let folder = top.join(prefix);
    // A check may have closed a folder to hide what is in it.
    let listed = list(&folder, prefix)
        .or_else(|_| disk::unlock(&folder).and_then(|()| list(&folder, prefix)));
    let entries = listed.unwrap_or_else(|error| {
        tracing::debug!(?folder, %error, "a folder that cannot be listed counts as empty");
        Vec::new()
    });
    let mut subfolders = Vec::new();
    for (key, seen) in &entries {
        if *seen == Seen::Folder {
            let mut subfolder = key.clone();
            subfolder.push("/");
            subfolders.push(subfolder);
        }
    }
    let mut all: Vec<_> = subfolders
        .par_iter()
        .flat_map_iter(|subfolder| visit(top, subfolder))
        .collect();
    all.push(entries);
    all
}

fn list(folder: &Path, prefix: &OsStr) -> io::Result<Vec<(Key, Seen)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let mut key = prefix.to_owned();
        key.push(entry.file_name());
        // The kind comes with the listing, which saves a system call for each folder.
        let seen = if entry.file_type()?.is_dir() {
            Seen::Folder
        } else {
            Seen::of(&entry.metadata()?)
        };
        entries.push((key, seen));
    }
    Ok(entries)
}
