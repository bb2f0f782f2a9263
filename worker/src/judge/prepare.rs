//! Making the workspace ready: setup, the run on the base, `refresh`, and getting back to a clean state.

use std::time::Duration;

use agentloop_disk as disk;
use agentloop_proto::v1::Outcome;
use agentloop_proto::{Error, Result};
use agentloop_rules::{PathRules, check_file_count};
use agentloop_spec::{Amount, Argv, Globs};
use agentloop_text as text;

use super::checks::Demand;
use super::commands::{Commands, Invocation, Trust};
use super::mask::Mask;
use super::witness::Witness;
use super::{Bench, Setting, hints};
use crate::engine::{Halt, Verdict};
use crate::process::{Environment, Finished};
use crate::prompt::output;
use crate::workspace::{GitView, Scan, Workspace};
use agentloop_project::{Edits, Project};

const STEP_TIMEOUT: Duration = Duration::from_secs(900);

/// A heading and output, for a person or the model.
type Failure = (String, String);

impl<'a> Bench<'a> {
    /// Makes the workspace, runs setup, and runs the checks on the base.
    #[tracing::instrument(skip_all)]
    pub async fn prepare(job: Setting<'a>) -> Result<(Self, Verdict), Halt> {
        let Setting {
            files,
            folder,
            host,
            ..
        } = job;
        disk::remove(&folder.scratch())?;
        disk::create_folder(&folder.scratch())?;
        let workspace = Self::new_workspace(job)?;
        let exposed = files.exposed.values().map(|content| {
            content
                .clone()
                .and_then(|content| content.text())
                .unwrap_or_default()
        });
        let mask = Mask::new(exposed.chain(host.secrets.clone()), workspace.top());
        let readable: Vec<_> = files
            .git
            .iter()
            .flat_map(|git| [git.git_dir.clone(), git.objects.clone()])
            .collect();
        let commands = Commands::new(host, folder, &files.private_folders, &readable, mask)?;
        let witness = Witness::new(commands.scratch("hooks"), commands.scratch("witness"));
        let (demands, written_on_base, cache_after_base, refreshed_for, hint) = Default::default();
        let mut bench = Self {
            job,
            host,
            workspace,
            commands,
            witness,
            demands,
            written_on_base,
            cache_after_base,
            refreshed_for,
            hint,
        };
        if let Some((heading, output)) = bench.run_setup().await? {
            return Err(Halt::End(
                Outcome::SetupFailed,
                format!("{heading}\n{}", output::condense(&output, 1500))
                    .trim_end()
                    .into(),
            ));
        }
        let verdict = bench.run_on_base().await?;
        Ok((bench, verdict))
    }

    fn new_workspace(job: Setting) -> Result<Workspace> {
        let (files, top) = (job.files, job.folder.workspace());
        let mut fixed = files.exposed.clone();
        fixed.extend(files.git.iter().flat_map(|_| GitView::pointer()));
        let (git, tree, base, spares) = (
            files.git.as_ref(),
            files.base.tree.id(),
            files.base.clone(),
            files.spares.as_ref(),
        );
        let (workspace, git) = rayon::join(
            || Workspace::create(top, base, fixed, spares),
            || git.map(|git| git.create(tree)).transpose(),
        );
        git.and(workspace)
    }

    async fn run_setup(&mut self) -> Result<Option<Failure>> {
        for step in self.job.spec.setup() {
            if let Some(failure) = self
                .run_step(&step.argv, step.timeout, Trust::Setup)
                .await?
            {
                return Ok(Some(failure));
            }
        }
        if !self.job.spec.setup().is_empty() {
            self.workspace.adopt_setup()?;
        }
        self.refreshed_for = self.dependency_files(&Project::new(self.job.files.base.clone()));
        Ok(None)
    }

    async fn run_step(
        &mut self,
        argv: &Argv,
        timeout: Option<Amount>,
        trust: Trust,
    ) -> Result<Option<Failure>> {
        let kind = if trust == Trust::Setup {
            "Setup"
        } else {
            "Refresh"
        };
        self.job
            .log
            .log("SETUP", format!("{}: {argv}", kind.to_lowercase()));
        let timeout = timeout.map_or(STEP_TIMEOUT, Amount::as_seconds);
        let Finished { code, output } = self
            .commands
            .run(Invocation {
                argv,
                trust,
                folder: "",
                env: Environment::new(),
                timeout,
            })
            .await?;
        self.commands
            .notice_installed(|path| self.job.files.base.manifest.get(path).is_some());
        let ending = code.map_or(
            format!("timed out after {} s", timeout.as_secs_f64()),
            |code| format!("ended with exit code {code}"),
        );
        let heading = format!(
            "{kind} `{}` {ending}:",
            text::shorten(&argv.to_string(), 300)
        );
        self.job.records.output(&heading, &output)?;
        Ok((code != Some(0)).then_some((heading, output)))
    }

    async fn run_on_base(&mut self) -> Result<Verdict, Halt> {
        let run = self
            .run_all(&Project::new(self.job.files.base.clone()), " (base)")
            .await?;
        self.workspace.keep_leftovers();
        self.cache_after_base = Scan::of(&self.commands.build_cache());
        let disturbance = &run.disturbance;
        self.written_on_base = [
            &disturbance.altered,
            &disturbance.touched,
            &disturbance.created,
        ]
        .into_iter()
        .flatten()
        .cloned()
        .collect();
        for (check, done) in self.job.spec.checks.iter().zip(&run.checked) {
            let tests = done.report.as_ref().map(|report| report.tests_run());
            let base_totals = done
                .report
                .as_ref()
                .filter(|report| report.counts.failed > 0)
                .map(|report| (report.announced, report.counts.skipped));
            self.demands.push(Demand {
                report: tests.is_some(),
                tests: tests.unwrap_or(0),
                report_only: false,
                base_totals,
            });
            let Some(command) = check.command().filter(|_| !done.result.passed) else {
                continue;
            };
            if let Some(why) = hints::cannot_run(
                command,
                &done.finished,
                self.job.spec.refresh.is_some(),
                self.job.rules,
            ) {
                return Err(Halt::End(
                    Outcome::SetupFailed,
                    format!("The check {} cannot run: {why}.", text::quoted(&check.name)),
                ));
            }
            if let Some(hint) = self
                .commands
                .plan()
                .and_then(|plan| hints::about_sandbox(command, &done.finished.output, plan))
            {
                let hint = format!(
                    "The sandbox may be why {} fails: {hint}.",
                    text::quoted(&check.name)
                );
                self.job.log.log("NOTE", hint.clone());
                self.hint.get_or_insert(hint);
            }
        }
        for path in disturbance
            .altered
            .iter()
            .filter(|path| self.job.files.base.has(path))
        {
            if self.job.rules.is_protected(path) || self.job.rules.guard(path, true)?.is_some() {
                let why = format!(
                    "The checks rewrite {path}, which is locked, so no round could pass. Make them leave it alone, or name it in \"writable\"."
                );
                return Err(Halt::End(Outcome::SetupFailed, why));
            }
        }
        Ok(run.verdict())
    }

    /// A fingerprint of the edits that call for `refresh`.
    fn dependency_files(&self, project: &Project) -> String {
        let Some(refresh) = &self.job.spec.refresh else {
            return String::new();
        };
        let (when, deliver) = (
            Globs::allowing(Some(&refresh.when)),
            Globs::allowing(Some(&refresh.deliver)),
        );
        let mut relevant = project.clone();
        relevant
            .edits
            .retain(|path, _| when.matches(path) || deliver.matches(path));
        relevant.fingerprint()
    }

    /// Runs `refresh` if the edits call for it. What it delivers joins the project, and is returned.
    pub(super) async fn install(
        &mut self,
        project: &mut Project,
    ) -> Result<Result<Edits, Failure>> {
        if self.dependency_files(project) == self.refreshed_for {
            return Ok(Ok(Edits::new()));
        }
        // What refresh leaves is trusted like setup's work, so it must not find anything that a check planted.
        self.clear().await?;
        self.refresh(project).await
    }

    async fn refresh(&mut self, project: &mut Project) -> Result<Result<Edits, Failure>> {
        let Setting { spec, files, .. } = self.job;
        let Some(refresh) = spec
            .refresh
            .as_ref()
            .filter(|_| self.dependency_files(project) != self.refreshed_for)
        else {
            return Ok(Ok(Edits::new()));
        };
        self.workspace.show(&project.edits)?;
        self.commands.use_own_packages(&refresh.argv);
        let failure = self
            .run_step(&refresh.argv, refresh.timeout, Trust::Refresh)
            .await?;
        let (deliver, rules) = (
            Globs::allowing(Some(&refresh.deliver)),
            PathRules::for_results(
                spec,
                files.base.tree.clone(),
                &files.read_only,
                cfg!(windows),
            )?,
        );
        let is_deliverable = |path: &_| {
            failure.is_none()
                && deliver.matches(path)
                && rules
                    .check_path(path)
                    .is_ok_and(|forbidden| forbidden.is_none())
        };
        let delivered = self.workspace.adopt_refresh(is_deliverable)?;
        let mut problem = None;
        for (path, content) in &delivered {
            project.set(path.clone(), content.clone());
            let forbidden =
                rules.check_change(path, content.as_ref().map(|content| &*content.bytes))?;
            problem = problem.or(forbidden.map(|why| format!("{path} cannot be changed: {why}")));
        }
        let problem = problem
            .or(check_file_count(spec, project.edits.len()))
            .map(|why| {
                (
                    format!("With what the install wrote, {why}."),
                    String::new(),
                )
            });
        let failure = failure.or(problem);
        self.refreshed_for = if failure.is_none() {
            self.dependency_files(project)
        } else {
            "a failed refresh".into()
        };
        Ok(failure.map_or(Ok(delivered), Err))
    }

    pub(super) fn has_leftovers(&self) -> bool {
        self.workspace.has_leftovers()
            || !Scan::of(&self.commands.build_cache())
                .changes_since(&self.cache_after_base)
                .is_empty()
    }

    /// Gets back to the state after the base's checks, with the packages that these edits need.
    pub(super) async fn clean(&mut self, project: &Project) -> Result<()> {
        self.clear().await?;
        self.refresh(&mut project.clone())
            .await?
            .map(drop)
            .map_err(could_not_repeat)
    }

    async fn clear(&mut self) -> Result<()> {
        let cache = self.commands.build_cache();
        let now = Scan::of(&cache);
        let changed = now.changes_since(&self.cache_after_base);
        changed
            .iter()
            .filter(|key| now.0.contains_key(*key))
            .try_for_each(|key| disk::remove(&cache.join(key)))?;
        self.cache_after_base = Scan::of(&cache);
        if self.workspace.clear_leftovers()? {
            return Ok(());
        }
        self.job.log.log(
            "NOTE",
            "the checks changed files that setup made, so it runs again".into(),
        );
        self.workspace = Self::new_workspace(self.job)?;
        self.commands.notice_installed(|_| false);
        self.run_setup()
            .await?
            .map_or(Ok(()), |failure| Err(could_not_repeat(failure)))?;
        self.run_all(&Project::new(self.job.files.base.clone()), " (base)")
            .await?;
        self.workspace.keep_leftovers();
        Ok(())
    }
}

fn could_not_repeat((heading, output): Failure) -> Error {
    Error::failed(format!(
        "{heading} {}, though it worked earlier in this job",
        output::gist(&output)
    ))
}
