//! One test binary of Rust's. It announces its tests, names them as they end, and sums them up.

use std::collections::BTreeSet;

use agentloop_proto::v1::TestCounts;

use crate::names::Status;
use crate::printed::reader::{before, number};
use crate::run::{Run, Runner};

pub struct Binary {
    run: Run,
    announced: u32,
    summary: Option<TestCounts>,
    /// How many runs that tests have started, and whose output is among ours, are open.
    nested: u32,
    is_past_results: bool,
    /// The latest list under `failures:`.
    failures: BTreeSet<String>,
    is_in_list: bool,
    /// A test whose line has no result, because the test's own output came between.
    undecided: Option<String>,
}

impl Binary {
    pub fn new(announced: u32) -> Self {
        Self {
            run: Run::new(Runner::Cargo),
            announced,
            summary: None,
            nested: 0,
            is_past_results: false,
            failures: BTreeSet::new(),
            is_in_list: false,
            undecided: None,
        }
    }

    pub fn is_running_its_own_tests(&self) -> bool {
        self.nested == 0 && !self.is_past_results
    }

    pub fn has_ended(&self) -> bool {
        self.summary.is_some()
    }

    pub fn has_failure(&self) -> bool {
        self.summary.is_none_or(|summary| summary.failed > 0)
    }

    pub fn read(&mut self, line: &str) -> bool {
        if announcement(line).is_some() {
            self.nested += 1;
        } else if line.starts_with("test result: ") {
            self.read_summary(line);
        } else if self.nested > 0 {
            return false;
        } else if line == "failures:" || line == "successes:" {
            self.is_past_results = true;
            self.is_in_list = line == "failures:";
            self.failures.clear();
        } else if self.is_past_results {
            self.read_list(line);
        } else {
            return self.read_result(line).is_some();
        }
        true
    }

    /// A test may have printed an earlier one, so a later one can still add failures.
    fn read_summary(&mut self, line: &str) {
        if self.nested > 0 {
            self.nested -= 1;
            return;
        }
        let failed_before = self.summary.map_or(0, |summary| summary.failed);
        self.summary = Some(TestCounts {
            passed: before(line, &["passed", "measured"]),
            failed: before(line, &["failed"]).max(failed_before),
            skipped: before(line, &["ignored"]),
        });
        self.is_in_list = false;
    }

    fn read_list(&mut self, line: &str) {
        match line.strip_prefix("    ") {
            Some(name) if self.is_in_list && self.failures.len() < self.announced as usize => {
                self.failures.insert(name.into());
            }
            _ => self.is_in_list = false,
        }
    }

    fn read_result(&mut self, line: &str) -> Option<()> {
        let rest = line.strip_prefix("test ")?;
        if let Some((name, _)) = rest.split_once(" has been running for over ") {
            self.run.under_way.push(name.into());
            return Some(());
        }
        let (name, result) = rest.split_once(" ... ")?;
        let name = name.trim_end();
        let name = [" - should panic", " - compile fail", " - compile"]
            .iter()
            .find_map(|mode| name.strip_suffix(mode))
            .unwrap_or(name);
        self.run.under_way.retain(|slow| slow != name);
        self.undecided = None;
        let status = match result {
            "FAILED" => Status::Failed,
            _ if result == "ignored" || result.starts_with("ignored, ") => Status::Skipped,
            "ok" => Status::Passed,
            _ => {
                // The list of failures will tell if it is not so.
                self.undecided = Some(name.into());
                Status::Passed
            }
        };
        self.run.add(name, status);
        Some(())
    }

    pub fn close(self) -> Run {
        let mut run = self.run;
        let mut unseen = self.failures;
        for case in &mut run.cases {
            if unseen.remove(&case.name) {
                case.status = Status::Failed;
            }
        }
        for name in unseen {
            run.add(name, Status::Failed);
        }
        let mut summary = match self.summary {
            Some(summary) => summary,
            None => {
                run.stopped_early = true;
                run.under_way.extend(self.undecided.clone());
                if let Some(case) = run.cases.last_mut().filter(|_| self.undecided.is_some()) {
                    case.status = Status::Failed;
                }
                run.counts()
            }
        };
        // A test that was announced and never reported has failed.
        let reported = summary.executed().saturating_add(summary.skipped);
        let unreported = self.announced.saturating_sub(reported);
        summary.failed = summary.failed.saturating_add(unreported);
        if self.summary.is_none() && summary.failed == 0 {
            run.add_broken(1);
        } else if self.summary.is_none() && run.under_way.is_empty() {
            run.under_way
                .push(format!("({unreported} of its {} tests)", self.announced));
        }
        run.settle(summary);
        run
    }
}

pub fn announcement(line: &str) -> Option<u32> {
    let rest = line.strip_prefix("running ")?;
    let noun = rest.trim_start_matches(|character: char| character.is_ascii_digit());
    number(rest).filter(|_| matches!(noun, " test" | " tests"))
}
