//! A small script that Python and Node load into the process that runs the tests. Reading code
//! cannot see through a disguise, but this sees what the code did: that it ended the process, or
//! swapped parts of the framework.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_exec::Environment;
use agentloop_project::Project;
use agentloop_proto::{Context, Result};
use agentloop_rules::runners::program_name;
use agentloop_rules::{PathRules, is_test};
use agentloop_spec::{CommandCheck, RelPath};
use agentloop_text as text;
use agentloop_workspace::Workspace;

const NODE_EXTENSIONS: [&str; 6] = ["js", "cjs", "mjs", "ts", "cts", "mts"];

/// A language in which the model changed nothing is not watched.
pub struct Witness {
    scripts: PathBuf,
    /// Where the scripts write.
    statements: PathBuf,
    watches_python: bool,
    watches_node: bool,
}

impl Witness {
    /// Writes the scripts, and tells them which files are the model's.
    pub fn install(workspace: &Workspace, project: &Project, rules: &PathRules) -> Result<Self> {
        let edited: Vec<&RelPath> = project.edits.keys().filter(|path| !is_test(path)).collect();
        let witness = Self {
            scripts: workspace.scripts_folder().into(),
            statements: workspace.statements_folder().into(),
            watches_python: edited.iter().any(|path| path.extension() == "py"),
            watches_node: edited
                .iter()
                .any(|path| NODE_EXTENSIONS.contains(&path.extension())),
        };
        // Whatever is there now was not written during a check.
        witness.take_statements();
        if witness.watches_python {
            witness.write(
                "sitecustomize.py",
                include_str!("../witness/sitecustomize.py"),
            )?;
        }
        if witness.watches_node {
            witness.write("witness.cjs", include_str!("../witness/witness.cjs"))?;
        }
        if witness.watches_python || witness.watches_node {
            witness.write("edited.txt", &one_to_a_line(edited))?;
            witness.write("scripts.txt", &one_to_a_line(&rules.invocations().scripts))?;
        }
        Ok(witness)
    }

    fn write(&self, name: &str, content: &str) -> Result<()> {
        fs::write(self.scripts.join(name), content).cannot("write in", &self.scripts)
    }

    /// Adds to a check's variables those that load the scripts.
    pub fn add_variables(
        &self,
        command: &CommandCheck,
        inherited: &Environment,
        env: &mut Environment,
    ) {
        if self.watches_python {
            let separator = if cfg!(windows) { ";" } else { ":" };
            prepend(
                env,
                inherited,
                "PYTHONPATH",
                &self.scripts.to_string_lossy(),
                separator,
            );
            if program_name(command.argv.program()) == "python" {
                env.insert("AGENTLOOP_PYTHON_IS_CHECK".into(), "1".into());
            }
        }
        if self.watches_node {
            let script = text::quoted(self.scripts.join("witness.cjs").display());
            prepend(
                env,
                inherited,
                "NODE_OPTIONS",
                &format!("--require {script}"),
                " ",
            );
        }
    }

    /// What the scripts saw. Each process has a file, which is empty if all was well.
    pub fn take_statements(&self) -> Vec<String> {
        let mut lines = BTreeSet::new();
        for name in disk::names_in(&self.statements) {
            let file = self.statements.join(name);
            match read_start(&file) {
                Ok(said) => lines.extend(said.lines().map(|line| text::one_line(line, 200))),
                Err(error) => tracing::warn!(%error, "cannot read what a witness saw"),
            }
            if let Err(error) = disk::remove(&file) {
                tracing::warn!(%error, "a witness's statement stays, and will count again");
            }
        }
        lines.into_iter().collect()
    }
}

fn one_to_a_line<'a>(paths: impl IntoIterator<Item = &'a RelPath>) -> String {
    let paths: Vec<&str> = paths.into_iter().map(RelPath::as_str).collect();
    paths.join("\n")
}

fn prepend(
    env: &mut Environment,
    inherited: &Environment,
    name: &str,
    start: &str,
    separator: &str,
) {
    let value = match env.get(name).or(inherited.get(name)) {
        Some(rest) => format!("{start}{separator}{rest}"),
        None => start.to_owned(),
    };
    env.insert(name.into(), value);
}

/// Commands can write there, so it may be a link, a pipe or endless.
fn read_start(file: &Path) -> io::Result<String> {
    let mut said = Vec::new();
    if file.symlink_metadata()?.is_file() {
        File::open(file)?.take(4096).read_to_end(&mut said)?;
    }
    Ok(match text::decode(&said) {
        Some(decoded) => decoded.text.into_owned(),
        None => "the witness's statement was overwritten".into(),
    })
}
