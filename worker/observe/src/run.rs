//! One run of one test runner, as any source tells of it.

use agentloop_proto::v1::TestCounts;
use agentloop_rules::runners::{self, Tool};
use serde::{Deserialize, Serialize};
use strum::{EnumIter, EnumString, IntoStaticStr};

use crate::names::Status;

/// Keeps the memory bounded when a command names tests without end.
const MOST_CASES: usize = 500_000;

/// Each is spelled as in `runners.toml`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, EnumIter, EnumString, IntoStaticStr, Serialize, Deserialize,
)]
#[strum(serialize_all = "lowercase")]
pub enum Runner {
    Unittest,
    Pytest,
    Node,
    Jest,
    Vitest,
    Mocha,
    Tape,
    Cargo,
    Go,
    Dotnet,
    Ctest,
    Maven,
    Gradle,
    /// Any other that writes JUnit XML.
    Other,
}

/// The languages that load the probe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Python,
    JavaScript,
}

impl Runner {
    /// The one that a command starts directly.
    pub fn named_by(words: &[String]) -> Option<Self> {
        // The only error is that there is no such runner.
        runners::runner_of(words)?.name.parse().ok()
    }

    pub fn tool(self) -> Option<&'static Tool> {
        let name: &str = self.into();
        runners::tools().iter().find(|tool| tool.name == name)
    }

    pub fn language(self) -> Option<Language> {
        match self {
            Self::Unittest | Self::Pytest => Some(Language::Python),
            Self::Node | Self::Jest | Self::Vitest | Self::Mocha | Self::Tape => {
                Some(Language::JavaScript)
            }
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Case {
    /// As the runner gave it: not masked, and perhaps also another test's.
    pub name: String,
    pub status: Status,
}

#[derive(Debug, Clone)]
pub struct Run {
    pub runner: Runner,
    pub cases: Vec<Case>,
    /// Tests that the runner counted and did not name.
    pub unnamed: TestCounts,
    /// What the runner counts and is no test: tape's assertions, or a module that was skipped.
    pub extra: TestCounts,
    pub broken: u32,
    /// What had started and not ended when the command did.
    pub under_way: Vec<String>,
    /// It left tests out because of a failure, or it never got to its end.
    pub stopped_early: bool,
    /// What stood before each of its lines in the output.
    pub prefix: String,
}

impl Run {
    pub fn new(runner: Runner) -> Self {
        Self {
            runner,
            cases: Vec::new(),
            unnamed: TestCounts::default(),
            extra: TestCounts::default(),
            broken: 0,
            under_way: Vec::new(),
            stopped_early: false,
            prefix: String::new(),
        }
    }

    pub fn add(&mut self, name: impl Into<String>, status: Status) {
        if self.cases.len() < MOST_CASES {
            let name = name.into();
            self.cases.push(Case { name, status });
        } else {
            self.unnamed = self.unnamed + one(status);
        }
    }

    pub fn add_broken(&mut self, count: u32) {
        self.broken = self.broken.saturating_add(count);
    }

    pub fn sum(runner: Runner, runs: &[Run]) -> Self {
        let mut sum = Self::new(runner);
        for run in runs {
            sum.absorb(run.clone());
        }
        sum
    }

    /// Adds what another part of the same run has found.
    pub fn absorb(&mut self, part: Run) {
        for case in part.cases {
            self.add(case.name, case.status);
        }
        self.unnamed = self.unnamed + part.unnamed;
        self.extra = self.extra + part.extra;
        self.add_broken(part.broken);
        self.under_way.extend(part.under_way);
        self.stopped_early |= part.stopped_early;
    }

    fn named(&self) -> TestCounts {
        let each = self.cases.iter().map(|case| one(case.status));
        each.fold(TestCounts::default(), |sum, one| sum + one)
    }

    /// Without what is broken.
    pub fn counts(&self) -> TestCounts {
        self.named() + self.unnamed + self.extra
    }

    pub fn has_failure(&self) -> bool {
        self.broken > 0 || self.counts().failed > 0
    }

    /// Makes the run agree with the runner's own summary. Where more tests are named than the
    /// summary has, some test has printed them, and none of those names can be trusted.
    pub fn settle(&mut self, summary: TestCounts) {
        let named = self.named();
        self.cases.retain(|case| match case.status {
            Status::Passed => named.passed <= summary.passed,
            Status::Failed => named.failed <= summary.failed,
            Status::Skipped => named.skipped <= summary.skipped,
        });
        let named = self.named();
        self.unnamed = TestCounts {
            passed: summary.passed - named.passed,
            failed: summary.failed - named.failed,
            skipped: summary.skipped - named.skipped,
        };
    }
}

pub fn one(status: Status) -> TestCounts {
    TestCounts {
        passed: u32::from(status == Status::Passed),
        failed: u32::from(status == Status::Failed),
        skipped: u32::from(status == Status::Skipped),
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn these_are_the_runners_that_the_rules_know() {
        let known = runners::tools().iter().filter(|tool| tool.is_runner());
        assert_eq!(
            known.count(),
            Runner::iter().filter_map(Runner::tool).count()
        );
        assert!(Runner::iter().all(|runner| runner.tool().is_some() || runner == Runner::Other));
    }
}
