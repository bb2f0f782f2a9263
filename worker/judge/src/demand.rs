//! What a command check must show in order to pass.

use agentloop_exec::{Ending, Finished};
use agentloop_spec::CommandCheck;
use agentloop_text as text;

use agentloop_observe::Report;

/// What a command's report must show, beyond what the check itself asks.
#[derive(Debug, Clone, Copy, Default)]
pub struct Demand {
    /// There must be one.
    pub report: bool,
    /// The number of tests that ran on the base.
    pub tests: u32,
    /// The report alone decides, as when new tests are left out and a coverage limit cannot hold.
    pub report_only: bool,
    /// Set if some test failed on the base.
    pub base_totals: Option<Totals>,
}

#[derive(Debug, Clone, Copy)]
pub struct Totals {
    announced: u32,
    skipped: u32,
}

impl Demand {
    /// No less than the check showed on the base.
    pub fn from_base(report: Option<&Report>) -> Self {
        let Some(report) = report else {
            return Self::default();
        };
        let mut demand = Self {
            report: true,
            tests: report.tests_run(),
            ..Self::default()
        };
        if report.counts.failed > 0 {
            demand.base_totals = Some(Totals {
                announced: report.announced,
                skipped: report.counts.skipped,
            });
        }
        demand
    }

    /// Why the check has failed, if it has.
    pub fn fault(
        &self,
        command: &CommandCheck,
        finished: &Finished,
        report: Option<&Report>,
    ) -> Option<String> {
        let code = match &finished.ending {
            Ending::Exited(code) => *code,
            Ending::TimedOut => {
                return Some(format!(
                    "timed out after {} s",
                    command.timeout.as_secs_f64()
                ));
            }
            Ending::NotStarted(_) => return Some("it did not start".into()),
        };
        let report_decides = self.report_only && report.is_some();
        if !report_decides {
            if code != command.expect_exit {
                return Some(wrong_exit_code(command, code, report));
            }
            if let Some(regex) = &command.expect_output
                && !regex.is_match(&finished.output)
            {
                return Some(format!("the output does not match /{regex}/"));
            }
        }
        let min_tests = if self.report_only {
            None
        } else {
            command.min_tests
        };
        match report {
            Some(report) => self.fault_in_report(command, report, min_tests.unwrap_or(0)),
            None if self.report || min_tests.is_some() => Some(
                "no test report: the runner did not get to its end, or its output is hidden".into(),
            ),
            None => None,
        }
    }

    fn fault_in_report(
        &self,
        command: &CommandCheck,
        report: &Report,
        min_tests: u32,
    ) -> Option<String> {
        let counts = report.counts;
        let executed = counts.executed();
        let ran = text::count(executed, "test");
        // A check that expects another exit code is one that wants tests to fail.
        if counts.failed > 0 && command.expect_exit == 0 {
            Some(format!("{counts}, whatever the exit code"))
        } else if executed == 0 && self.only_seems_all_skipped(report) {
            None
        } else if executed == 0 {
            Some("no test ran; skipped ones do not count".into())
        } else if executed < min_tests {
            Some(format!("{ran} ran, and min_tests is {min_tests}"))
        } else if executed < self.tests {
            Some(format!(
                "{ran} ran, but {} did before the changes; skipped ones do not count",
                self.tests
            ))
        } else {
            None
        }
    }

    /// unittest's skips of classes and subtests are not among its tests, and can seem to cover
    /// them all.
    fn only_seems_all_skipped(&self, report: &Report) -> bool {
        self.base_totals.is_some_and(|base| {
            base.announced > 0
                && report.announced >= base.announced
                && report.counts.skipped <= base.skipped
        })
    }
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
