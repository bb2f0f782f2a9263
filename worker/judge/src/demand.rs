//! What a command check must show in order to pass.

use std::collections::BTreeSet;

use agentloop_exec::{Ending, StartFailure};
use agentloop_observe::{Observed, Report, Status, TestName};
use agentloop_rules::runners;
use agentloop_spec::CommandCheck;
use agentloop_text as text;

pub type Names = BTreeSet<TestName>;

/// What a command's report must show, beyond what the check itself asks.
#[derive(Debug, Clone, Default)]
pub struct Demand {
    /// There must be one.
    pub report: bool,
    /// The fewest tests that must run.
    pub tests: u32,
    /// The report alone decides, as when new tests are left out and a coverage limit cannot hold.
    pub report_only: bool,
    /// Tests that may fail.
    pub excused: Names,
    /// Set if some test failed on the base.
    pub on_base: Option<FailedBase>,
}

#[derive(Debug, Clone, Copy)]
pub struct FailedBase {
    exit_code: Option<i32>,
    announced: u32,
    skipped: u32,
}

impl Demand {
    /// No less than the check showed on the base.
    pub fn from_base(command: &CommandCheck, base: &Observed) -> Self {
        let Some(report) = &base.report else {
            return Self::default();
        };
        let mut demand = Self {
            report: true,
            ..Self::default()
        };
        if report.counts.failed > 0 {
            let excused = failing(report).filter(|name| command.may_fail.matches(name.as_str()));
            demand.excused = excused.cloned().collect();
            demand.on_base = Some(FailedBase {
                exit_code: match base.finished.ending {
                    Ending::Exited(code) => Some(code),
                    _ => None,
                },
                announced: report.announced,
                skipped: report.counts.skipped,
            });
        }
        demand
    }

    /// Why the check has failed, if it has.
    pub fn fault(&self, command: &CommandCheck, seen: &Observed) -> Option<String> {
        let report = seen.report.as_ref();
        let code = match &seen.finished.ending {
            Ending::Exited(code) => *code,
            Ending::TimedOut => {
                let seconds = command.timeout.as_secs_f64();
                return Some(format!("timed out after {seconds} s"));
            }
            Ending::Stopped(excess) => return Some(excess.to_string()),
            Ending::NotStarted(failure @ StartFailure::Service { .. }) => {
                return Some(failure.to_string());
            }
            Ending::NotStarted(_) => return Some("it did not start".into()),
        };
        // A limit on coverage or on the count cannot hold for some tests alone.
        let report_only = self.report_only || seen.narrowed;
        let report_decides = report_only && report.is_some();
        if !report_decides {
            if code != command.expect_exit && !self.explains_exit(code, report) {
                return Some(wrong_exit_code(command, code, report));
            }
            if let Some(regex) = &command.expect_output
                && !regex.is_match(&seen.finished.output)
            {
                return Some(format!("the output does not match /{regex}/"));
            }
        }
        let min_tests = if report_only { None } else { command.min_tests };
        let is_runner = runners::runner_of(command.argv.words()).is_some();
        match report {
            Some(report) => self.fault_in_report(command, report, code, min_tests.unwrap_or(0)),
            None if self.report || is_runner || min_tests.is_some() => Some(
                "no test report: the runner did not get to its end, or its output is hidden".into(),
            ),
            None => None,
        }
    }

    /// Whether tests failed, each of them is known and excused, and they hid no others.
    fn excuses(&self, report: &Report) -> bool {
        is_all_told(report)
            && !report.stopped_early
            && failing(report).next().is_some()
            && failing(report).all(|name| self.excused.contains(name))
    }

    /// Some runners exit with the number of failures. Any other new code has another cause.
    fn explains_exit(&self, code: i32, report: Option<&Report>) -> bool {
        let (Some(base), Some(report)) = (self.on_base, report) else {
            return false;
        };
        let is_usual = base.exit_code == Some(code) || code as u32 == report.counts.failed;
        is_usual && self.excuses(report)
    }

    fn fault_in_report(
        &self,
        command: &CommandCheck,
        report: &Report,
        exit_code: i32,
        min_tests: u32,
    ) -> Option<String> {
        let counts = report.counts;
        let executed = counts.executed();
        let ran = text::count(executed, "test");
        // A check that expects another exit code is one that wants tests to fail.
        if counts.failed > 0 && command.expect_exit == 0 && !self.excuses(report) {
            let remark = if exit_code == 0 {
                ", whatever the exit code"
            } else {
                ""
            };
            Some(format!("{counts}{remark}"))
        } else if executed == 0 && self.only_seems_all_skipped(report) {
            None
        } else if executed == 0 {
            Some("no test ran; skipped ones do not count".into())
        } else if executed < min_tests {
            Some(format!("{ran} ran, and min_tests is {min_tests}"))
        } else if executed < self.tests {
            Some(fewer_tests(executed, self.tests))
        } else {
            None
        }
    }

    /// unittest's skips of classes and subtests are not among its tests, and can seem to cover
    /// them all.
    fn only_seems_all_skipped(&self, report: &Report) -> bool {
        self.on_base.is_some_and(|base| {
            base.announced > 0
                && report.announced >= base.announced
                && report.counts.skipped <= base.skipped
        })
    }
}

/// Whether every test has its name, and nothing failed but tests.
pub fn is_all_told(report: &Report) -> bool {
    report.names_all && report.broken == 0
}

fn failing(report: &Report) -> impl Iterator<Item = &TestName> {
    let tests = report.tests.iter();
    let failed = tests.filter(|(_, status)| **status == Status::Failed);
    failed.map(|(name, _)| name)
}

pub fn fewer_tests(now: u32, before: u32) -> String {
    let ran = text::count(now, "test");
    format!("{ran} ran, but {before} did before the changes; skipped ones do not count")
}

fn wrong_exit_code(command: &CommandCheck, code: i32, report: Option<&Report>) -> String {
    if command.expect_exit != 0 {
        return format!("exit code {code}, not {}", command.expect_exit);
    }
    match report {
        Some(report) if report.counts.failed > 0 => report.counts.to_string(),
        _ => format!("exit code {code}"),
    }
}
