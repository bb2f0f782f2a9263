//! A judge, from its run on the base to its verdict on each candidate.

use agentloop_output::Printout;
use agentloop_project::Project;
use agentloop_proto::{Error, EventKind, Result};
use agentloop_workspace::{Setting, Workspace};

use crate::baseline::Baseline;
use crate::checks::{Checked, Occasion, Planned, run_checks};
use crate::demand::Names;
use crate::hidden::HiddenFiles;
use crate::judgement::Judgement;
use crate::runs::Runs;
use crate::verdict::Verdict;
use crate::{hints, lists, surroundings, unwinnable};

pub struct Judge<'a> {
    setting: Setting<'a>,
    hidden_files: &'a dyn HiddenFiles,
    baseline: Baseline,
    /// What the checks said of the base.
    pub base_verdict: Verdict,
    /// For a person: what may stand in the way of any pass.
    pub hints: Vec<String>,
    /// For a person: how to excuse the failures of the base.
    pub may_fail_lines: Vec<String>,
}

impl<'a> Judge<'a> {
    /// Runs the checks on the base. If no edit could make them pass, the error is a refusal that
    /// says why.
    pub async fn new(
        setting: Setting<'a>,
        hidden_files: &'a dyn HiddenFiles,
        workspace: &mut Workspace<'_>,
    ) -> Result<Self> {
        surroundings::try_services(setting, workspace).await?;
        let base = Project::new(setting.materials.base.clone());
        let plan = Planned::all(&setting.spec.checks);
        let run = run_checks(setting, workspace, &base, &plan, Occasion::Other("base")).await?;
        workspace.keep_base_output()?;
        let baseline = Baseline::of(setting.spec, run);
        let run = &baseline.run;
        if let Some(why) = unwinnable::reason(setting, workspace, run).await? {
            return Err(Error::refused(why));
        }
        if !run.has_passed() {
            // Looking into a failure may have run commands.
            workspace.undo_checks()?;
        }
        if let Some(why) = surroundings::sandboxes_doing(setting, workspace, run).await? {
            return Err(Error::refused(why));
        }

        let hints = hints::obstacles(setting.spec, run, workspace.sandbox());
        for hint in &hints {
            setting.log.log(EventKind::Note, hint.clone());
        }
        let may_fail_lines = run.checked.iter().filter_map(hints::may_fail_line);
        let mut base_verdict = run.verdict();
        base_verdict.names = lists::of(run, &[], &baseline, Names::new());
        Ok(Self {
            may_fail_lines: may_fail_lines.collect(),
            setting,
            hidden_files,
            baseline,
            base_verdict,
            hints,
        })
    }

    /// Runs the checks once, and gives the output of all of them. It rules on nothing.
    pub async fn probe(
        &mut self,
        workspace: &mut Workspace<'_>,
        project: &Project,
    ) -> Result<Vec<Printout>> {
        let mut runs = self.runs(workspace, project);
        let run = runs
            .clean(project, &runs.plan(), Occasion::Other("probe"))
            .await?;
        Ok(run.checked.iter().map(Checked::printout).collect())
    }

    pub async fn judge(
        &mut self,
        workspace: &mut Workspace<'_>,
        project: &Project,
    ) -> Result<Verdict> {
        let hidden_files = self.hidden_files;
        let runs = self.runs(workspace, project);
        Judgement::begin(runs).await?.conclude(hidden_files).await
    }

    fn runs<'b, 'w>(
        &'b mut self,
        workspace: &'b mut Workspace<'w>,
        candidate: &'b Project,
    ) -> Runs<'b, 'w> {
        Runs {
            setting: self.setting,
            workspace,
            baseline: &mut self.baseline,
            candidate,
        }
    }
}
