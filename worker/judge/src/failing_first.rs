//! Running the tests that failed last time before the whole suite. If one still fails, the model
//! can hear of that at once. Such a run can only fail a round: a pass always needs the whole suite.

use std::collections::{BTreeMap, BTreeSet};

use agentloop_exec::Ending;
use agentloop_observe::{Status, TestName};
use agentloop_spec::Check;

use crate::baseline::Baseline;
use crate::checks::{CheckRun, Checked, Part, Planned};
use crate::demand::{Names, is_all_told};

/// A longer run of some tests must take at most half as long as all of them, or it is not tried again.
const NEGLIGIBLE_SECONDS: f64 = 2.0;

#[derive(Default)]
pub struct FailingFirst {
    /// By the place of their check.
    suites: BTreeMap<usize, Suite>,
    /// Checks for which it has saved no time, or may have misled.
    given_up: BTreeSet<usize>,
}

/// From the latest run of a whole check.
struct Suite {
    tests_to_try: Names,
    seconds: f64,
}

impl FailingFirst {
    /// `run` is of whole checks, and `plan` is what it carried out.
    pub fn learn_from(&mut self, run: &CheckRun, plan: &[Planned], baseline: &Baseline) {
        for (done, planned) in run.checked.iter().zip(plan).filter(|it| it.0.was_run) {
            let failing = unexcused(done, planned, baseline);
            match with_their_neighbours(&failing, done, planned.check) {
                Some(tests_to_try) => {
                    let suite = Suite {
                        tests_to_try,
                        seconds: done.result.seconds,
                    };
                    self.suites.insert(done.index, suite)
                }
                None => self.suites.remove(&done.index),
            };
        }
    }

    /// Cuts a plan of all checks down to the first one that has such tests, and says which that is.
    /// The checks before it stay if they run no tests, since they may build for it.
    pub fn narrow(&self, plan: &mut [Planned], baseline: &Baseline) -> Option<usize> {
        let mut suites = self.suites.iter();
        let (&index, suite) = suites.find(|(index, _)| !self.given_up.contains(index))?;
        for planned in plan.iter_mut() {
            if planned.index == index {
                planned.only = Some(suite.tests_to_try.clone());
            } else if planned.index > index || baseline.check(planned.index).report().is_some() {
                planned.part = Part::LeftOut;
            }
        }
        Some(index)
    }

    /// `run` carried out a narrowed plan.
    pub fn weigh(&mut self, run: &CheckRun, index: usize) {
        let spent: f64 = run.checked.iter().map(|done| done.result.seconds).sum();
        let whole = self.suites.get(&index).map_or(0.0, |suite| suite.seconds);
        let done = &run.checked[index];
        let ran_everything = done.result.passed && !done.is_partial();
        if ran_everything || spent > NEGLIGIBLE_SECONDS.max(whole / 2.0) {
            self.give_up(index);
        }
    }

    pub fn give_up(&mut self, index: usize) {
        self.given_up.insert(index);
    }
}

/// Whether a run of a narrowed plan shows that the whole one would fail too.
pub fn settles_the_round(run: &CheckRun, plan: &[Planned], baseline: &Baseline) -> bool {
    let mut failed = run.checked.iter().zip(plan).filter(|it| it.0.has_failed());
    failed.any(|(done, planned)| {
        let has_exited = matches!(
            done.finished().map(|it| &it.ending),
            Some(Ending::Exited(_))
        );
        let is_broken = done.report().is_some_and(|report| report.broken > 0);
        !done.is_partial()
            || !has_exited
            || is_broken
            || !unexcused(done, planned, baseline).is_empty()
    })
}

fn unexcused(done: &Checked, planned: &Planned, baseline: &Baseline) -> Names {
    let failing = &done.tests_that(Status::Failed) - &planned.demand.excused;
    &failing - &baseline.flaky(done.index)
}

/// A test may need what another in its file has done, so whole files are run. `None` if that leaves
/// nothing out.
fn with_their_neighbours(failing: &Names, done: &Checked, check: &Check) -> Option<Names> {
    let report = done.report()?;
    let wants_passes = check.command()?.expect_exit == 0;
    if failing.is_empty() || !wants_passes || !is_all_told(report) || !report.can_be_narrowed() {
        return None;
    }
    let files: BTreeSet<&str> = failing.iter().map(TestName::file).collect();
    let mut tests = done.executed();
    let count = tests.len();
    tests.retain(|test| files.contains(test.file()));
    (tests.len() < count).then_some(tests)
}
