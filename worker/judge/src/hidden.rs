//! The checks that the model never sees. Their output is kept nowhere.

use agentloop_project::{Edits, Project};
use agentloop_proto::v1::CheckResult;
use agentloop_proto::{EventKind, Result};
use agentloop_spec::Holdout;

use crate::checks::{Occasion, Planned};
use crate::runs::Runs;
use crate::tampering;

pub const HIDDEN_CHECKS: &str = "hidden checks";

/// The files of `holdout.dir`. They are fetched for each run, so that no copy lies about.
#[async_trait::async_trait(?Send)]
pub trait HiddenFiles {
    async fn fetch(&self) -> Result<Edits>;
}

/// They run without the new tests, since one of those could swap out the code for them too.
pub async fn run(
    runs: &mut Runs<'_, '_>,
    holdout: &Holdout,
    hidden_files: &dyn HiddenFiles,
    without_new_tests: &Project,
) -> Result<CheckResult> {
    let log = runs.setting.log;
    log.log(EventKind::Check, format!("{HIDDEN_CHECKS}: running"));
    let hidden = hidden_files.fetch().await?;
    let mut overlaid = without_new_tests.clone();
    overlaid.edits.extend(hidden.clone());
    let paths = Vec::from_iter(hidden.keys().cloned());
    let mut plan = Planned::all(&holdout.checks);
    for planned in &mut plan {
        planned.hidden = &paths;
    }
    let run = runs.clean(&overlaid, &plan, Occasion::Silent).await?;
    // Build output and copies would hold the hidden files too.
    runs.workspace.reset(runs.candidate).await?;

    let disturbance = &run.disturbance;
    let usual = &runs.baseline.run.disturbance;
    let mut written = disturbance.altered.keys().chain(&disturbance.touched);
    let tampered =
        tampering::tampered_files(disturbance, usual, &overlaid.base, runs.setting.rules)?;
    let passed = run.has_passed()
        && !written.any(|path| hidden.contains_key(path))
        && tampered.is_empty()
        && run.witnessed().next().is_none();
    let detail = if passed { "passed" } else { "failed" };
    log.log(EventKind::Check, format!("{HIDDEN_CHECKS}: {detail}"));
    Ok(CheckResult {
        name: HIDDEN_CHECKS.into(),
        passed,
        detail: detail.into(),
        seconds: run.checked.iter().map(|check| check.result.seconds).sum(),
    })
}
