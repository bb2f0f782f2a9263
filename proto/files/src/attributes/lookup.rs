//! Which attributes a path has, going by the `.gitattributes` in the folders above it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use agentloop_proto::Result;
use agentloop_spec::RelPath;

use crate::attributes::conversion::Conversion;
use crate::attributes::file::{Assignment, AttributesFile, Line, State};
use crate::snapshot::manifest::Manifest;
use crate::snapshot::tree::Tree;

const FILE_NAME: &str = ".gitattributes";

pub fn is_attributes_file(path: &RelPath) -> bool {
    path.file_name() == FILE_NAME
}

/// Cheap to clone. The default converts nothing.
#[derive(Clone, Default)]
pub struct Attributes {
    /// By folder.
    files: HashMap<String, Arc<AttributesFile>>,
    /// Submodules and LFS files, into which no rule from above reaches.
    kept_elsewhere: Arc<HashSet<String>>,
}

impl Attributes {
    /// Knows no file yet. `read_only` is that of the job's sources.
    pub fn new(read_only: &[String]) -> Self {
        Self {
            files: HashMap::new(),
            kept_elsewhere: Arc::new(read_only.iter().cloned().collect()),
        }
    }

    pub fn of_snapshot(tree: &Tree, manifest: &Manifest, read_only: &[String]) -> Result<Self> {
        let mut attributes = Self::new(read_only);
        for (path, entry) in manifest.entries() {
            if entry.mode.is_file() && is_attributes_file(path) {
                attributes.set(path.folder(), &tree.read(entry.id)?);
            }
        }
        Ok(attributes)
    }

    /// Gives a folder's `.gitattributes` this content. An empty one is as good as none.
    pub fn set(&mut self, folder: &str, content: &[u8]) {
        let file = AttributesFile::parse(content);
        self.files.insert(folder.into(), Arc::new(file));
    }

    /// Gets to know the files that bear on one path. `read` gives a file's content by its path.
    pub fn read_above<E>(
        &mut self,
        path: &RelPath,
        read: impl Fn(&str) -> Result<Option<Vec<u8>>, E>,
    ) -> Result<(), E> {
        for folder in std::iter::once("").chain(path.ancestors()) {
            if !self.files.contains_key(folder) {
                let file = format!("{folder}/{FILE_NAME}");
                let content = read(file.trim_start_matches('/'))?;
                self.set(folder, &content.unwrap_or_default());
            }
        }
        Ok(())
    }

    pub fn conversion(&self, path: &RelPath) -> Conversion {
        if self.files.is_empty() || self.kept_elsewhere.contains(path.as_str()) {
            return Conversion::default();
        }
        let mut folders = Vec::new();
        for folder in path.ancestors().rev().chain([""]) {
            folders.push(folder);
            if self.kept_elsewhere.contains(folder) {
                break;
            }
        }
        let mut found = Found {
            macros: self.macros_in(folders[folders.len() - 1]),
            states: HashMap::new(),
        };
        for folder in folders {
            let Some(file) = self.files.get(folder) else {
                continue;
            };
            let below = path.as_str()[folder.len()..].trim_start_matches('/');
            for rule in file.rules_for(below) {
                found.add(&rule.assignments);
            }
        }
        Conversion::of(|name| found.states.get(name).copied())
    }

    /// Only the file at a repository's top can define them.
    fn macros_in(&self, top: &str) -> &[Line] {
        self.files.get(top).map_or(&[], |file| &file.macros)
    }

    /// Whether a folder's file says the same about filters here and in `other`.
    pub fn has_same_filters(&self, other: &Self, folder: &str) -> bool {
        self.lines_about_filters(folder) == other.lines_about_filters(folder)
    }

    fn lines_about_filters(&self, folder: &str) -> Vec<&Line> {
        let Some(file) = self.files.get(folder) else {
            return Vec::new();
        };
        // A line may also switch a macro off, so every mention counts.
        let mut names = HashSet::from(["filter"]);
        let mentions = |line: &Line, names: &HashSet<&str>| {
            let mut assignments = line.assignments.iter();
            assignments.any(|assignment| names.contains(assignment.name.as_str()))
        };
        let macros = self.macros_in("");
        while let Some(line) = macros
            .iter()
            .find(|line| !names.contains(line.subject.as_str()) && mentions(line, &names))
        {
            names.insert(&line.subject);
        }
        let lines = file.macros.iter().chain(&file.rules);
        lines
            .filter(|line| names.contains(line.subject.as_str()) || mentions(line, &names))
            .collect()
    }
}

/// One path's attributes so far. The first word on each attribute holds.
struct Found<'a> {
    macros: &'a [Line],
    states: HashMap<&'a str, &'a State>,
}

impl<'a> Found<'a> {
    fn add(&mut self, assignments: &'a [Assignment]) {
        // The last on a line is the strongest, and a macro's own take its place.
        let mut waiting: Vec<&Assignment> = assignments.iter().collect();
        while let Some(Assignment { name, state }) = waiting.pop() {
            if self.states.contains_key(name.as_str()) {
                continue;
            }
            self.states.insert(name, state);
            if *state != State::Set {
                continue;
            }
            match self.macros.iter().rfind(|line| line.subject == *name) {
                Some(line) => waiting.extend(&line.assignments),
                None if name == "binary" => {
                    self.states.entry("text").or_insert(&State::Unset);
                }
                None => {}
            }
        }
    }
}
