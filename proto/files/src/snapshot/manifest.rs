//! A snapshot as a flat list.

use agentloop_spec::RelPath;

use crate::snapshot::object::Entry;

/// Every entry of a snapshot, in order of path.
#[derive(Debug, Clone, Default)]
pub struct Manifest(Vec<(RelPath, Entry)>);

impl Manifest {
    pub(super) fn new(mut entries: Vec<(RelPath, Entry)>) -> Self {
        entries.sort_by(|(first, _), (second, _)| first.cmp(second));
        Self(entries)
    }

    pub fn entries(&self) -> &[(RelPath, Entry)] {
        &self.0
    }

    pub fn get(&self, path: &str) -> Option<Entry> {
        self.find(path).map(|(_, entry)| *entry)
    }

    pub fn find(&self, path: &str) -> Option<&(RelPath, Entry)> {
        match self
            .0
            .binary_search_by(|(known, _)| known.as_str().cmp(path))
        {
            Ok(index) => Some(&self.0[index]),
            Err(_) => None,
        }
    }

    /// The regular files.
    pub fn files(&self) -> impl Iterator<Item = &RelPath> {
        self.0
            .iter()
            .filter(|(_, entry)| entry.mode.is_file())
            .map(|(path, _)| path)
    }
}
