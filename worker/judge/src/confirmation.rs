//! Making sure of failures on the base that another job has seen. They may have had a cause outside
//! the files, and a pass must neither excuse them nor take credit for them once that is gone.

use agentloop_observe::Status;
use agentloop_proto::Result;

use crate::checks::{CheckRun, Checked, Occasion, Planned};
use crate::demand::Names;
use crate::runs::Runs;

/// Returns the tests that pass on the base now, and corrects the baseline. `run` is of all checks.
pub async fn correct_the_base(runs: &mut Runs<'_, '_>, run: &CheckRun) -> Result<Names> {
    let mut all_recovered = Names::new();
    for index in 0..run.checked.len() {
        let failed = runs.baseline.check(index).tests_that(Status::Failed);
        if failed.is_empty() {
            continue;
        }
        let mut planned = runs.plan_of(index, failed.clone());
        let mut now = on_the_base(runs, planned.clone(), run).await?;
        // A test may fail only beside the others.
        if now.is_partial() && !failed.is_subset(&now.tests_that(Status::Failed)) {
            planned.only = None;
            now = on_the_base(runs, planned, run).await?;
        }
        let recovered = &failed & &now.tests_that(Status::Passed);
        runs.baseline.count_as_passed(index, &recovered);
        all_recovered.extend(recovered);
    }
    Ok(all_recovered)
}

async fn on_the_base<'a>(
    runs: &mut Runs<'a, '_>,
    planned: Planned<'a>,
    run: &CheckRun,
) -> Result<Checked> {
    let plan = runs.with_builds(vec![planned], run);
    let base = runs.candidate.unedited();
    let mut again = runs.clean(&base, &plan, Occasion::Silent).await?;
    Ok(again.checked.swap_remove(0))
}
