//! One look at everything under a folder, without following links.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::fs::Metadata;
use std::path::Path;

use agentloop_disk as disk;
use agentloop_disk::Stamp;
use rayon::prelude::*;

/// A folder has no stamp: what happens in it shows in its entries.
pub type Seen = Option<Stamp>;

/// By path from the top, with `/` between names. Names need not be Unicode.
#[derive(Default)]
pub struct Scan(pub HashMap<OsString, Seen>);

fn seen(found: &Metadata) -> Seen {
    (!found.is_dir()).then(|| Stamp::of(found))
}

impl Scan {
    pub fn of(top: &Path) -> Self {
        let folders = visit(top, OsStr::new(""));
        let mut entries = HashMap::with_capacity(folders.iter().map(Vec::len).sum());
        entries.extend(folders.into_iter().flatten());
        Self(entries)
    }

    /// Brings one entry up to date.
    pub fn refresh(&mut self, top: &Path, key: &OsStr) {
        match fs::symlink_metadata(top.join(key)) {
            Ok(found) => self.0.insert(key.into(), seen(&found)),
            Err(_) => self.0.remove(key),
        };
    }

    /// What is new, different or gone since `earlier`, folders before their contents.
    pub fn changes_since(&self, earlier: &Self) -> Vec<OsString> {
        let different = self
            .0
            .par_iter()
            .filter(|(key, now)| earlier.0.get(*key) != Some(now));
        let mut changes: Vec<_> = different.map(|(key, _)| key.clone()).collect();
        let new = changes
            .iter()
            .filter(|key| !earlier.0.contains_key(*key))
            .count();
        if self.0.len() - new < earlier.0.len() {
            changes.extend(
                earlier
                    .0
                    .keys()
                    .filter(|key| !self.0.contains_key(*key))
                    .cloned(),
            );
        }
        changes.sort();
        changes
    }

    pub fn changed_after(&self, nanos: i64) -> impl Iterator<Item = &OsString> {
        self.0
            .iter()
            .filter(move |(_, seen)| seen.is_some_and(|stamp| stamp.changed_nanos > nanos))
            .map(|(key, _)| key)
    }
}

/// The entries of this folder and of each one below it.
fn visit(top: &Path, prefix: &OsStr) -> Vec<Vec<(OsString, Seen)>> {
    let folder = top.join(prefix);
    let list = || -> std::io::Result<Vec<_>> {
        let entries = fs::read_dir(&folder)?.map(|entry| {
            let (entry, mut key) = (entry?, prefix.to_owned());
            key.push(entry.file_name());
            Ok((
                key,
                if entry.file_type()?.is_dir() {
                    None
                } else {
                    seen(&entry.metadata()?)
                },
            ))
        });
        entries.collect()
    };
    // A check may have closed a folder to hide what is in it.
    let entries = list()
        .or_else(|_| disk::unlock(&folder).and_then(|()| list()))
        .unwrap_or_default();
    let subfolders: Vec<_> = entries
        .iter()
        .filter(|(_, seen)| seen.is_none())
        .map(|(key, _)| [key, OsStr::new("/")].into_iter().collect::<OsString>())
        .collect();
    let mut all: Vec<_> = subfolders
        .par_iter()
        .flat_map_iter(|subfolder| visit(top, subfolder))
        .collect();
    all.push(entries);
    all
}
