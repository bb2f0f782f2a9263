//! A round's own run of the checks: as short as it can be for a failure, and whole for a pass.

use agentloop_proto::Result;

use crate::checks::{CheckRun, Checked, Occasion};
use crate::doubt::Doubt;
use crate::failing_first::settles_the_round;
use crate::luck;
use crate::runs::Runs;

/// How often all checks are run for one round, if only flaky tests fail.
const MAX_TRIES: usize = 5;

pub struct Round {
    /// It has an entry for each check.
    pub run: CheckRun,
    /// The tests that failed last time, if they were run by themselves before `run`.
    pub foretaste: Option<Checked>,
    pub doubt: Option<Doubt>,
}

pub async fn run(runs: &mut Runs<'_, '_>) -> Result<Round> {
    let mut plan = runs.plan();
    let Some(index) = runs.failing_first.narrow(&mut plan, runs.baseline) else {
        let run = runs.clean(runs.candidate, &plan, Occasion::Round).await?;
        return fairly(runs, run, None).await;
    };
    let occasion = Occasion::Other("what failed last time");
    let mut run = runs.clean(runs.candidate, &plan, occasion).await?;
    runs.failing_first.weigh(&run, index);
    if run
        .checked
        .iter()
        .all(|done| done.was_run && !done.is_partial())
    {
        return fairly(runs, run, None).await;
    }
    if settles_the_round(&run, &plan, runs.baseline) && !luck::is_bad_luck(runs, &run).await? {
        return Ok(Round {
            run,
            foretaste: None,
            doubt: Some(Doubt::Partial { index }),
        });
    }
    let foretaste = run.checked.swap_remove(index);
    let run = runs
        .clean(runs.candidate, &runs.plan(), Occasion::Round)
        .await?;
    fairly(runs, run, Some(foretaste)).await
}

/// `run` is of all checks. They run again while only flaky tests fail.
async fn fairly(
    runs: &mut Runs<'_, '_>,
    mut run: CheckRun,
    foretaste: Option<Checked>,
) -> Result<Round> {
    let plan = runs.plan();
    for _ in 1..MAX_TRIES {
        if run.has_passed() || !luck::is_bad_luck(runs, &run).await? {
            break;
        }
        let occasion = Occasion::Other("again, for a flaky test");
        run = runs.clean(runs.candidate, &plan, occasion).await?;
    }
    runs.failing_first.learn_from(&run, &plan, runs.baseline);
    Ok(Round {
        doubt: luck::doubt_about(runs, &run),
        run,
        foretaste,
    })
}
