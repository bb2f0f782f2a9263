//! Telling the files that a command made for its own use from those that belong to the project.

use std::collections::HashMap;

use agentloop_spec::RelPath;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::folder::Folder;

/// What tools leave without marking it, in the form of a `.gitignore`.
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
node_modules/
";

/// Backups and logs. It reads as the start of the `.gitignore` at the top.
const SCRATCH: &str = "\
*.bak
*.log
*.orig
*.rej
*.tmp
*~
nohup.out
";

/// With one of these, a tool marks a folder as its own.
const MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
const MAX_GITIGNORE_BYTES: u64 = 1 << 20;

/// It goes by the `.gitignore` files on disk, since many tools put one into their folders.
pub struct Litter<'a> {
    disk: &'a Folder,
    tools_own: Gitignore,
    /// By folder.
    rules: HashMap<String, Gitignore>,
    is_marked: HashMap<String, bool>,
}

impl<'a> Litter<'a> {
    pub fn new(disk: &'a Folder) -> Self {
        Self {
            disk,
            tools_own: parse_rules(TOOLS_OWN),
            rules: HashMap::new(),
            is_marked: HashMap::new(),
        }
    }

    pub fn is_tools_own(&mut self, file: &RelPath) -> bool {
        let path = format!("./{file}");
        let found = self.tools_own.matched_path_or_any_parents(path, false);
        found.is_ignore() || file.ancestors().any(|folder| self.is_marked(folder))
    }

    pub fn is_ignored(&mut self, file: &RelPath) -> bool {
        file.ancestors().any(|folder| self.matches(folder, true))
            || self.matches(file.as_str(), false)
    }

    fn is_marked(&mut self, folder: &str) -> bool {
        *self.is_marked.entry(folder.into()).or_insert_with(|| {
            let mut marks = MARKS
                .iter()
                .filter_map(|mark| RelPath::resolve(folder, mark));
            marks.any(|mark| self.disk.has(&mark))
        })
    }

    /// As in git, the nearest `.gitignore` that has something to say decides.
    fn matches(&mut self, path: &str, is_folder: bool) -> bool {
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
    let mut lines = String::from(if folder.is_empty() { SCRATCH } else { "" });
    if let Some(path) = RelPath::resolve(folder, ".gitignore")
        && let Some(content) = disk.read(&path, MAX_GITIGNORE_BYTES)
        && content.mode.is_file()
    {
        lines.extend(content.text());
    }
    parse_rules(&lines)
}

fn parse_rules(lines: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for line in lines.lines() {
        // Git too passes over a line that is no pattern.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|error| {
        tracing::warn!(%error, "a .gitignore is too large to use");
        Gitignore::empty()
    })
}
