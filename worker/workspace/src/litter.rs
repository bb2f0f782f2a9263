//! Telling the files that a command made for its own use from those that belong to the project.

use std::collections::HashMap;

use agentloop_spec::RelPath;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::folder::Folder;

/// What tools leave without marking it. It reads as a `.gitignore` at the top.
const TOOLS_OWN: &str = "\
*.egg-info/
*.pyc
*.tsbuildinfo
.coverage
.coverage.*
.cache/
.gradle/
.hypothesis/
.nox/
.nyc_output/
.tox/
.turbo/
";

/// With one of these, a tool marks a folder as its own.
const MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
const MAX_GITIGNORE_BYTES: u64 = 1 << 20;

/// It goes by the `.gitignore` files on disk, since many tools put one into their folders.
pub struct Litter<'a> {
    disk: &'a Folder,
    /// By folder.
    rules: HashMap<String, Gitignore>,
    verdicts: HashMap<String, bool>,
}

impl<'a> Litter<'a> {
    pub fn new(disk: &'a Folder) -> Self {
        Self {
            disk,
            rules: HashMap::new(),
            verdicts: HashMap::new(),
        }
    }

    pub fn includes(&mut self, file: &RelPath) -> bool {
        file.ancestors().any(|folder| self.includes_folder(folder))
            || self.is_ignored(file.as_str(), false)
    }

    fn includes_folder(&mut self, folder: &str) -> bool {
        if let Some(known) = self.verdicts.get(folder) {
            return *known;
        }
        let mut marks = MARKS
            .iter()
            .filter_map(|mark| RelPath::resolve(folder, mark));
        let verdict = marks.any(|mark| self.disk.has(&mark)) || self.is_ignored(folder, true);
        self.verdicts.insert(folder.into(), verdict);
        verdict
    }

    /// As in git, the nearest `.gitignore` that has something to say decides.
    fn is_ignored(&mut self, path: &str, is_folder: bool) -> bool {
        let starts = path
            .rmatch_indices('/')
            .map(|(slash, _)| slash + 1)
            .chain([0]);
        for start in starts {
            let (folder, rest) = path.split_at(start);
            let found = self
                .rules_in(folder)
                .matched(format!("./{rest}"), is_folder);
            if !found.is_none() {
                return found.is_ignore();
            }
        }
        false
    }

    fn rules_in(&mut self, folder: &str) -> &Gitignore {
        self.rules
            .entry(folder.into())
            .or_insert_with(|| read_rules(self.disk, folder))
    }
}

fn read_rules(disk: &Folder, folder: &str) -> Gitignore {
    let mut lines = String::from(if folder.is_empty() { TOOLS_OWN } else { "" });
    if let Some(path) = RelPath::resolve(folder, ".gitignore")
        && let Some(content) = disk.read(&path, MAX_GITIGNORE_BYTES)
        && content.mode.is_file()
    {
        lines.extend(content.text());
    }
    let mut builder = GitignoreBuilder::new(".");
    for line in lines.lines() {
        // Git too passes over a line that is no pattern.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|error| {
        tracing::warn!(%error, folder, "a .gitignore is too large to use");
        Gitignore::empty()
    })
}
