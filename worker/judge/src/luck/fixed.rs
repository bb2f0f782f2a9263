//! Passes that were only luck.

use agentloop_observe::Status;
use agentloop_output::Printout;
use agentloop_proto::{EventKind, Result};
use agentloop_text as text;

use super::flaky::{are_flaky_on_base, is_in_goal, may_be_flaky};
use super::repeats::{OF_FIXED_TESTS, OF_OTHER_CHECKS, OF_TESTS_IN_THE_GOAL, Repeats};
use crate::checks::{CheckRun, Checked, Occasion, Part, Planned};
use crate::comparison::Comparison;
use crate::demand::Names;
use crate::runs::Runs;

/// A slower check that names no tests is not run again.
const QUICK_SECONDS: f64 = 10.0;

/// A pass that did not hold.
pub struct Unsteady {
    /// The place of the check.
    pub index: usize,
    /// The tests, or else the check.
    pub what: String,
    pub tests: Names,
    pub printout: Printout,
}

/// Runs again what the change is about. `run` has just passed, and `comparisons` are its checks'.
/// `foretaste` was a run of some tests on the same files.
pub async fn find_unsteady(
    runs: &mut Runs<'_, '_>,
    run: &CheckRun,
    foretaste: Option<&Checked>,
    comparisons: &mut [Comparison],
) -> Result<Option<Unsteady>> {
    for mut planned in runs.plan() {
        let index = planned.index;
        while let Some(mut repeats) = choose(runs, run, &comparisons[index], &mut planned) {
            if let Some(done) = foretaste.filter(|done| done.index == index)
                && planned.only.is_some()
                && failure_in(done, &planned).is_none()
            {
                repeats = repeats.after_one_of(done.result.seconds);
            }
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
    let (count, failure) = match in_a_row(runs, planned, repeats).await? {
        Some(outcome) => outcome,
        None => one_by_one(runs, planned, repeats).await?,
    };
    if let Some(unsteady) = failure {
        let once_more = runs.again(planned).await?;
        if failure_in(&once_more.checked[0], planned).is_none() {
            return Ok(Some(unsteady));
        }
        // Some tests cannot run alone, or on what an earlier run has left.
        return repeat_from_clean(runs, planned, repeats).await;
    }
    // With none, the run before the whole suite was all the repeat that there was time for.
    if count > 0 {
        let times = text::count(count, "more time");
        let message = format!("{} (what was fixed): passed {times}", planned.check.name);
        runs.setting.log.log(EventKind::Note, message);
    }
    Ok(None)
}

/// How many repeats passed, and the failure that ended them.
type Repeated = (u32, Option<Unsteady>);

/// `None` if all passed, but on files that an earlier one may have changed.
async fn in_a_row(
    runs: &mut Runs<'_, '_>,
    planned: &Planned<'_>,
    repeats: Repeats,
) -> Result<Option<Repeated>> {
    let mut left = repeats.start();
    let (mut count, mut failure) = (0, None);
    if left.next().is_none() {
        return Ok(Some((count, failure)));
    }
    let goes_on = |done: &Checked| {
        failure = failure_in(done, planned);
        count += u32::from(failure.is_none());
        failure.is_none() && left.next().is_some()
    };
    let were_left_alone = runs.in_a_row(planned, goes_on).await?;
    Ok((were_left_alone || failure.is_some()).then_some((count, failure)))
}

async fn one_by_one(
    runs: &mut Runs<'_, '_>,
    planned: &Planned<'_>,
    repeats: Repeats,
) -> Result<Repeated> {
    let mut count = 0;
    for _ in repeats.start() {
        let run = runs.again(planned).await?;
        if let Some(unsteady) = failure_in(&run.checked[0], planned) {
            return Ok((count, Some(unsteady)));
        }
        count += 1;
    }
    Ok((count, None))
}

async fn repeat_from_clean(
    runs: &mut Runs<'_, '_>,
    planned: &Planned<'_>,
    repeats: Repeats,
) -> Result<Option<Unsteady>> {
    let mut plan = runs.plan();
    plan.truncate(planned.index + 1);
    for earlier in &mut plan[..planned.index] {
        earlier.part = Part::Prepares;
    }
    for _ in repeats.and_once_more().start() {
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
        index: done.index,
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
    let other_test = comparisons[index]
        .fixed
        .iter()
        .any(|it| !tests.contains(it));
    let mut others = run.checked.iter().filter(|done| done.index != index);
    let other_check = others.any(|done| runs.baseline.check(done.index).has_failed());
    may_be_flaky(runs, index, tests)
        && tests.is_subset(&base.tests_that(Status::Failed))
        && (other_test || other_check)
}
