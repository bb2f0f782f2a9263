//! The summary's lists of tests.

use agentloop_observe::Status;
use agentloop_proto::v1::TestNames;

use crate::baseline::Baseline;
use crate::checks::CheckRun;
use crate::comparison::Comparison;
use crate::demand::Names;

const MAX_NAMES: usize = 200;

/// `unsteady` passed in the run, and failed afterwards.
pub fn of(
    run: &CheckRun,
    comparisons: &[Comparison],
    baseline: &Baseline,
    unsteady: Names,
) -> TestNames {
    let shown = |names: Names| {
        let first = names.iter().take(MAX_NAMES);
        first.map(ToString::to_string).collect()
    };
    let all = |list: fn(&Comparison) -> &Names| -> Names {
        comparisons.iter().flat_map(list).cloned().collect()
    };
    let flaky: Names = baseline.flaky.values().flatten().cloned().collect();
    let failing = run
        .checked
        .iter()
        .flat_map(|done| done.tests_that(Status::Failed));
    TestNames {
        fixed: shown(&all(|it| &it.fixed) - &(&flaky | &unsteady)),
        added: shown(all(|it| &it.added)),
        proven: shown(all(|it| &it.proven)),
        failing: shown(failing.chain(unsteady).collect()),
        flaky: shown(flaky),
    }
}
