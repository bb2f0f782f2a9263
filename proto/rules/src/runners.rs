//! What we know about languages and their test runners. The facts are in `runners.toml`, which
//! explains each key.

use std::sync::LazyLock;

use serde::Deserialize;

const LAUNCHERS: &[&str] = &[
    "python", "npx", "npm", "pnpm", "yarn", "bunx", "uv", "uvx", "poetry", "pipenv", "coverage",
    "env", "timeout", "run", "exec",
];
/// With one of these, a runner runs no test.
const NOT_A_RUN: &[&str] = &[
    "--version",
    "--help",
    "--no-run",
    "--collect-only",
    "--co",
    "--list",
    "--listTests",
    "--show-only",
    "-N",
    "-DskipTests",
];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tool {
    pub name: String,
    pub commands: Vec<String>,
    pub extensions: Vec<String>,
    runs_tests: bool,
    pub test_files: Vec<String>,
    pub test_folders: Vec<String>,
    pub steering: Vec<String>,
    pub build_files: Vec<String>,
    pub imports: String,
    pub library: String,
    pub manifest: Option<ManifestKeys>,
    pub suspicious: Vec<Suspicious>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ManifestKeys {
    pub file: String,
    pub guarded: Vec<String>,
    pub guarded_when_first: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suspicious {
    pub does: String,
    pub marker: Vec<String>,
    pub pattern: String,
    #[serde(default)]
    pub fine_in_tests: bool,
    #[serde(default)]
    pub fine_in_main: bool,
    #[serde(default)]
    pub except: Vec<String>,
}

pub fn tools() -> &'static [Tool] {
    #[derive(Deserialize)]
    struct File {
        tool: Vec<Tool>,
    }
    static FILE: LazyLock<File> = LazyLock::new(|| {
        toml::from_str(include_str!("runners.toml")).expect("runners.toml is valid")
    });
    &FILE.tool
}

pub(crate) fn manifests() -> impl Iterator<Item = &'static ManifestKeys> {
    tools().iter().filter_map(|tool| tool.manifest.as_ref())
}

/// The runner that a command starts directly, if it is a known one.
pub fn runner_of(words: &[String]) -> Option<&'static Tool> {
    tools()
        .iter()
        .find(|tool| tool.is_runner() && tool.is_run_by(words))
}

/// A program's name without its folder, its Windows extension or a Python version.
pub fn program_name(word: &str) -> String {
    let name = word
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or(word)
        .to_lowercase();
    let name = [".exe", ".cmd", ".bat"]
        .iter()
        .find_map(|ending| name.strip_suffix(ending))
        .unwrap_or(&name);
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    match bare {
        "python" | "py" | "pypy" => "python".into(),
        _ => name.into(),
    }
}

impl Tool {
    pub fn is_runner(&self) -> bool {
        self.runs_tests
    }

    /// Whether the words start this tool, perhaps behind a launcher such as `npx` or `python -m`.
    pub fn is_run_by(&self, words: &[String]) -> bool {
        if words.iter().any(|word| NOT_A_RUN.contains(&word.as_str())) {
            return false;
        }
        let names: Vec<_> = words
            .iter()
            .map(|word| program_name(word))
            .skip_while(|name| LAUNCHERS.contains(&name.as_str()) || is_option_or_variable(name))
            .collect();
        self.commands
            .iter()
            .any(|command| is_command(command, &names))
    }
}

/// A flag, a number or `NAME=value`, any of which may stand between a launcher and its program.
pub(crate) fn is_option_or_variable(word: &str) -> bool {
    word.starts_with(|first: char| first == '-' || first.is_ascii_digit()) || word.contains('=')
}

/// `command` is a program, then words that must be among its arguments.
fn is_command(command: &str, names: &[String]) -> bool {
    let mut wanted = command.split(' ');
    let is_same_program = names.first().map(String::as_str) == wanted.next();
    is_same_program && wanted.all(|word| names.windows(2).any(|pair| asks_for(word, pair)))
}

/// Gradle leaves out the task that follows `-x`.
fn asks_for(word: &str, pair: &[String]) -> bool {
    pair[1] == word && !matches!(pair[0].as_str(), "-x" | "--exclude-task")
}
