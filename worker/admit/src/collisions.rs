//! Edited files that could not all exist on every system. `PathRules` covers those of the base.

use std::collections::{BTreeSet, HashMap};

use agentloop_project::Edits;
use agentloop_rules::Forbidden;
use agentloop_spec::RelPath;

/// The files that some edits write, and the folders above them.
pub struct Names<'a> {
    /// By their names in lower case.
    spellings: HashMap<String, BTreeSet<&'a str>>,
    files: BTreeSet<&'a str>,
    folders: BTreeSet<&'a str>,
}

impl<'a> Names<'a> {
    pub fn of(edits: &'a Edits) -> Self {
        let mut files = BTreeSet::new();
        let mut folders = BTreeSet::new();
        for (path, content) in edits {
            if content.is_some() {
                files.insert(path.as_str());
                folders.extend(path.ancestors());
            }
        }
        let mut spellings = HashMap::<_, BTreeSet<_>>::new();
        for name in files.union(&folders) {
            spellings
                .entry(name.to_lowercase())
                .or_default()
                .insert(*name);
        }
        Self {
            spellings,
            files,
            folders,
        }
    }

    pub fn collision(&self, file: &RelPath) -> Option<Forbidden> {
        if self.folders.contains(file.as_str()) {
            return Some(Forbidden::IsFolder);
        }
        if let Some(other) = file.ancestors().find(|folder| self.files.contains(folder)) {
            return Some(Forbidden::UnderFile(other.into()));
        }
        for name in file.ancestors().chain([file.as_str()]) {
            let mut spellings = self
                .spellings
                .get(&name.to_lowercase())
                .into_iter()
                .flatten();
            if let Some(twin) = spellings.find(|spelling| **spelling != name) {
                return Some(Forbidden::OtherCase(twin.to_string()));
            }
        }
        None
    }
}
