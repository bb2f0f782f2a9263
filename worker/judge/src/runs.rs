//! Running checks on a candidate, and on variants of it that show what its pass rests on.

use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_workspace::{Setting, Workspace};

use crate::baseline::Baseline;
use crate::checks::{CheckRun, Checked, Occasion, Part, Planned, run_checks, run_each};
use crate::demand::Names;
use crate::failing_first::FailingFirst;

/// It lasts for one judgement.
pub struct Runs<'a, 'w> {
    pub setting: Setting<'a>,
    pub workspace: &'a mut Workspace<'w>,
    pub baseline: &'a mut Baseline,
    pub failing_first: &'a mut FailingFirst,
    pub candidate: &'a Project,
}

impl<'a> Runs<'a, '_> {
    /// Every check, with what it must show.
    pub fn plan(&self) -> Vec<Planned<'a>> {
        self.baseline.plan(self.setting.spec, self.candidate)
    }

    /// One check, with only these of its tests.
    pub fn plan_of(&self, index: usize, tests: Names) -> Planned<'a> {
        Planned {
            only: Some(tests),
            ..self.plan().swap_remove(index)
        }
    }

    /// Runs checks on these files as in a new checkout, which has the candidate's packages.
    pub async fn clean(
        &mut self,
        files: &Project,
        plan: &[Planned<'_>],
        occasion: Occasion,
    ) -> Result<CheckRun> {
        self.workspace.reset(self.candidate).await?;
        let run = run_checks(self.setting, self.workspace, files, plan, occasion).await?;
        self.workspace.show(&self.candidate.edits)?;
        Ok(run)
    }

    /// Runs a check on the candidate again, with all that the latest run built and left.
    pub async fn again(&mut self, planned: &Planned<'_>) -> Result<CheckRun> {
        let plan = std::slice::from_ref(planned);
        let occasion = Occasion::Silent;
        run_checks(self.setting, self.workspace, self.candidate, plan, occasion).await
    }

    /// As [`Self::again`], for as long as `goes_on` says so of each result, and with only one look at
    /// the files. Says whether those stayed as they should be throughout.
    pub async fn in_a_row(
        &mut self,
        planned: &Planned<'_>,
        mut goes_on: impl FnMut(&Checked) -> bool,
    ) -> Result<bool> {
        let plan = std::slice::from_ref(planned);
        self.workspace.show(&self.candidate.edits)?;
        self.workspace.watch();
        loop {
            let running = run_each(
                self.setting,
                self.workspace,
                self.candidate,
                plan,
                Occasion::Silent,
            );
            if !goes_on(&running.await?[0]) {
                break;
            }
        }
        let disturbance = self.workspace.undo_checks()?;
        Ok(disturbance.altered.is_empty() && disturbance.touched.is_empty())
    }

    /// Adds to some checks the earlier ones that may build for them. `run` is of all checks.
    pub fn with_builds(&self, wanted: Vec<Planned<'a>>, run: &CheckRun) -> Vec<Planned<'a>> {
        let last = wanted.last().map_or(0, |planned| planned.index);
        let mut plan = wanted;
        if run.disturbance.created.is_empty() {
            return plan;
        }
        for mut earlier in self.plan().into_iter().take(last) {
            let seen = [
                &run.checked[earlier.index],
                self.baseline.check(earlier.index),
            ];
            let runs_tests = seen.iter().any(|done| done.report().is_some());
            let is_wanted = plan.iter().any(|planned| planned.index == earlier.index);
            if earlier.check.command().is_some() && !runs_tests && !is_wanted {
                earlier.part = Part::Prepares;
                plan.push(earlier);
            }
        }
        plan.sort_by_key(|planned| planned.index);
        plan
    }
}
