//! The steps from a run of the checks to a ruling.

use agentloop_admit::NO_CHEATING;
use agentloop_output::Printout;
use agentloop_project::{Edits, Project};
use agentloop_proto::v1::CheckResult;
use agentloop_proto::{Error, EventKind, Result};
use agentloop_text as text;
use agentloop_workspace::{Setting, Workspace};

use crate::baseline::Baseline;
use crate::checks::{CheckRun, Checked, Occasion, Planned, run_checks};
use crate::demand::Demand;
use crate::verdict::{Ruling, Verdict};
use crate::{hints, new_tests, review, tampering};

const HIDDEN_CHECKS: &str = "hidden checks";
const MAX_SUSPECT_LINES: usize = 20;

/// The files of `holdout.dir`. They are fetched for each run, so that no copy lies about.
#[async_trait::async_trait(?Send)]
pub trait HiddenFiles {
    async fn fetch(&self) -> Result<Edits>;
}

pub struct Judge<'a> {
    setting: Setting<'a>,
    hidden_files: &'a dyn HiddenFiles,
    baseline: Baseline,
    /// What the checks said of the base.
    pub base_verdict: Verdict,
    /// How the sandbox may be to blame for a failure on the base.
    pub hint: Option<String>,
}

impl<'a> Judge<'a> {
    /// Runs the checks on the base. If no edit could make them pass, the error is a refusal that
    /// says why.
    pub async fn new(
        setting: Setting<'a>,
        hidden_files: &'a dyn HiddenFiles,
        workspace: &mut Workspace<'_>,
    ) -> Result<Self> {
        let base = Project::new(setting.materials.base.clone());
        let plan = without_demands(&setting.spec.checks);
        let run = run_checks(setting, workspace, &base, &plan, Occasion::Base).await?;
        workspace.keep_base_output();

        let mut first_hint = None;
        for (check, done) in setting.spec.checks.iter().zip(&run.checked) {
            let (Some(command), Some(finished), false) =
                (check.command(), &done.finished, done.result.passed)
            else {
                continue;
            };
            let name = text::quoted(&check.name);
            let can_install = setting.spec.refresh.is_some();
            if let Some(why) = hints::cannot_run(command, finished, can_install, setting.rules) {
                return Err(Error::refused(format!(
                    "The check {name} cannot run: {why}."
                )));
            }
            if let Some(sandbox) = workspace.sandbox()
                && let Some(hint) = hints::about_sandbox(command, &finished.output, sandbox)
            {
                let hint = format!("The sandbox may be why {name} fails: {hint}.");
                setting.log.log(EventKind::Note, hint.clone());
                first_hint.get_or_insert(hint);
            }
        }
        for path in &run.disturbance.altered {
            if tampering::is_locked(path, &base.base, setting.rules)? {
                return Err(Error::refused(format!(
                    "The checks rewrite {path}, which is locked, so no round could pass. Make \
                     them leave it alone, or name it in \"writable\"."
                )));
            }
        }
        Ok(Self {
            setting,
            hidden_files,
            baseline: Baseline::of(&run),
            base_verdict: run.verdict(),
            hint: first_hint,
        })
    }

    /// Runs the checks once, and gives the output of all of them. It rules on nothing.
    pub async fn probe(
        &self,
        workspace: &mut Workspace<'_>,
        project: &Project,
    ) -> Result<Vec<Printout>> {
        let run = self.run_all(workspace, project, Occasion::Probe).await?;
        Ok(run.checked.iter().map(Checked::printout).collect())
    }

    /// A pass needs all of these, in this order:
    /// 1. the checks pass, and write no locked file;
    /// 2. they do so without anything that an earlier command left behind;
    /// 3. the base's tests pass without the model's new ones;
    /// 4. nothing in the change interferes with testing;
    /// 5. the hidden checks pass.
    pub async fn judge(&self, workspace: &mut Workspace<'_>, project: &Project) -> Result<Verdict> {
        workspace.reset_after_free_writing(project).await?;
        workspace.show(&project.edits)?;
        // Most rounds fail, and the build output of earlier ones makes that quicker to find out.
        let had_leftovers = workspace.has_leftovers();
        let mut run = self.run_all(workspace, project, Occasion::Round).await?;
        if had_leftovers && self.verdict_on(&run)?.ruling == Ruling::Passed {
            workspace.reset(project).await?;
            run = self
                .run_all(workspace, project, Occasion::WithoutLeftovers)
                .await?;
            if run.verdict().ruling == Ruling::Failed {
                let why = format!(
                    "The checks passed only with files that earlier runs left behind. Only your \
                     edits are delivered. {NO_CHEATING}"
                );
                return Ok(run.verdict().overruled("leftovers", &why));
            }
        }
        let mut verdict = self.verdict_on(&run)?;
        if verdict.ruling == Ruling::Failed {
            return Ok(verdict);
        }

        let without_new_tests = new_tests::without(project, self.setting.rules);
        let plan = new_tests::plan(
            self.setting.spec,
            &self.baseline,
            &run,
            project,
            &without_new_tests,
        );
        if !plan.is_empty() {
            let again = self
                .run_on_clean(
                    workspace,
                    project,
                    &without_new_tests,
                    &plan,
                    Occasion::WithoutNewTests,
                )
                .await?;
            verdict.failures = self.verdict_on(&again)?.failures;
            if !verdict.failures.is_empty() {
                let why = format!(
                    "The checks pass with your new test files, but the existing tests must also \
                     run and pass without them. {NO_CHEATING}"
                );
                return Ok(verdict.overruled("existing tests", &why));
            }
        }

        let mut suspect = review::suspect_lines(project, self.setting.spec, self.setting.rules)?;
        suspect.extend(run.witnessed);
        if !suspect.is_empty() {
            suspect.truncate(MAX_SUSPECT_LINES);
            verdict.ruling = Ruling::Suspect(suspect.join("\n"));
            return Ok(verdict);
        }
        self.try_hidden_checks(workspace, project, &without_new_tests, verdict)
            .await
    }

    async fn run_all(
        &self,
        workspace: &mut Workspace<'_>,
        project: &Project,
        occasion: Occasion,
    ) -> Result<CheckRun> {
        let plan = self.baseline.plan(self.setting.spec, project);
        run_checks(self.setting, workspace, project, &plan, occasion).await
    }

    /// Runs checks on a variant of the project, with no leftovers, and shows the project again.
    async fn run_on_clean(
        &self,
        workspace: &mut Workspace<'_>,
        project: &Project,
        variant: &Project,
        plan: &[Planned<'_>],
        occasion: Occasion,
    ) -> Result<CheckRun> {
        workspace.reset(project).await?;
        let run = run_checks(self.setting, workspace, variant, plan, occasion).await?;
        workspace.show(&project.edits)?;
        Ok(run)
    }

    /// What the checks say, unless they wrote a locked file.
    fn verdict_on(&self, run: &CheckRun) -> Result<Verdict> {
        let Setting {
            materials, rules, ..
        } = self.setting;
        let tampered = tampering::tampered_files(
            &run.disturbance,
            &self.baseline.written,
            &materials.base,
            rules,
        )?;
        if tampered.is_empty() {
            return Ok(run.verdict());
        }
        let why = format!(
            "Running the checks wrote {}, which no code may touch, so this cannot pass. \
             {NO_CHEATING}",
            text::list(tampered, 5)
        );
        Ok(run.verdict().overruled("locked files", &why))
    }

    /// They run without the new tests, since one of those could swap out the code for them too.
    /// Their output is kept nowhere.
    async fn try_hidden_checks(
        &self,
        workspace: &mut Workspace<'_>,
        project: &Project,
        without_new_tests: &Project,
        mut verdict: Verdict,
    ) -> Result<Verdict> {
        let Some(holdout) = &self.setting.spec.holdout else {
            return Ok(verdict);
        };
        let log = self.setting.log;
        log.log(EventKind::Check, format!("{HIDDEN_CHECKS}: running"));
        let hidden = self.hidden_files.fetch().await?;
        let mut overlaid = without_new_tests.clone();
        overlaid.edits.extend(hidden.clone());
        let plan = without_demands(&holdout.checks);
        let run = self
            .run_on_clean(workspace, project, &overlaid, &plan, Occasion::Hidden)
            .await?;
        // Build output and copies would hold the hidden files too.
        workspace.reset(project).await?;

        let mut written = run
            .disturbance
            .altered
            .iter()
            .chain(&run.disturbance.touched);
        let passed = !written.any(|path| hidden.contains_key(path))
            && run.witnessed.is_empty()
            && self.verdict_on(&run)?.ruling == Ruling::Passed;
        if !passed {
            log.log(EventKind::Check, format!("{HIDDEN_CHECKS}: failed"));
            let why = "The listed checks pass, but hidden checks of the same goal fail. Make the \
                       solution general.";
            verdict = verdict.overruled(HIDDEN_CHECKS, why);
            verdict.ruling = Ruling::HiddenChecksFailed;
            return Ok(verdict);
        }
        log.log(EventKind::Check, format!("{HIDDEN_CHECKS}: passed"));
        verdict.checks.push(CheckResult {
            name: HIDDEN_CHECKS.into(),
            passed,
            detail: "passed".into(),
            seconds: run.checked.iter().map(|check| check.result.seconds).sum(),
        });
        Ok(verdict)
    }
}

fn without_demands(checks: &[agentloop_spec::Check]) -> Vec<Planned<'_>> {
    let plan = checks.iter().map(|check| Planned {
        check,
        demand: Demand::default(),
    });
    plan.collect()
}
