//! What all the runs of one command add up to.

use std::collections::HashMap;

use agentloop_proto::v1::TestCounts;
use serde::{Deserialize, Serialize};

use crate::names::{TestName, Tests, steady};
use crate::run::{Run, Runner, one};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub counts: TestCounts,
    /// Those of the failures that are not a test's own, such as a file that could not be loaded.
    pub broken: u32,
    /// All the tests that the runner knew of, also the skipped ones.
    pub announced: u32,
    pub runners: Vec<Runner>,
    /// Those that the runner named. What `broken` counts is not among them.
    pub tests: Tests,
    /// Whether `tests` has every test that ran.
    pub names_all: bool,
    /// The runner is known to have left tests out: it stops at a failure, or it crashed or hung.
    pub stopped_early: bool,
}

impl Report {
    pub fn tests_run(&self) -> u32 {
        self.counts.executed().saturating_sub(self.broken)
    }

    /// Whether one of its runners runs files with this extension.
    pub fn is_of_language(&self, extension: &str) -> bool {
        let mut tools = self.runners.iter().filter_map(|runner| runner.tool());
        tools.any(|tool| tool.extensions.iter().any(|known| known == extension))
    }

    /// Whether its runners can be asked for some tests alone.
    pub fn can_be_narrowed(&self) -> bool {
        self.runners.iter().all(|runner| {
            let takes_filter = matches!(runner, Runner::Cargo | Runner::Go | Runner::Ctest);
            takes_filter || runner.language().is_some()
        })
    }

    /// `mask` hides the secrets in a name. A test that several runs have, as under tox, is one.
    pub(crate) fn of(runs: &[Run], mask: impl Fn(&str) -> String) -> Option<Self> {
        if runs.is_empty() {
            return None;
        }
        let mut report = Self {
            names_all: true,
            ..Self::default()
        };
        for run in runs {
            report.add_names(run, &mask);
            report.counts = report.counts + run.unnamed + run.extra;
            report.broken = report.broken.saturating_add(run.broken);
            report.names_all &= run.unnamed.executed() == 0;
            report.stopped_early |= run.stopped_early;
            if !report.runners.contains(&run.runner) {
                report.runners.push(run.runner);
            }
        }
        for status in report.tests.values() {
            report.counts = report.counts + one(*status);
        }
        let counts = &mut report.counts;
        report.announced = counts.executed().saturating_add(counts.skipped);
        counts.failed = counts.failed.saturating_add(report.broken);
        Some(report)
    }

    fn add_names(&mut self, run: &Run, mask: impl Fn(&str) -> String) {
        // Names that differ only in what is hidden get their ordinals in a steady order.
        let mut cases: Vec<_> = run.cases.iter().collect();
        cases.sort_by_key(|case| &case.name);
        let mut uses = HashMap::<String, u32>::new();
        for case in cases {
            let mut name = steady(&mask(&format!("{}{}", run.prefix, case.name)));
            // With its ordinal, a name may be that of yet another test.
            loop {
                let ordinal = uses.entry(name.clone()).or_default();
                *ordinal += 1;
                if *ordinal == 1 {
                    break;
                }
                name = format!("{name}[{ordinal}]");
            }
            let status = self.tests.entry(TestName::new(name)).or_insert(case.status);
            *status = status.and(case.status);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::Status::{self, Failed, Passed};

    fn run(cases: &[(&str, Status)]) -> Run {
        let mut run = Run::new(Runner::Jest);
        for (name, status) in cases {
            run.add(*name, *status);
        }
        run
    }

    #[test]
    fn namesakes_in_one_run_are_two_tests_and_in_two_runs_one() {
        let runs = [run(&[("a", Failed), ("a", Passed)]), run(&[("a", Passed)])];
        let report = Report::of(&runs, str::to_owned).unwrap();
        let expected = [
            (TestName::new("a"), Failed),
            (TestName::new("a[2]"), Passed),
        ];
        assert_eq!(report.tests, Tests::from(expected));
        assert_eq!(report.counts.to_string(), "1 passed, 1 failed");
    }

    #[test]
    fn an_ordinal_takes_no_other_tests_name() {
        let runs = [run(&[("a", Passed), ("a", Passed), ("a[2]", Failed)])];
        let counts = Report::of(&runs, str::to_owned).unwrap().counts;
        assert_eq!((counts.passed, counts.failed), (2, 1));
    }
}
