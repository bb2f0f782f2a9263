//! What the checks showed on the base, which every later run is measured against.

use std::collections::BTreeMap;

use agentloop_observe::Status;
use agentloop_project::Project;
use agentloop_rules::is_test;
use agentloop_spec::{Check, Spec};

use crate::checks::{CheckRun, Checked, Part, Planned};
use crate::demand::{Demand, Names};

/// A quicker check is worth running even after another has failed.
const SLOW_SECONDS: f64 = 2.0;

pub struct Baseline {
    pub run: CheckRun,
    /// Tests that have both passed and failed on the base, by the place of their check.
    pub flaky: BTreeMap<usize, Names>,
}

impl Baseline {
    /// `run` is of every check.
    pub fn of(spec: &Spec, mut run: CheckRun) -> Self {
        // Only now is it known which failures are excused.
        for (check, done) in spec.checks.iter().zip(&mut run.checked) {
            if let (Some(command), Some(seen)) = (check.command(), &done.observed) {
                let demand = Demand::from_base(command, seen);
                done.result.passed = demand.fault(command, seen).is_none();
            }
        }
        Self {
            run,
            flaky: BTreeMap::new(),
        }
    }

    pub fn check(&self, index: usize) -> &Checked {
        &self.run.checked[index]
    }

    pub fn flaky(&self, index: usize) -> Names {
        self.flaky.get(&index).cloned().unwrap_or_default()
    }

    /// For tests that failed in `run`.
    pub fn count_as_passed(&mut self, index: usize, tests: &Names) {
        let seen = self.run.checked[index].observed.as_mut();
        let Some(report) = seen.and_then(|seen| seen.report.as_mut()) else {
            return;
        };
        for test in tests {
            report.tests.insert(test.clone(), Status::Passed);
            report.counts.failed = report.counts.failed.saturating_sub(1);
            report.counts.passed += 1;
        }
    }

    /// The tests that failed in `run` only by chance.
    pub fn unlucky(&self) -> Names {
        let each = self.run.checked.iter();
        each.flat_map(|done| &done.tests_that(Status::Failed) & &self.flaky(done.index))
            .collect()
    }

    /// Every check of the spec, with what it must show for this project.
    pub fn plan<'a>(&self, spec: &'a Spec, project: &Project) -> Vec<Planned<'a>> {
        let no_report_on_base = self.run.checked.iter().all(|done| done.report().is_none());
        let doubts_scripts = no_report_on_base && wrote_own_test_script(project);
        let mut plan = Planned::all(&spec.checks);
        for (planned, done) in plan.iter_mut().zip(&self.run.checked) {
            if let (Some(command), Some(seen)) = (planned.check.command(), &done.observed) {
                planned.demand = Demand::from_base(command, seen);
                planned.demand.report |= doubts_scripts && runs_test_script(planned.check);
                if done.result.seconds >= SLOW_SECONDS {
                    planned.part = Part::CountsUntilAFailure;
                }
            }
        }
        plan
    }
}

/// The model may have written the very script that `npm test` or `make test` runs. Where the base
/// has tests, only a report shows that the script runs them.
fn wrote_own_test_script(project: &Project) -> bool {
    let mut new_files = project.edits.keys().filter(|path| !project.base.has(path));
    new_files.any(|path| matches!(path.file_name(), "package.json" | "Makefile"))
        && project.base.manifest.files().any(is_test)
}

fn runs_test_script(check: &Check) -> bool {
    let Some(command) = check.command() else {
        return false;
    };
    let words = command.argv.words();
    words == ["make"]
        || words
            .iter()
            .any(|word| matches!(&**word, "test" | "t" | "check"))
}
