//! ctest, whose lines look like `1/3 Test #1: adds ......   Passed    0.00 sec`.

use std::collections::BTreeMap;

use crate::names::Status;
use crate::printed::reader::{Reader, Summaries, after, number};
use crate::run::{Run, Runner};

pub struct Ctest {
    runs: Summaries,
    /// By the number that ctest gives each.
    tests: BTreeMap<u32, Test>,
    stage: Stage,
    /// How many runs of ctest that tests have started, and whose output is among ours, are open.
    nested: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Outside,
    Testing,
    /// The summary has come, with this many tests that ran and this many failures.
    Summed {
        total: u32,
        failed: u32,
    },
}

struct Test {
    name: String,
    outcome: Outcome,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    UnderWay,
    Ended(Status),
    /// Its program is not there, or what it depends on has failed.
    NotRun,
}

impl Ctest {
    pub fn new() -> Self {
        Self {
            runs: Summaries::new(Runner::Ctest),
            tests: BTreeMap::new(),
            stage: Stage::Outside,
            nested: 0,
        }
    }

    fn read_start(&mut self, line: &str) -> Option<()> {
        let rest = line.trim_start().strip_prefix("Start ")?.trim_start();
        let test = Test {
            name: rest.split_once(": ")?.1.trim_end().into(),
            outcome: Outcome::UnderWay,
        };
        self.tests.insert(number(rest)?, test);
        Some(())
    }

    fn read_result(&mut self, line: &str) -> Option<()> {
        let (_, rest) = line.split_once(" Test ")?;
        let rest = rest.trim_start().strip_prefix('#')?;
        let test = self.tests.get_mut(&number(rest)?)?;
        let result = rest.split_once(": ")?.1.strip_prefix(&test.name)?;
        let result = result.trim_start_matches([' ', '.', '*']);
        // A test that is tried again is started again, so a second result is a test's own print.
        if test.outcome == Outcome::UnderWay || !result.starts_with("Passed") {
            test.outcome = if result.starts_with("Passed") {
                Outcome::Ended(Status::Passed)
            } else if result.starts_with("Skipped") || result.starts_with("Not Run (Disabled)") {
                Outcome::Ended(Status::Skipped)
            } else if result.starts_with("Not Run") {
                Outcome::NotRun
            } else {
                Outcome::Ended(Status::Failed)
            };
        }
        Some(())
    }

    fn end_run(&mut self) {
        let stage = std::mem::replace(&mut self.stage, Stage::Outside);
        let run = &mut self.runs.current;
        for test in std::mem::take(&mut self.tests).into_values() {
            match test.outcome {
                Outcome::Ended(status) => run.add(test.name, status),
                Outcome::NotRun => run.add_broken(1),
                Outcome::UnderWay => {
                    run.add(&test.name, Status::Failed);
                    run.under_way.push(test.name);
                }
            }
        }
        match stage {
            Stage::Outside => return,
            Stage::Testing => {
                run.stopped_early = true;
                run.add_broken(u32::from(run.under_way.is_empty()));
            }
            Stage::Summed { total, failed } => {
                let named = run.counts();
                let named_failures = named.failed.saturating_add(run.broken);
                run.unnamed.failed = failed.saturating_sub(named_failures);
                let not_failed = named.passed.saturating_add(named.skipped);
                run.unnamed.passed = total.saturating_sub(failed).saturating_sub(not_failed);
            }
        }
        self.runs.keep_run();
    }
}

impl Reader for Ctest {
    fn read(&mut self, line: &str) -> bool {
        let is_testing = self.stage == Stage::Testing;
        if line.starts_with("Test project ") {
            if is_testing {
                self.nested += 1;
            } else {
                self.end_run();
                self.stage = Stage::Testing;
            }
            return true;
        }
        if let Some(summary) = summary_in(line).filter(|_| self.stage != Stage::Outside) {
            if self.nested > 0 {
                self.nested -= 1;
            } else if is_testing || line.contains("failed") {
                self.stage = summary;
            }
            return true;
        }
        // It goes on after a summary, since a test may have printed that.
        self.stage != Stage::Outside
            && self.nested == 0
            && self
                .read_start(line)
                .or_else(|| self.read_result(line))
                .is_some()
    }

    fn is_inside_a_run(&self) -> bool {
        self.stage == Stage::Testing
    }

    fn take_runs(&mut self) -> Vec<Run> {
        self.end_run();
        self.runs.take()
    }
}

/// Such as `67% tests passed, 1 tests failed out of 3`.
fn summary_in(line: &str) -> Option<Stage> {
    if line.starts_with("No tests were found") {
        return Some(Stage::Summed {
            total: 0,
            failed: 0,
        });
    }
    number(line)?;
    let (_, rest) = line.split_once("% tests passed")?;
    Some(Stage::Summed {
        total: after(rest, "out of")?,
        failed: after(rest, ",").unwrap_or(0),
    })
}
