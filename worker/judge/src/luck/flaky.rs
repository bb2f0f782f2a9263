//! Failures that are not the change's doing.

use agentloop_observe::{Status, TestName};
use agentloop_proto::{EventKind, Result};
use agentloop_text as text;

use super::repeats::{OF_NEW_FAILURES, ON_THE_BASE};
use crate::checks::{CheckRun, Occasion, Planned};
use crate::comparison::{mentions, own_name};
use crate::demand::{Names, is_all_told};
use crate::doubt::Doubt;
use crate::runs::Runs;

/// More failures than this at once are not put down to luck.
const MAX_UNLUCKY_TESTS: usize = 3;
/// A test that failed on the base is tried again at once only in a check that is this quick.
const QUICK_SECONDS: f64 = 10.0;

/// Whether only flaky tests have failed in this run, as far as a few quick tries can tell.
pub async fn is_bad_luck(runs: &mut Runs<'_, '_>, run: &CheckRun) -> Result<bool> {
    let Some(suspects) = suspects(runs, run) else {
        return Ok(false);
    };
    let mut doubtful = Vec::new();
    for (index, failed) in suspects {
        let unknown = &failed - &runs.baseline.flaky(index);
        let is_worth_trying =
            run.checked[index].result.seconds < QUICK_SECONDS && has_mended(runs, run);
        if failed_on_base_too(runs, index, &unknown) && !is_worth_trying {
            return Ok(false);
        }
        if !unknown.is_empty() {
            doubtful.push(runs.plan_of(index, unknown));
        }
    }
    // The candidate is built already, and most failures are simply its own.
    for planned in &doubtful {
        if !each_passes_once(runs, planned).await? {
            return Ok(false);
        }
    }
    for planned in &doubtful {
        if !are_flaky_on_base(runs, run, planned).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// For a run of all checks that `is_bad_luck` has not excused.
pub fn doubt_about(runs: &Runs, run: &CheckRun) -> Option<Doubt> {
    let tests = suspects(runs, run).filter(|tests| !tests.is_empty())?;
    Some(doubt_of(runs, run, tests))
}

/// `tests` are all that stand between `run` and a pass.
pub fn doubt_of(runs: &Runs, run: &CheckRun, tests: Vec<(usize, Names)>) -> Doubt {
    let mut others = run.clone();
    for (index, tests) in &tests {
        others.checked[*index].forget(tests);
    }
    let is_old = |(index, tests): &(usize, Names)| failed_on_base_too(runs, *index, tests);
    Doubt::Luck {
        may_be_the_goal: tests.iter().any(is_old) && !has_mended(runs, &others),
        run: others,
        tests,
    }
}

/// The failures of each check that has failed. `None` unless all of them could be luck.
fn suspects(runs: &Runs, run: &CheckRun) -> Option<Vec<(usize, Names)>> {
    let mut suspects = Vec::new();
    for (done, planned) in run.checked.iter().zip(runs.plan()) {
        if done.has_failed() {
            let failed = &done.tests_that(Status::Failed) - &planned.demand.excused;
            if !done.report().is_some_and(is_all_told) || !may_be_flaky(runs, done.index, &failed) {
                return None;
            }
            suspects.push((done.index, failed));
        }
    }
    Some(suspects)
}

/// They must be few, have run on the base, and be none that the goal names.
pub fn may_be_flaky(runs: &Runs, index: usize, tests: &Names) -> bool {
    let base = runs.baseline.check(index);
    let may_be = |test: &TestName| {
        matches!(base.status(test), Some(Status::Passed | Status::Failed))
            && !is_in_goal(runs, test)
    };
    (1..=MAX_UNLUCKY_TESTS).contains(&tests.len()) && tests.iter().all(may_be)
}

fn failed_on_base_too(runs: &Runs, index: usize, tests: &Names) -> bool {
    let base = runs.baseline.check(index);
    tests
        .iter()
        .any(|test| base.status(test) == Some(Status::Failed))
}

/// Whether some test or check that failed on the base passes in this run.
pub fn has_mended(runs: &Runs, run: &CheckRun) -> bool {
    run.checked.iter().any(|done| {
        let base = runs.baseline.check(done.index);
        let failed = &base.tests_that(Status::Failed) - &runs.baseline.flaky(done.index);
        let passes = |test| done.status(test) == Some(Status::Passed);
        let is_nameless = base.tests_that(Status::Failed).is_empty();
        failed.iter().any(passes) || (is_nameless && base.has_failed() && done.result.passed)
    })
}

async fn each_passes_once(runs: &mut Runs<'_, '_>, planned: &Planned<'_>) -> Result<bool> {
    let mut waiting = planned.only.clone().unwrap_or_default();
    for _ in OF_NEW_FAILURES.start() {
        let run = runs.again(planned).await?;
        waiting = &waiting - &run.checked[0].tests_that(Status::Passed);
        if waiting.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Runs the planned tests on the base until each has done otherwise than at first.
pub async fn are_flaky_on_base<'a>(
    runs: &mut Runs<'a, '_>,
    run: &CheckRun,
    planned: &Planned<'a>,
) -> Result<bool> {
    let index = planned.index;
    let mut waiting = planned.only.clone().unwrap_or_default();
    let plan = runs.with_builds(vec![planned.clone()], run);
    for _ in ON_THE_BASE.start() {
        let again = runs
            .clean(&runs.candidate.unedited(), &plan, Occasion::Silent)
            .await?;
        let first = runs.baseline.check(index);
        let failed_now = &again.checked[0].tests_that(Status::Failed) & &waiting;
        let passed_now = &again.checked[0].tests_that(Status::Passed) & &waiting;
        let mut flaky = &failed_now & &first.tests_that(Status::Passed);
        flaky.extend(&passed_now & &first.tests_that(Status::Failed));
        waiting = &waiting - &flaky;
        if !flaky.is_empty() {
            let note = format!("flaky on the base: {}", text::list(&flaky, 5));
            runs.setting.log.log(EventKind::Note, note);
        }
        runs.baseline.flaky.entry(index).or_default().extend(flaky);
        if waiting.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A name that is one plain word, such as "adds", may be in any goal by chance.
pub fn is_in_goal(runs: &Runs, test: &TestName) -> bool {
    let is_plain_word = own_name(test).chars().all(|it| it.is_ascii_lowercase());
    !is_plain_word && mentions(&runs.setting.spec.goal, test)
}
