//! Telling luck from a change's doing.
//!
//! A test that the change is about must pass every time: a wrong change can pass once. Any other
//! test that the base both passes and fails is flaky, and need only pass within a few tries.

use std::time::{Duration, Instant};

use agentloop_observe::{Status, TestName};
use agentloop_output::Printout;
use agentloop_proto::{EventKind, Result};
use agentloop_text as text;

use crate::checks::{CheckRun, Checked, Occasion, Planned};
use crate::comparison::{Comparison, mentions, own_name};
use crate::demand::{Names, is_all_told};
use crate::runs::Runs;

/// More failures than this at once are not put down to luck.
const MAX_UNLUCKY_TESTS: usize = 3;
/// How often all checks are run for one round, if only flaky tests fail.
const MAX_TRIES: usize = 5;
/// A test that failed on the base is tried again only in a check that is this quick.
const QUICK_SECONDS: f64 = 10.0;

/// How often to run something: `least` times, and up to `most` while there is time.
#[derive(Clone, Copy)]
struct Repeats {
    least: u32,
    most: u32,
    seconds: u64,
}

const OF_FIXED_TESTS: Repeats = Repeats {
    least: 1,
    most: 10,
    seconds: 2,
};
const OF_TESTS_IN_THE_GOAL: Repeats = Repeats {
    least: 2,
    most: 30,
    seconds: 10,
};
const OF_OTHER_CHECKS: Repeats = Repeats {
    least: 1,
    most: 5,
    seconds: 1,
};
const OF_NEW_FAILURES: Repeats = Repeats {
    least: 1,
    most: 6,
    seconds: 2,
};
const ON_THE_BASE: Repeats = Repeats {
    least: 3,
    most: 30,
    seconds: 20,
};

impl Repeats {
    fn start(self) -> impl Iterator<Item = u32> {
        let deadline = Instant::now() + Duration::from_secs(self.seconds);
        (0..self.most).take_while(move |done| *done < self.least || Instant::now() < deadline)
    }
}

/// A pass that did not hold.
pub struct Unsteady {
    /// The tests, or else the check.
    pub what: String,
    pub tests: Names,
    pub printout: Printout,
}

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
async fn are_flaky_on_base<'a>(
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

/// Runs again what the change is about. `run` has just passed, and `comparisons` are its checks'.
pub async fn find_unsteady(
    runs: &mut Runs<'_, '_>,
    run: &CheckRun,
    comparisons: &mut [Comparison],
) -> Result<Option<Unsteady>> {
    for mut planned in runs.plan() {
        let index = planned.index;
        while let Some(repeats) = choose(runs, run, &comparisons[index], &mut planned) {
            let Some(unsteady) = repeat(runs, &planned, repeats).await? else {
                break;
            };
            if !is_beside_the_point(runs, run, comparisons, index, &unsteady.tests) {
                return Ok(Some(unsteady));
            }
            planned.only = Some(unsteady.tests.clone());
            if !are_flaky_on_base(runs, run, &planned).await? {
                return Ok(Some(unsteady));
            }
            comparisons[index].fixed = &comparisons[index].fixed - &unsteady.tests;
            // The next repeat needs the candidate built again.
            let plan = runs.with_builds(vec![planned.clone()], run);
            runs.clean(runs.candidate, &plan, Occasion::Silent).await?;
        }
    }
    Ok(None)
}

/// Sets the tests to repeat, and says how often. `None` if nothing of this check needs it.
fn choose(
    runs: &Runs,
    run: &CheckRun,
    comparison: &Comparison,
    planned: &mut Planned,
) -> Option<Repeats> {
    planned.check.command()?;
    let done = &run.checked[planned.index];
    let passing = done.tests_that(Status::Passed);
    if passing.is_empty() {
        planned.only = None;
        let was_mended = runs.baseline.check(planned.index).has_failed();
        return match done.report() {
            Some(_) if was_mended => Some(OF_FIXED_TESTS),
            // It may be a script of tests, or only a slow build.
            None if was_mended && done.result.seconds < QUICK_SECONDS => Some(OF_OTHER_CHECKS),
            _ => None,
        };
    }
    let mut in_goal = passing.clone();
    in_goal.retain(|test| is_in_goal(runs, test));
    let mut tests = &(&comparison.fixed | &comparison.added) & &passing;
    tests = &tests - &runs.baseline.flaky(planned.index);
    let repeats = if in_goal.is_empty() {
        OF_FIXED_TESTS
    } else {
        OF_TESTS_IN_THE_GOAL
    };
    tests.extend(in_goal);
    if tests.is_empty() {
        return None;
    }
    planned.only = Some(tests);
    Some(repeats)
}

async fn repeat(
    runs: &mut Runs<'_, '_>,
    planned: &Planned<'_>,
    repeats: Repeats,
) -> Result<Option<Unsteady>> {
    let mut count = 0;
    for _ in repeats.start() {
        let run = runs.again(planned).await?;
        let Some(unsteady) = failure_in(&run.checked[0], planned) else {
            count += 1;
            continue;
        };
        let once_more = runs.again(planned).await?;
        if failure_in(&once_more.checked[0], planned).is_none() {
            return Ok(Some(unsteady));
        }
        // Some tests cannot run alone, or on what an earlier run has left.
        return repeat_from_clean(runs, planned, repeats).await;
    }
    let times = text::count(count, "more time");
    let message = format!("{} (what was fixed): passed {times}", planned.check.name);
    runs.setting.log.log(EventKind::Note, message);
    Ok(None)
}

async fn repeat_from_clean(
    runs: &mut Runs<'_, '_>,
    planned: &Planned<'_>,
    repeats: Repeats,
) -> Result<Option<Unsteady>> {
    let mut plan = runs.plan();
    plan.truncate(planned.index + 1);
    for earlier in &mut plan[..planned.index] {
        earlier.only_prepares = true;
    }
    let least = repeats.least + 1;
    for _ in (Repeats { least, ..repeats }).start() {
        let occasion = Occasion::Other("again");
        let run = runs.clean(runs.candidate, &plan, occasion).await?;
        let mut wanted = planned.clone();
        // A name with a random part never comes again, so the check's own result must speak for it.
        if run.has_passed() {
            wanted.only = None;
        }
        if let Some(unsteady) = failure_in(&run.checked[0], &wanted) {
            return Ok(Some(unsteady));
        }
    }
    Ok(None)
}

fn failure_in(done: &Checked, planned: &Planned) -> Option<Unsteady> {
    let mut unsteady = Unsteady {
        what: done.result.name.clone(),
        tests: Names::new(),
        printout: done.printout(),
    };
    let Some(wanted) = &planned.only else {
        return done.has_failed().then_some(unsteady);
    };
    unsteady.tests = wanted - &done.tests_that(Status::Passed);
    unsteady.what = text::list(&unsteady.tests, 5);
    if unsteady.tests.is_empty() {
        return None;
    }
    Some(unsteady)
}

/// Tests that failed on the base by chance look fixed. They may be flaky ones, unless the goal
/// names them or nothing else was fixed.
fn is_beside_the_point(
    runs: &Runs,
    run: &CheckRun,
    comparisons: &[Comparison],
    index: usize,
    tests: &Names,
) -> bool {
    let base = runs.baseline.check(index);
    let may_be_flaky =
        |test: &TestName| base.status(test) == Some(Status::Failed) && !is_in_goal(runs, test);
    let other_test = comparisons[index]
        .fixed
        .iter()
        .any(|it| !tests.contains(it));
    let mut others = run.checked.iter().filter(|done| done.index != index);
    let other_check = others.any(|done| runs.baseline.check(done.index).has_failed());
    (1..=MAX_UNLUCKY_TESTS).contains(&tests.len())
        && tests.iter().all(may_be_flaky)
        && (other_test || other_check)
}

/// A name that is one plain word, such as "adds", may be in any goal by chance.
fn is_in_goal(runs: &Runs, test: &TestName) -> bool {
    let is_plain_word = own_name(test).chars().all(|it| it.is_ascii_lowercase());
    !is_plain_word && mentions(&runs.setting.spec.goal, test)
}
