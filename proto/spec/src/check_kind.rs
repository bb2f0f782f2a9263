//! What a check demands.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use agentloop_text as text;
use regex::Regex;

use crate::path::RelPath;
use crate::test_globs::TestGlobs;
use crate::values::Argv;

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
    pub may_fail: TestGlobs,
    pub network: bool,
}

impl CommandCheck {
    /// The folder that it runs in; empty for the top.
    pub fn folder(&self) -> &str {
        self.cwd.as_ref().map_or("", RelPath::as_str)
    }

    fn describe(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "`{}`", self.argv)?;
        if let Some(folder) = &self.cwd {
            write!(formatter, ", in {folder}")?;
        }
        if self.expect_exit != 0 {
            write!(formatter, ", exit code {}", self.expect_exit)?;
        }
        if let Some(regex) = &self.expect_output {
            write!(formatter, ", output matches /{regex}/")?;
        }
        if let Some(least) = self.min_tests {
            write!(formatter, ", at least {}", text::count(least, "test"))?;
        }
        if !self.may_fail.patterns().is_empty() {
            let excused = text::list(self.may_fail.patterns(), 5);
            write!(formatter, "; these may go on failing: {excused}")?;
        }
        Ok(())
    }
}

/// What the check demands, in words.
impl fmt::Display for CheckKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::FileExists(path) => write!(formatter, "{path} exists"),
            Self::FileContains(path, Needle::Text(needle)) => {
                write!(formatter, "{path} contains {}", text::quoted(needle))
            }
            Self::FileContains(path, Needle::Regex(regex)) => {
                write!(formatter, "{path} matches /{regex}/")
            }
            Self::Command(command) => command.describe(formatter),
        }
    }
}
