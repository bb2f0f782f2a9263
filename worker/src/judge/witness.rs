//! A small script that Python and Node load into the process that runs the tests. Reading code cannot see through a
//! disguise, but this sees what the code did: that it ended the process, or swapped parts of the framework.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::{Context, Result};
use agentloop_rules::runners::program_name;
use agentloop_rules::{PathRules, is_test};
use agentloop_spec::{CommandCheck, RelPath};
use agentloop_text as text;

use crate::process::Environment;
use agentloop_project::Project;

pub struct Witness {
    /// Read-only to checks.
    scripts: PathBuf,
    /// Where the scripts write.
    statements: PathBuf,
    is_needed: (bool, bool),
}

impl Witness {
    pub fn new(scripts: PathBuf, statements: PathBuf) -> Self {
        Self {
            scripts,
            statements,
            is_needed: (false, false),
        }
    }

    /// Tells the scripts which files are the model's. A language in which it changed nothing is not watched.
    pub fn summon(&mut self, project: &Project, rules: &PathRules) -> Result<()> {
        let edited: Vec<_> = project
            .edits
            .keys()
            .filter(|path| !is_test(path))
            .map(RelPath::as_str)
            .collect();
        let has = |endings: &[&str]| {
            edited
                .iter()
                .any(|path| endings.iter().any(|ending| path.ends_with(ending)))
        };
        self.is_needed = (
            has(&[".py"]),
            has(&[".js", ".cjs", ".mjs", ".ts", ".cts", ".mts"]),
        );
        let scripts: Vec<_> = rules
            .invocations()
            .scripts
            .iter()
            .map(RelPath::as_str)
            .collect();
        let files = [
            (
                "edited.txt",
                self.is_needed != (false, false),
                edited.join("\n"),
            ),
            (
                "scripts.txt",
                self.is_needed != (false, false),
                scripts.join("\n"),
            ),
            (
                "sitecustomize.py",
                self.is_needed.0,
                include_str!("../../witness/sitecustomize.py").into(),
            ),
            (
                "witness.cjs",
                self.is_needed.1,
                include_str!("../../witness/witness.cjs").into(),
            ),
        ];
        let mut wanted = files.into_iter().filter(|(_, is_wanted, _)| *is_wanted);
        wanted.try_for_each(|(name, _, content)| {
            fs::write(self.scripts.join(name), content).cannot("write in", &self.scripts)
        })
    }

    /// Adds to a check's variables those that load the scripts.
    pub fn attend(&self, command: &CommandCheck, inherited: &Environment, env: &mut Environment) {
        let mut prepend = |name: &str, value: String, separator: &str| {
            let parts: Vec<_> = [Some(&value), env.get(name).or(inherited.get(name))]
                .into_iter()
                .flatten()
                .map(String::as_str)
                .collect();
            env.insert(name.into(), parts.join(separator));
        };
        if self.is_needed.0 {
            prepend(
                "PYTHONPATH",
                self.scripts.to_string_lossy().into(),
                if cfg!(windows) { ";" } else { ":" },
            );
            if program_name(command.argv.program()) == "python" {
                prepend("AGENTLOOP_PYTHON_IS_CHECK", "1".into(), "");
            }
        }
        if self.is_needed.1 {
            prepend(
                "NODE_OPTIONS",
                format!(
                    "--require {}",
                    serde_json::json!(self.scripts.join("witness.cjs"))
                ),
                " ",
            );
        }
    }

    /// What the scripts saw since they were last asked. Each process has a file, which is empty if all was well.
    pub fn testimony(&self) -> Vec<String> {
        let mut lines = BTreeSet::new();
        for file in disk::names_in(&self.statements)
            .iter()
            .map(|name| self.statements.join(name))
        {
            let mut said = Vec::new();
            if file.symlink_metadata().is_ok_and(|found| found.is_file()) {
                let _ = fs::File::open(&file)
                    .and_then(|opened| opened.take(4096).read_to_end(&mut said));
            }
            lines.extend(
                String::from_utf8_lossy(&said)
                    .lines()
                    .map(|line| text::one_line(line, 200)),
            );
            let _ = disk::remove(&file);
        }
        lines.into_iter().collect()
    }
}
