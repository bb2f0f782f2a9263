//! Hidden checks. Their files are fetched for each run and removed after it, and their output is kept nowhere.

use agentloop_proto::Result;
use agentloop_proto::v1::CheckResult;

use super::Bench;
use super::checks::Demand;
use crate::engine::{Ruling, Verdict};
use agentloop_project::Project;

const NAME: &str = "hidden checks";

impl Bench<'_> {
    /// They run on `without_new_tests`, since a new test could swap out the code for them too.
    pub(super) async fn try_hidden_checks(
        &mut self,
        project: &Project,
        without_new_tests: &Project,
        mut verdict: Verdict,
    ) -> Result<Verdict> {
        let Some(holdout) = &self.job.spec.holdout else {
            return Ok(verdict);
        };
        self.job.log.log("CHECK", format!("{NAME}: running"));
        self.clean(project).await?;
        let mut overlaid = without_new_tests.clone();
        overlaid.edits.extend(self.job.files.fetch_hidden().await?);
        let checks: Vec<_> = holdout
            .checks
            .iter()
            .map(|check| (check, Demand::default()))
            .collect();
        let run = self.run(&checks, &overlaid, None).await?;
        // Build output and copies would hold the hidden files too.
        self.clean(project).await?;
        self.workspace.show(&project.edits)?;
        let is_hidden = |path| overlaid.edits.get(path) != without_new_tests.edits.get(path);
        let is_untouched = !run
            .disturbance
            .altered
            .iter()
            .chain(&run.disturbance.touched)
            .any(is_hidden);
        let passed = is_untouched
            && run.witnessed.is_empty()
            && self.verdict_on(&run)?.ruling == Ruling::Passed;
        self.job.log.log(
            "CHECK",
            format!("{NAME}: {}", if passed { "passed" } else { "failed" }),
        );
        if !passed {
            let why = "The listed checks pass, but hidden checks of the same goal fail. Make the solution general.";
            return Ok(Verdict {
                ruling: Ruling::HiddenChecksFailed,
                ..verdict.overruled(NAME, why)
            });
        }
        let seconds = run.checked.iter().map(|check| check.result.seconds).sum();
        verdict.checks.push(CheckResult {
            name: NAME.into(),
            passed,
            detail: "passed".into(),
            seconds,
        });
        Ok(verdict)
    }
}
