//! The account of what is in a checkout beside the project's files.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use agentloop_proto::Result;

use crate::build_trees::BuildTrees;
use crate::copies::Copies;
use crate::folder::Folder;
use crate::scan::{Key, Scan};

/// Installed packages are many and seldom change, so they get no copies until one has changed.
const PACKAGE_FOLDERS: [&str; 3] = ["node_modules", "site-packages", "vendor"];

pub struct Extras {
    from_setup: HashSet<Key>,
    /// What `refresh` made, changed or removed on top of that.
    from_refresh: HashSet<Key>,
    pub leftovers: BTreeSet<Key>,
    build_trees: BuildTrees,
    pub copies: Copies,
}

fn is_under(key: &OsStr, names: &[&str]) -> bool {
    let mut parts = Path::new(key).iter();
    parts.any(|part| names.iter().any(|name| part == *name))
}

impl Extras {
    pub fn new(folder_for_copies: PathBuf) -> Result<Self> {
        Ok(Self {
            from_setup: HashSet::new(),
            from_refresh: HashSet::new(),
            leftovers: BTreeSet::new(),
            build_trees: BuildTrees::default(),
            copies: Copies::new(folder_for_copies)?,
        })
    }

    pub fn is_installed(&self, key: &OsStr) -> bool {
        self.from_setup.contains(key) || self.from_refresh.contains(key)
    }

    pub fn adopt_setup(
        &mut self,
        disk: &Folder,
        known: &Scan,
        made: &[Key],
        troubled: &BTreeSet<Key>,
    ) -> Result<()> {
        self.from_setup.extend(made.iter().cloned());
        self.build_trees = BuildTrees::find(known);
        let trees = &self.build_trees;
        let worth_a_copy = self.from_setup.iter().filter(|key| {
            let is_bulk = is_under(key, &PACKAGE_FOLDERS) || trees.has(key);
            !is_bulk || trees.needs_copy(key) || troubled.contains(*key)
        });
        self.copies.keep(&disk.top, worth_a_copy)
    }

    pub fn adopt_from_refresh(&mut self, key: Key) {
        self.from_refresh.insert(key);
    }

    pub fn take_from_refresh(&mut self) -> HashSet<Key> {
        std::mem::take(&mut self.from_refresh)
    }

    pub fn is_built(&self, key: &OsStr) -> bool {
        self.build_trees.has(key)
    }

    /// Returns all of the leftovers as they were.
    pub fn keep_build_output(&mut self, disk: &Folder, known: &Scan) -> Result<BTreeSet<Key>> {
        let all = self.leftovers.clone();
        self.build_trees = BuildTrees::find(known);
        let trees = &self.build_trees;
        self.leftovers.retain(|key| !trees.has(key));
        for key in all.iter().filter(|key| trees.has(key)) {
            self.copies.forget(key);
        }
        let fragile = all.iter().filter(|key| trees.needs_copy(key));
        self.copies.keep(&disk.top, fragile)?;
        Ok(all)
    }

    /// Returns what could not be put back.
    pub fn clear_leftovers(&mut self, disk: &Folder, known: &mut Scan) -> Result<BTreeSet<Key>> {
        let leftovers = std::mem::take(&mut self.leftovers);
        for key in leftovers.iter().rev() {
            disk.remove_entry(key)?;
            known.update(&disk.top, key);
        }
        let mut lost = BTreeSet::new();
        for key in leftovers {
            // A copy is from before any `refresh`.
            let has_copy = self.copies.has(&key) && !self.from_refresh.contains(&key);
            if has_copy && disk.is_free(&key) {
                self.copies.put_back(&disk.top, &key)?;
                known.update(&disk.top, &key);
            } else if self.is_installed(&key) && !self.is_made_on_demand(&key) {
                lost.insert(key);
            }
        }
        Ok(lost)
    }

    fn is_made_on_demand(&self, key: &OsStr) -> bool {
        self.build_trees.has(key) || is_under(key, &["__pycache__"])
    }
}
