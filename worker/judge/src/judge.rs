//! A judge, from its run on the base to its verdict on each candidate.

use std::path::PathBuf;

use agentloop_output::Printout;
use agentloop_project::Project;
use agentloop_proto::{Error, EventKind, Result};
use agentloop_text as text;
use agentloop_workspace::{Setting, Workspace};

use crate::baseline::Baseline;
use crate::checks::{Checked, Occasion, Planned, run_checks, write_down};
use crate::confirmation::correct_the_base;
use crate::demand::Names;
use crate::doubt::{Appeal, Doubt};
use crate::failing_first::FailingFirst;
use crate::hidden::HiddenFiles;
use crate::judgement::Judgement;
use crate::recollection::{self, Recollection};
use crate::runs::Runs;
use crate::verdict::{Ruling, Verdict};
use crate::{hints, lists, luck, surroundings, unwinnable};

pub struct Judge<'a> {
    setting: Setting<'a>,
    hidden_files: &'a dyn HiddenFiles,
    baseline: Baseline,
    /// It is an earlier job's, and its failures have yet to be seen again.
    is_base_hearsay: bool,
    /// Those of them that were not.
    recovered: Names,
    failing_first: FailingFirst,
    /// About the latest verdict, with the fingerprint of its files.
    doubt: Option<(String, Doubt)>,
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
        let base = setting.materials.project();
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
        Ok(Self::knowing(setting, hidden_files, workspace, baseline))
    }

    /// Runs nothing, and goes by what an earlier job has seen.
    pub fn recalling(
        setting: Setting<'a>,
        hidden_files: &'a dyn HiddenFiles,
        workspace: &mut Workspace<'_>,
        recollection: Recollection,
    ) -> Result<Self> {
        for done in &recollection.run.checked {
            let name = format!("{} (base, from an earlier job)", done.result.name);
            write_down(setting, &name, done)?;
        }
        workspace.assume_base_output(&recollection.output);
        let baseline = Baseline::of(setting.spec, recollection.run);
        Ok(Self {
            is_base_hearsay: true,
            ..Self::knowing(setting, hidden_files, workspace, baseline)
        })
    }

    fn knowing(
        setting: Setting<'a>,
        hidden_files: &'a dyn HiddenFiles,
        workspace: &Workspace<'_>,
        baseline: Baseline,
    ) -> Self {
        let run = &baseline.run;
        let hints = hints::obstacles(setting.spec, run, workspace.sandbox());
        for hint in &hints {
            setting.log.log(EventKind::Note, hint.clone());
        }
        let may_fail_lines = run.checked.iter().filter_map(hints::may_fail_line);
        let mut base_verdict = run.verdict();
        base_verdict.names = lists::of(run, &[], &baseline, Names::new());
        let mut failing_first = FailingFirst::default();
        let plan = baseline.plan(setting.spec, &setting.materials.project());
        failing_first.learn_from(run, &plan, &baseline);
        Self {
            is_base_hearsay: false,
            recovered: Names::new(),
            failing_first,
            doubt: None,
            may_fail_lines: may_fail_lines.collect(),
            setting,
            hidden_files,
            baseline,
            base_verdict,
            hints,
        }
    }

    /// `None` if no other job should go by this one's run on the base.
    pub fn recollection(&self, workspace: &Workspace) -> Option<Recollection> {
        Recollection::of(&self.baseline.run, workspace)
    }

    /// The places from which the checks can import by way of this machine's own Pythons.
    pub fn outer_imports(&self) -> Vec<PathBuf> {
        recollection::outer_imports(&self.baseline.run)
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
        let mut verdict = self.rule_on(workspace, project).await?;
        let would_deliver = matches!(verdict.ruling, Ruling::Passed | Ruling::Suspect(_));
        if would_deliver && self.is_base_hearsay {
            let run = self.baseline.run.clone();
            let mut runs = self.runs(workspace, project);
            self.recovered = correct_the_base(&mut runs, &run).await?;
            self.is_base_hearsay = false;
            if !self.recovered.is_empty() {
                self.setting
                    .log
                    .log(EventKind::Note, self.about_recovered());
                verdict = self.rule_on(workspace, project).await?;
            }
        }
        // The model was shown failures that were not real, and may have worked on nothing else.
        let shows_nothing = verdict.names.fixed.is_empty() && verdict.names.proven.is_empty();
        if verdict.ruling == Ruling::Passed && shows_nothing && !self.recovered.is_empty() {
            verdict.ruling = Ruling::Suspect(project.hide_secrets(&self.about_recovered()));
        }
        Ok(verdict)
    }

    fn about_recovered(&self) -> String {
        let tests = text::list(&self.recovered, 5);
        format!("{tests}: failed on the base for an earlier job, but passes there now")
    }

    async fn rule_on(
        &mut self,
        workspace: &mut Workspace<'_>,
        project: &Project,
    ) -> Result<Verdict> {
        let hidden_files = self.hidden_files;
        let runs = self.runs(workspace, project);
        let (verdict, doubt) = Judgement::begin(runs).await?.conclude(hidden_files).await?;
        self.doubt = doubt.map(|doubt| (project.fingerprint(), doubt));
        Ok(verdict)
    }

    /// Whether files that have just failed deserve to be judged again. Otherwise they never are, or
    /// a wrong change could pass by luck.
    pub async fn reconsiders(
        &mut self,
        workspace: &mut Workspace<'_>,
        project: &Project,
        appeal: Appeal,
    ) -> Result<bool> {
        match self
            .doubt
            .take_if(|(files, _)| *files == project.fingerprint())
        {
            None => Ok(false),
            Some((_, Doubt::Partial { index })) => {
                self.failing_first.give_up(index);
                Ok(true)
            }
            Some((
                _,
                Doubt::Luck {
                    tests,
                    run,
                    may_be_the_goal,
                },
            )) => {
                if may_be_the_goal && appeal == Appeal::LastRound {
                    return Ok(false);
                }
                let mut runs = self.runs(workspace, project);
                for (index, tests) in tests {
                    let unknown = &tests - &runs.baseline.flaky(index);
                    let is_known = unknown.is_empty();
                    let planned = runs.plan_of(index, unknown);
                    if !is_known && !luck::are_flaky_on_base(&mut runs, &run, &planned).await? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
        }
    }

    /// Whether the run on the base is known to have had a failure that the files did not cause.
    pub fn base_was_unlucky(&self) -> bool {
        !self.baseline.unlucky().is_empty() || !self.recovered.is_empty()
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
            failing_first: &mut self.failing_first,
            candidate,
        }
    }
}
