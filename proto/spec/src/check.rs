//! Checks. They are read through one flat struct, because serde loses the place of an error inside a tagged enum.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Amount, Argv, Count};
use crate::RelPath;
use agentloop_text as text;

/// One thing that must hold.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenCheck")]
#[schemars(with = "WrittenCheck")]
pub struct Check {
    pub name: String,
    pub kind: CheckKind,
}

#[derive(Debug, Clone)]
pub enum CheckKind {
    FileExists(RelPath),
    FileContains(RelPath, Needle),
    Command(CommandCheck),
}

#[derive(Debug, Clone)]
pub enum Needle {
    Text(String),
    Regex(Regex),
}

#[derive(Debug, Clone)]
pub struct CommandCheck {
    pub argv: Argv,
    pub timeout: Duration,
    pub cwd: Option<RelPath>,
    pub env: BTreeMap<String, String>,
    pub expect_exit: i32,
    pub expect_output: Option<Regex>,
    pub min_tests: Option<u32>,
    pub network: bool,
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

impl CommandCheck {
    /// The folder that it runs in; empty for the top.
    pub fn folder(&self) -> &str {
        self.cwd.as_ref().map_or("", RelPath::as_str)
    }
}

/// What the check demands, in words.
impl fmt::Display for CheckKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::FileExists(path) => write!(formatter, "{path} exists"),
            Self::FileContains(path, Needle::Text(text)) => {
                write!(
                    formatter,
                    "{path} contains {text}",
                    text = text::quoted(text)
                )
            }
            Self::FileContains(path, Needle::Regex(regex)) => {
                write!(formatter, "{path} matches /{regex}/")
            }
            Self::Command(command) => {
                let demands = [
                    command.cwd.as_ref().map(|folder| format!(", in {folder}")),
                    (command.expect_exit != 0)
                        .then(|| format!(", exit code {}", command.expect_exit)),
                    command
                        .expect_output
                        .as_ref()
                        .map(|regex| format!(", output matches /{regex}/")),
                    command
                        .min_tests
                        .map(|least| format!(", at least {}", text::count(least, "test"))),
                ];
                write!(
                    formatter,
                    "`{}`{}",
                    command.argv,
                    demands.into_iter().flatten().collect::<String>()
                )
            }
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
    /// The program and its arguments. A leading `python` is the workspace's `.venv`, else the worker's Python.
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
    /// Lets the command use the network from the sandbox.
    network: Option<bool>,
}

impl WrittenCheck {
    fn misplaced_key(&self) -> Option<&'static str> {
        let (command, contains) = (
            self.r#type == CheckType::Command,
            self.r#type == CheckType::FileContains,
        );
        let keys = [
            ("path", self.path.is_some(), !command),
            ("text", self.text.is_some(), contains),
            ("regex", self.regex.is_some(), contains),
            ("argv", self.argv.is_some(), command),
            ("timeout", self.timeout.is_some(), command),
            ("cwd", self.cwd.is_some(), command),
            ("env", self.env.is_some(), command),
            ("expect_exit", self.expect_exit.is_some(), command),
            ("expect_output", self.expect_output.is_some(), command),
            ("min_tests", self.min_tests.is_some(), command),
            ("network", self.network.is_some(), command),
        ];
        keys.into_iter()
            .find(|(_, given, belongs)| *given && !belongs)
            .map(|(key, ..)| key)
    }

    fn into_kind(self) -> Result<CheckKind, String> {
        let needs = |what: &str| format!("a {} check needs {what}", self.r#type);
        let file = || {
            path_in(
                "path",
                self.path.as_deref().ok_or_else(|| needs("\"path\""))?,
            )
        };
        Ok(match self.r#type {
            CheckType::FileExists => CheckKind::FileExists(file()?),
            CheckType::FileContains => match (&self.text, &self.regex) {
                (Some(text), None) => {
                    CheckKind::FileContains(file()?, Needle::Text(text.replace("\r\n", "\n")))
                }
                (None, Some(regex)) => {
                    CheckKind::FileContains(file()?, Needle::Regex(regex_in("regex", regex)?))
                }
                _ => return Err(needs("either \"text\" or \"regex\"")),
            },
            CheckType::Command => {
                let env = self.env.unwrap_or_default();
                let is_invalid = |(name, value): &(&String, &String)| {
                    name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
                };
                if let Some((name, _)) = env.iter().find(is_invalid) {
                    return Err(format!(
                        "\"env\" has a variable {name} that no program can be given",
                        name = text::quoted(name)
                    ));
                }
                let cwd = self
                    .cwd
                    .filter(|folder| !matches!(&**folder, "" | "." | "./" | ".\\"));
                CheckKind::Command(CommandCheck {
                    argv: self.argv.ok_or_else(|| needs("\"argv\""))?,
                    timeout: self
                        .timeout
                        .map_or(Duration::from_secs(300), Amount::as_seconds),
                    cwd: cwd.map(|folder| path_in("cwd", &folder)).transpose()?,
                    env,
                    expect_exit: self.expect_exit.unwrap_or(0),
                    expect_output: self
                        .expect_output
                        .map(|regex| regex_in("expect_output", &regex))
                        .transpose()?,
                    min_tests: self.min_tests.map(Count::get),
                    network: self.network.unwrap_or(false),
                })
            }
        })
    }
}

impl TryFrom<WrittenCheck> for Check {
    type Error = String;

    fn try_from(mut written: WrittenCheck) -> Result<Self, String> {
        if let Some(key) = written.misplaced_key() {
            return Err(format!(
                "a {} check has no key {key}. Remove it, or change \"type\"",
                written.r#type,
                key = text::quoted(key)
            ));
        }
        let name = written.name.take().filter(|name| !name.trim().is_empty());
        let kind = written.into_kind()?;
        Ok(Self {
            name: name.unwrap_or_else(|| text::one_line(&kind.to_string().replace('`', ""), 60)),
            kind,
        })
    }
}

fn path_in(key: &str, written: &str) -> Result<RelPath, String> {
    RelPath::portable(written).map_err(|why| {
        format!(
            "{key} cannot be {written}: {why}",
            key = text::quoted(key),
            written = text::quoted(written)
        )
    })
}

fn regex_in(key: &str, written: &str) -> Result<Regex, String> {
    let built = RegexBuilder::new(written).multi_line(true).build();
    built.map_err(|error| {
        format!(
            "{key} is not a valid regular expression:\n{error}",
            key = text::quoted(key)
        )
    })
}
