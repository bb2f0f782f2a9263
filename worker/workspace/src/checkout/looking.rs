//! Finding out what a command has changed in a checkout.

use std::collections::BTreeSet;

use agentloop_disk as disk;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use rayon::prelude::*;

use super::{Checkout, as_path, now_nanos};
use crate::changes::Changes;
use crate::scan::{Key, Scan};

/// A file's time may not move for this long, so a younger file is compared by content.
const CLOCK_TICK_NANOS: i64 = 20_000_000;

impl Checkout {
    /// Looks at the disk again.
    pub fn look(&mut self) -> Result<Changes> {
        if self.watch.was_quiet() {
            return Ok(Changes::default());
        }
        let too_young_to_tell = self.known_at - CLOCK_TICK_NANOS;
        self.known_at = now_nanos();
        let doubtful = self.doubtful(too_young_to_tell);
        let changed = self.known.refresh(&self.folder.top);

        let mut changes = Changes::default();
        for key in doubtful {
            if let Some(path) = as_path(&key)
                && !changed.contains_key(&key)
                && self.is_project_file(&path)
                && !self.is_as_expected(&path)?
            {
                changes.altered.push(path);
            }
        }
        for (key, before) in changed {
            match as_path(&key) {
                Some(path) if self.is_project_file(&path) => {
                    if self.is_as_expected(&path)? {
                        changes.touched.push(path);
                    } else {
                        changes.altered.push(path);
                    }
                    continue;
                }
                Some(path) if self.known.is_leaf(&key) => {
                    if before.is_none() {
                        changes.new.push(path.clone());
                    }
                    changes.others.push(path);
                }
                _ => {}
            }
            changes.keys.push(key);
        }
        Ok(changes)
    }

    /// The files that may have changed since `nanos` although their stamps have not.
    fn doubtful(&self, nanos: i64) -> Vec<Key> {
        let before = &self.known;
        let mut doubtful: BTreeSet<_> = before.changed_after(nanos).collect();
        // There a program can put a stamp back, so each of the project's files is asked itself.
        if cfg!(windows) {
            let is_ours = |key: &&Key| as_path(key).is_some_and(|path| self.is_project_file(&path));
            let files = before.entries.keys().filter(|key| before.is_leaf(key));
            let ours: Vec<_> = files.filter(is_ours).collect();
            let top = &self.folder.top;
            doubtful.par_extend(ours.into_par_iter().filter(|key| {
                !disk::changed_nanos(&top.join(key)).is_ok_and(|changed| changed <= nanos)
            }));
        }
        doubtful.into_iter().cloned().collect()
    }

    /// Call it before commands that can reach no file here but through this folder. If they then
    /// write nothing, the next look costs nothing.
    pub fn watch(&mut self) {
        self.watch.start(&self.folder.top, &self.known);
    }

    /// Folders that are new to the watch call for a whole look. A checkout that has just been made
    /// needs none, so this has them watched and drops that doubt.
    pub fn watch_from_the_start(&mut self) {
        self.watch();
        self.watch.was_quiet();
    }

    /// For when only the files' times have changed.
    pub fn rescan(&mut self) {
        self.known = Scan::of(&self.folder.top);
    }

    pub(super) fn is_as_expected(&self, path: &RelPath) -> Result<bool> {
        // The base's files may be huge, and their ids are known.
        let is_as_in_base = !self.shown.contains_key(path)
            && !self.fixed.contains_key(path)
            && !self.conversions.converts(path);
        if let Some(entry) = self.base.manifest.get(path.as_str())
            && entry.mode.is_file()
            && is_as_in_base
        {
            return Ok(self.folder.holds(path, entry));
        }
        let Some(expected) = self.expected(path)? else {
            return Ok(!self.known.has(path.as_str()));
        };
        let Some(found) = self.read(path) else {
            return Ok(false);
        };
        // Windows has no modes, and there a link is a file that holds its target.
        let has_mode = cfg!(windows) || expected.mode == found.mode;
        Ok(has_mode && expected.bytes == found.bytes)
    }
}
