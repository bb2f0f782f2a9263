//! The repository that `init` looks at. Only what is committed counts, as for a job.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use agentloop_files::repo::Committed;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use agentloop_text as text;

use crate::commands::init::stack::{Words, words};

/// Folders whose files are not the project's own code and tests.
const SIDE_FOLDERS: &str = "
    example examples sample samples demo demos doc docs bench benchmark benchmarks fixtures
    testdata vendor third_party node_modules site-packages";

/// What runs a project's tools at each commit or push. A folder stands for all that is in it.
const GATES: &str = "
    .github/workflows .gitlab-ci.yml .circleci .travis.yml azure-pipelines.yml Jenkinsfile
    .pre-commit-config.yaml .husky lefthook.yml";
const TASK_FILES: &str = "Makefile justfile Justfile Taskfile.yml tox.ini noxfile.py";

/// Where a checkout has the tools that were installed for it.
const OWN_PROGRAMS: &str = ".venv/bin .venv/Scripts venv/bin venv/Scripts node_modules/.bin";

pub struct Project {
    pub top: PathBuf,
    committed: Committed,
}

pub fn is_side_folder(name: &str) -> bool {
    name.starts_with('.') || SIDE_FOLDERS.split_whitespace().any(|side| side == name)
}

impl Project {
    pub fn open(top: &Path) -> Result<Self> {
        Ok(Self {
            top: top.into(),
            committed: Committed::open(top)?,
        })
    }

    pub fn all_files(&self) -> impl Iterator<Item = &RelPath> {
        self.committed.paths.iter()
    }

    /// Without examples, fixtures and other people's code.
    pub fn files(&self) -> impl Iterator<Item = &RelPath> {
        self.all_files()
            .filter(|path| !path.folder().split('/').any(is_side_folder))
    }

    /// A file or a folder.
    pub fn has(&self, place: &str) -> bool {
        self.all_files().any(|path| path.is_within(place))
    }

    /// `places` has spaces between them.
    pub fn has_any(&self, places: &str) -> bool {
        places.split_whitespace().any(|place| self.has(place))
    }

    /// Empty for a file that is missing or is no text.
    pub fn text(&self, path: &str) -> String {
        let bytes = self.committed.read(path).unwrap_or_else(|error| {
            tracing::warn!(%error, path, "the spec is written without this file");
            None
        });
        let decoded = bytes.as_deref().and_then(text::decode);
        decoded
            .map(|decoded| decoded.text.into())
            .unwrap_or_default()
    }

    /// An empty table for a file that is missing or broken.
    pub fn toml(&self, path: &str) -> toml::Value {
        let table = self.text(path).parse::<toml::Table>();
        let table = table.unwrap_or_else(|error| {
            // The full message quotes the line, which may hold a password.
            let error = error.message();
            tracing::warn!(error, path, "the spec is written without this file");
            toml::Table::new()
        });
        table.into()
    }

    /// Null for a file that is missing or broken.
    pub fn json(&self, path: &str) -> serde_json::Value {
        serde_json::from_str(&self.text(path)).unwrap_or_else(|error| {
            tracing::warn!(%error, path, "the spec is written without this file");
            serde_json::Value::Null
        })
    }

    /// The lines of these files, and of those in these folders, without their comments.
    fn lines_of(&self, places: &str) -> Vec<String> {
        let is_listed = |path: &&RelPath| places.split_whitespace().any(|at| path.is_within(at));
        let mut lines = Vec::new();
        for path in self.all_files().filter(is_listed) {
            let text = self.text(path.as_str());
            let code = text.lines().filter_map(|line| line.split('#').next());
            lines.extend(code.map(String::from));
        }
        lines
    }

    pub fn mentions(&self, places: &str, phrase: &str) -> bool {
        self.lines_of(places)
            .iter()
            .any(|line| has_phrase(line, phrase))
    }

    /// The lines in which CI, commit hooks and task runners have their commands.
    pub fn task_lines(&self) -> Vec<String> {
        [self.lines_of(GATES), self.lines_of(TASK_FILES)].concat()
    }

    /// Whether CI or a commit hook runs this, so that the committed files have passed it.
    pub fn enforces(&self, phrase: &str) -> bool {
        self.mentions(GATES, phrase)
    }

    /// Whether CI, a commit hook or a task runner names this.
    pub fn runs(&self, phrase: &str) -> bool {
        self.enforces(phrase) || self.mentions(TASK_FILES, phrase)
    }

    /// Runs a command that changes nothing in the user's checkout. `None` if it is not installed.
    pub fn try_out(&self, command: &[String]) -> Option<Output> {
        let program = &command[0];
        let mut own = OWN_PROGRAMS
            .split(' ')
            .map(|at| self.top.join(at).join(program));
        // The only error of `which` is that there is no such program.
        let program = own
            .find_map(|path| which::which(path).ok())
            .or_else(|| which::which(program).ok())?;
        let mut trial = Command::new(program);
        trial.args(&command[1..]).current_dir(&self.top);
        let output = trial.stdin(Stdio::null()).output();
        output
            .inspect_err(|error| tracing::debug!(%error, ?command, "cannot try it out"))
            .ok()
    }

    /// Whether a formatter's check passes on the checkout. `None` if it is not installed.
    pub fn is_formatted(&self, check: &[String]) -> Option<bool> {
        Some(self.try_out(check)?.status.success())
    }
}

/// As whole words: `black` is not in `blacklist` or `blacken-docs`.
pub fn has_phrase(text: &str, phrase: &str) -> bool {
    text.match_indices(phrase).any(|(start, _)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + phrase.len()..].starts_with(char::is_alphanumeric)
    })
}

/// The arguments of each call of `command` in some lines of shell.
pub fn calls_of<'a>(lines: impl IntoIterator<Item = &'a str>, command: &str) -> Vec<Words> {
    let wanted = words(command);
    let parts = lines.into_iter().flat_map(|line| line.split(['&', ';']));
    let mut calls = Vec::new();
    // What a shell works out cannot be written as plain arguments.
    for part in parts.filter(|part| !part.contains(['$', '`', '|', '>', '\\'])) {
        let all = shlex::split(part).unwrap_or_default();
        if let Some(start) = all.windows(wanted.len()).position(|some| some == wanted)
            && !all[..start]
                .iter()
                .any(|word| word == "install" || word == "name:")
        {
            calls.push(all[start + wanted.len()..].to_vec());
        }
    }
    calls
}
