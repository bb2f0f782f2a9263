//! One look at everything under a folder, without following links.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use agentloop_disk::{self as disk, Stamp};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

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

    fn at(path: &Path) -> Option<Self> {
        // An error means that nothing is there.
        Some(Self::of(&fs::symlink_metadata(path).ok()?))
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
    pub entries: FxHashMap<Key, Seen>,
}

impl Scan {
    pub fn of(top: &Path) -> Self {
        let all = visit(top, OsStr::new(""), &|_, _| true);
        Self {
            entries: all.into_iter().collect(),
        }
    }

    /// Looks again. Returns what is new, different or gone, each as it was before.
    pub fn refresh(&mut self, top: &Path) -> BTreeMap<Key, Option<Seen>> {
        let still_there = AtomicUsize::new(0);
        let differs = |key: &OsStr, now: Seen| {
            let before = self.entries.get(key);
            still_there.fetch_add(usize::from(before.is_some()), Ordering::Relaxed);
            before != Some(&now)
        };
        let changed = visit(top, OsStr::new(""), &differs);
        let mut before = BTreeMap::new();
        if still_there.into_inner() == self.entries.len() {
            for (key, now) in changed {
                before.insert(key.clone(), self.entries.insert(key, now));
            }
            return before;
        }
        let earlier = std::mem::replace(self, Self::of(top));
        for key in self.changes_since(&earlier) {
            before.insert(key.clone(), earlier.entries.get(&key).copied());
        }
        before
    }

    #[cfg(target_os = "linux")]
    pub fn is_right_about(&self, top: &Path, key: &OsStr) -> bool {
        self.entries.get(key) == Seen::at(&top.join(key)).as_ref()
    }

    #[cfg(target_os = "linux")]
    pub fn folders(&self) -> impl Iterator<Item = &Key> {
        let folders = self
            .entries
            .iter()
            .filter(|(_, seen)| **seen == Seen::Folder);
        folders.map(|(key, _)| key)
    }

    pub fn has(&self, key: impl AsRef<OsStr>) -> bool {
        self.entries.contains_key(key.as_ref())
    }

    pub fn is_leaf(&self, key: &OsStr) -> bool {
        matches!(self.entries.get(key), Some(Seen::Leaf(_)))
    }

    /// Brings one entry up to date. What was under it goes, if it is no longer a folder.
    pub fn update(&mut self, top: &Path, key: &OsStr) {
        let now = Seen::at(&top.join(key));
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

type Filter<'a> = dyn Fn(&OsStr, Seen) -> bool + Sync + 'a;

/// The wanted entries of this folder and of each one below it. `prefix` is empty or ends in a slash.
fn visit(top: &Path, prefix: &OsStr, is_wanted: &Filter) -> Vec<(Key, Seen)> {
    let folder = top.join(prefix);
    // A check may have closed a folder to hide what is in it.
    let listed = list(&folder).or_else(|_| disk::unlock(&folder).and_then(|()| list(&folder)));
    let listed = listed.unwrap_or_else(|error| {
        tracing::debug!(?folder, %error, "a folder that cannot be listed counts as empty");
        Vec::new()
    });
    let mut entries = Vec::new();
    let mut subfolders = Vec::new();
    let mut key = Key::new();
    for (name, seen) in listed {
        key.clear();
        key.extend([prefix, &name]);
        if is_wanted(&key, seen) {
            entries.push((key.clone(), seen));
        }
        if seen == Seen::Folder {
            key.push("/");
            subfolders.push(key.clone());
        }
    }
    let below = subfolders.par_iter();
    entries.par_extend(below.flat_map_iter(|subfolder| visit(top, subfolder, is_wanted)));
    entries
}

fn list(folder: &Path) -> io::Result<Vec<(OsString, Seen)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        // The kind comes with the listing, which saves a system call for each folder.
        let seen = if entry.file_type()?.is_dir() {
            Seen::Folder
        } else {
            Seen::of(&entry.metadata()?)
        };
        entries.push((entry.file_name(), seen));
    }
    Ok(entries)
}
