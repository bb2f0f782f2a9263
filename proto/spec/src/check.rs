//! Reading a check. It is read through one flat struct, because serde loses the place of an error
//! inside a tagged enum.

use std::collections::BTreeMap;
use std::time::Duration;

use agentloop_text as text;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::check_kind::{CheckKind, CommandCheck, Needle};
use crate::path::RelPath;
use crate::test_globs::TestGlobs;
use crate::values::{Amount, Argv, Count};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// One thing that must hold.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenCheck")]
#[schemars(with = "WrittenCheck")]
pub struct Check {
    pub name: String,
    pub kind: CheckKind,
}

impl Check {
    pub fn command(&self) -> Option<&CommandCheck> {
        if let CheckKind::Command(command) = &self.kind {
            Some(command)
        } else {
            None
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum CheckType {
    /// Needs `path`.
    FileExists,
    /// Needs `path`, and `text` or `regex`.
    FileContains,
    /// Needs `argv`.
    Command,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a check such as {\"type\": \"command\", \"argv\": [\"npm\", \"test\"]}"
)]
#[schemars(inline)]
struct WrittenCheck {
    /// Shown in progress and in the summary. Default: what it demands.
    name: Option<String>,
    r#type: CheckType,
    /// The file, relative to the workspace.
    path: Option<String>,
    /// Text that the file must hold.
    text: Option<String>,
    /// A regular expression that the file must match. `^` and `$` match at each line.
    regex: Option<String>,
    #[schemars(
        description = "The program and its arguments. A leading `python` is the \
                              workspace's `.venv`, else the worker's Python."
    )]
    argv: Option<Argv>,
    /// Seconds. Default: 300.
    timeout: Option<Amount>,
    /// The folder to run in, relative to the workspace.
    cwd: Option<String>,
    /// More environment variables.
    env: Option<BTreeMap<String, String>>,
    /// Default: 0.
    expect_exit: Option<i32>,
    /// A regular expression that stdout and stderr together must match.
    expect_output: Option<String>,
    /// The fewest tests that must run.
    min_tests: Option<Count>,
    /// Globs of the names of tests that are excused if they fail on the base too.
    may_fail: Option<Vec<String>>,
    /// Lets the command use the network from the sandbox.
    network: Option<bool>,
}

impl WrittenCheck {
    /// The first key that was given and that belongs to another type of check.
    fn misplaced_key(&self) -> Option<&'static str> {
        use CheckType::{Command, FileContains, FileExists};
        let misplaced = |key, is_given: bool, owners: &[CheckType]| {
            if is_given && !owners.contains(&self.r#type) {
                Some(key)
            } else {
                None
            }
        };
        let keys = [
            misplaced("path", self.path.is_some(), &[FileExists, FileContains]),
            misplaced("text", self.text.is_some(), &[FileContains]),
            misplaced("regex", self.regex.is_some(), &[FileContains]),
            misplaced("argv", self.argv.is_some(), &[Command]),
            misplaced("timeout", self.timeout.is_some(), &[Command]),
            misplaced("cwd", self.cwd.is_some(), &[Command]),
            misplaced("env", self.env.is_some(), &[Command]),
            misplaced("expect_exit", self.expect_exit.is_some(), &[Command]),
            misplaced("expect_output", self.expect_output.is_some(), &[Command]),
            misplaced("min_tests", self.min_tests.is_some(), &[Command]),
            misplaced("may_fail", self.may_fail.is_some(), &[Command]),
            misplaced("network", self.network.is_some(), &[Command]),
        ];
        keys.into_iter().flatten().next()
    }

    fn needs(&self, what: &str) -> String {
        format!("a {} check needs {what}", self.r#type)
    }

    fn file(&self) -> Result<RelPath, String> {
        match &self.path {
            Some(path) => path_in("path", path),
            None => Err(self.needs("\"path\"")),
        }
    }

    fn to_file_contains(&self) -> Result<CheckKind, String> {
        match (&self.text, &self.regex) {
            (Some(text), None) => {
                let needle = Needle::Text(text.replace("\r\n", "\n"));
                Ok(CheckKind::FileContains(self.file()?, needle))
            }
            (None, Some(regex)) => {
                let file = self.file()?;
                let needle = Needle::Regex(regex_in("regex", regex)?);
                Ok(CheckKind::FileContains(file, needle))
            }
            _ => Err(self.needs("either \"text\" or \"regex\"")),
        }
    }

    fn to_command(&self) -> Result<CommandCheck, String> {
        let env = self.env.clone().unwrap_or_default();
        for (name, value) in &env {
            if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
                let name = text::quoted(name);
                return Err(format!(
                    "\"env\" has a variable {name} that no program can be given"
                ));
            }
        }
        let Some(argv) = self.argv.clone() else {
            return Err(self.needs("\"argv\""));
        };
        let cwd = match self.cwd.as_deref() {
            None | Some("" | "." | "./" | ".\\") => None,
            Some(folder) => Some(path_in("cwd", folder)?),
        };
        let expect_output = match &self.expect_output {
            Some(regex) => Some(regex_in("expect_output", regex)?),
            None => None,
        };
        let may_fail = TestGlobs::new(self.may_fail.clone().unwrap_or_default())
            .map_err(|why| format!("\"may_fail\" cannot be used: {why}"))?;
        Ok(CommandCheck {
            argv,
            timeout: self.timeout.map_or(DEFAULT_TIMEOUT, Amount::as_seconds),
            cwd,
            env,
            expect_exit: self.expect_exit.unwrap_or(0),
            expect_output,
            min_tests: self.min_tests.map(Count::get),
            may_fail,
            network: self.network.unwrap_or(false),
        })
    }
}

impl TryFrom<WrittenCheck> for Check {
    type Error = String;

    fn try_from(written: WrittenCheck) -> Result<Self, String> {
        if let Some(key) = written.misplaced_key() {
            return Err(format!(
                "a {} check has no key \"{key}\". Remove it, or change \"type\"",
                written.r#type,
            ));
        }
        let kind = match written.r#type {
            CheckType::FileExists => CheckKind::FileExists(written.file()?),
            CheckType::FileContains => written.to_file_contains()?,
            CheckType::Command => CheckKind::Command(written.to_command()?),
        };
        let name = match written.name {
            Some(name) if !name.trim().is_empty() => name,
            _ => text::one_line(&kind.to_string().replace('`', ""), 60),
        };
        Ok(Self { name, kind })
    }
}

fn path_in(key: &str, written: &str) -> Result<RelPath, String> {
    RelPath::portable(written)
        .map_err(|why| format!("\"{key}\" cannot be {}: {why}", text::quoted(written)))
}

fn regex_in(key: &str, written: &str) -> Result<Regex, String> {
    let built = RegexBuilder::new(written).multi_line(true).build();
    built.map_err(|error| format!("\"{key}\" is not a valid regular expression:\n{error}"))
}
