//! Failures that are not the change's doing.

use agentloop_observe::{Status, TestName};
use agentloop_proto::{EventKind, Result};
use agentloop_text as text;

use super::repeats::{OF_NEW_FAILURES, ON_THE_BASE};
use crate::checks::{CheckRun, Checked, Occasion, Planned};
use crate::comparison::{mentions, own_name};
use crate::demand::{Names, is_all_told};
use crate::runs::Runs;

/// More failures than this at once are not put down to luck.
pub const MAX_UNLUCKY_TESTS: usize = 3;
/// How often all checks are run for one round, if only flaky tests fail.
const MAX_TRIES: usize = 5;
/// A test that failed on the base is tried again only in a check that is this quick.
const QUICK_SECONDS: f64 = 10.0;

/// Runs all checks on the candidate, and again while only flaky tests fail.
pub async fn fair_run(runs: &mut Runs<'_, '_>) -> Result<CheckRun> {
    let plan = runs.plan();
    let mut run = runs.clean(runs.candidate, &plan, Occasion::Round).await?;
    for _ in 1..MAX_TRIES {
        if run.has_passed() || !is_bad_luck(runs, &run).await? {
            break;
        }
        let occasion = Occasion::Other("again, for a flaky test");
        run = runs.clean(runs.candidate, &plan, occasion).await?;
    }
    Ok(run)
}

async fn is_bad_luck(runs: &mut Runs<'_, '_>, run: &CheckRun) -> Result<bool> {
    let mut doubtful = Vec::new();
    for mut planned in runs.plan() {
        let done = &run.checked[planned.index];
        if !done.has_failed() {
            continue;
        }
        let failed = &done.tests_that(Status::Failed) - &planned.demand.excused;
        if !done.report().is_some_and(is_all_told) || !may_be_luck(runs, run, done, &failed) {
            return Ok(false);
        }
        let unknown = &failed - &runs.baseline.flaky(planned.index);
        if !unknown.is_empty() {
            planned.only = Some(unknown);
            doubtful.push(planned);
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

fn may_be_luck(runs: &Runs, run: &CheckRun, done: &Checked, failed: &Names) -> bool {
    let base = runs.baseline.check(done.index);
    let may_be_beside_the_point = done.result.seconds < QUICK_SECONDS && has_mended(runs, run);
    let may_be = |test: &TestName| match base.status(test) {
        _ if is_in_goal(runs, test) => false,
        Some(Status::Passed) => true,
        Some(Status::Failed) => may_be_beside_the_point,
        Some(Status::Skipped) | None => false,
    };
    (1..=MAX_UNLUCKY_TESTS).contains(&failed.len()) && failed.iter().all(may_be)
}

/// Whether some test or check that failed on the base passes in this run.
fn has_mended(runs: &Runs, run: &CheckRun) -> bool {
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
        let again = runs.clean(&runs.base(), &plan, Occasion::Silent).await?;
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
