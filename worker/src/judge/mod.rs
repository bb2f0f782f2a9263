//! Deciding whether some edits pass. Checks that pass are only the first step; `judge` lists the rest.

mod checks;
mod commands;
mod hints;
mod holdout;
mod inline_tests;
mod mask;
mod new_tests;
mod prepare;
mod python_tests;
mod reports;
mod review;
mod witness;

use std::collections::BTreeSet;

use agentloop_proto::Result;
use agentloop_proto::v1::CheckResult;
use agentloop_root::JobFolder;
use agentloop_rules::{PathRules, generated_folders, is_test};
use agentloop_spec::{Check, RelPath, Spec};
use agentloop_text as text;
use checks::{Checked, Demand};
use commands::Commands;
use witness::Witness;

use crate::edits::NO_CHEATING;
use crate::engine::{Judge, Log, Ruling, Verdict};
use crate::files::JobFiles;
use crate::host::Host;
use crate::records::Records;
use crate::workspace::{Disturbance, Scan, Workspace};
use agentloop_project::{Content, Project};

/// What a job's checks need to know, none of which changes.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub spec: &'a Spec,
    pub rules: &'a PathRules,
    pub files: &'a JobFiles,
    pub folder: &'a JobFolder,
    pub host: &'a Host,
    pub records: &'a Records,
    pub log: &'a dyn Log,
}

pub struct Bench<'a> {
    job: Setting<'a>,
    host: &'a Host,
    pub workspace: Workspace,
    commands: Commands<'a>,
    witness: Witness,
    /// For each check, from its run on the base.
    demands: Vec<Demand>,
    /// Files that the checks write even on the base, so that doing so is no sign of cheating.
    written_on_base: BTreeSet<RelPath>,
    cache_after_base: Scan,
    /// The state of the `refresh.when` files that the installed packages are for.
    refreshed_for: String,
    /// How the sandbox may be to blame for a failure on the base.
    pub hint: Option<String>,
}

/// One run of some checks.
struct Run {
    checked: Vec<Checked>,
    disturbance: Disturbance,
    /// Lines for a person to judge, from the witness.
    witnessed: Vec<String>,
}

impl Run {
    fn verdict(&self) -> Verdict {
        let failures: Vec<_> = self
            .checked
            .iter()
            .filter(|check| !check.result.passed)
            .map(Checked::shown)
            .collect();
        Verdict {
            ruling: if failures.is_empty() {
                Ruling::Passed
            } else {
                Ruling::Failed
            },
            checks: self
                .checked
                .iter()
                .map(|check| check.result.clone())
                .collect(),
            tests: self
                .checked
                .iter()
                .filter_map(|check| Some(check.report.as_ref()?.counts))
                .reduce(|sum, counts| sum + counts),
            failures,
            ..Verdict::default()
        }
    }
}

impl Verdict {
    /// Fails it for a reason that is not one check's.
    fn overruled(mut self, name: &str, why: &str) -> Self {
        self.checks.push(CheckResult {
            name: name.into(),
            passed: false,
            detail: text::shorten(why, 500).into(),
            seconds: 0.0,
        });
        self.failures.insert(0, (why.into(), String::new()));
        Self {
            ruling: Ruling::Failed,
            ..self
        }
    }
}

impl Judge for Bench<'_> {
    async fn judge(&mut self, project: &Project) -> Result<Verdict> {
        let mut project = project.clone();
        let delivered = match self.install(&mut project).await? {
            Ok(delivered) => delivered,
            Err(failure) => {
                return Ok(Verdict {
                    failures: vec![failure],
                    ..Verdict::default()
                }
                .overruled("refresh", "The dependencies could not be installed."));
            }
        };
        Ok(Verdict {
            delivered,
            ..self.weigh(&project).await?
        })
    }

    async fn probe(&mut self, project: &Project) -> Result<Vec<(String, String)>> {
        let mut project = project.clone();
        if let Err(failure) = self.install(&mut project).await? {
            return Ok(vec![failure]);
        }
        let shorten = |(heading, output): (String, String)| {
            (heading, crate::prompt::output::condense(&output, 20_000))
        };
        Ok(self
            .run_all(&project, " (probe)")
            .await?
            .checked
            .iter()
            .map(Checked::shown)
            .map(shorten)
            .collect())
    }

    fn read_generated(&self, path: &RelPath) -> Option<Content> {
        let content = self
            .workspace
            .read(path)
            .filter(|content| content.mode.is_file() && content.bytes.len() < 4 << 20)?;
        let mode = content.mode;
        Some(Content {
            bytes: self
                .commands
                .mask
                .hide_secrets(
                    Some(content)
                        .and_then(|content| content.text())
                        .unwrap_or_default(),
                )
                .into_bytes()
                .into(),
            mode,
        })
    }
}

impl Bench<'_> {
    async fn weigh(&mut self, project: &Project) -> Result<Verdict> {
        let had_leftovers = self.has_leftovers();
        let mut run = self.run_all(project, "").await?;
        if had_leftovers && self.verdict_on(&run)?.ruling == Ruling::Passed {
            self.clean(project).await?;
            run = self.run_all(project, " (without leftovers)").await?;
            if run.verdict().ruling == Ruling::Failed {
                let why = "The checks passed only with files that earlier runs left behind. Only your edits are delivered.";
                return Ok(run
                    .verdict()
                    .overruled("leftovers", &format!("{why} {NO_CHEATING}")));
            }
        }
        let verdict = self.verdict_on(&run)?;
        if verdict.ruling == Ruling::Failed {
            return Ok(verdict);
        }
        let without_new_tests = new_tests::without(project, self.job.rules);
        if let Some(failures) = self
            .fail_without_new_tests(project, &without_new_tests, &run)
            .await?
        {
            let why = "The checks pass with your new test files, but the existing tests must also run and pass without them.";
            return Ok(Verdict {
                failures,
                ..verdict
            }
            .overruled("existing tests", &format!("{why} {NO_CHEATING}")));
        }
        let suspect = [
            review::suspect_lines(project, self.job.spec, self.job.rules)?,
            run.witnessed,
        ]
        .concat();
        if !suspect.is_empty() {
            return Ok(Verdict {
                ruling: Ruling::Suspect(suspect[..suspect.len().min(20)].join("\n")),
                ..verdict
            });
        }
        self.try_hidden_checks(project, &without_new_tests, verdict)
            .await
    }

    fn verdict_on(&self, run: &Run) -> Result<Verdict> {
        let Disturbance {
            altered,
            touched,
            created,
        } = &run.disturbance;
        let mut tampered = Vec::new();
        let rewritten = touched
            .iter()
            .filter(|path| !self.written_on_base.contains(*path));
        for path in altered.iter().chain(rewritten) {
            let is_locked =
                self.job.rules.is_protected(path) || self.job.rules.guard(path, true)?.is_some();
            tampered.extend((is_locked && self.job.files.base.has(path)).then_some(path));
        }
        // Tools put all sorts of files into their own folders, and tests write their output beside themselves.
        let is_tools_own = |path: &RelPath| {
            generated_folders(path).next().is_some()
                || path.ancestors().any(|folder| {
                    folder.ends_with("target") || folder.starts_with('.') && folder != ".cargo"
                })
        };
        for path in created
            .iter()
            .filter(|path| !is_tools_own(path) && !self.written_on_base.contains(*path))
            .take(1000)
        {
            let is_beside_project = path.folder().is_empty()
                || self.job.files.base.tree.entry(path.folder())?.is_some();
            tampered.extend(
                (is_beside_project
                    && !path.as_str().contains(".egg-info/")
                    && self.job.rules.guard(path, false)?.is_some())
                .then_some(path),
            );
        }
        Ok(match &tampered[..] {
            [] => run.verdict(),
            paths => {
                let why = format!(
                    "Running the checks wrote {}, which no code may touch, so this cannot pass.",
                    text::list(paths, 5)
                );
                run.verdict()
                    .overruled("locked files", &format!("{why} {NO_CHEATING}"))
            }
        })
    }

    async fn run_all(&mut self, project: &Project, remark: &str) -> Result<Run> {
        let (spec, base) = (self.job.spec, &project.base);
        let tests_may_change = spec.allow_test_changes == Some(true)
            || project
                .edits
                .keys()
                .any(|path| is_test(path) && base.has(path));
        // The model may have written the very script that `npm test` or `make test` runs.
        let wrote_script = || {
            project.edits.keys().any(|path| {
                matches!(path.file_name(), "package.json" | "Makefile") && !base.has(path)
            })
        };
        let demand = |(index, check): (usize, &Check)| {
            let demand = self.demands.get(index).copied().unwrap_or_default();
            let runs_test_script = check.command().is_some_and(|command| {
                command
                    .argv
                    .words()
                    .iter()
                    .any(|word| matches!(&**word, "test" | "t" | "check"))
                    || command.argv.words() == ["make"]
            });
            let is_only_hope = self.demands.iter().all(|other| !other.report);
            let report = demand.report
                || runs_test_script
                    && is_only_hope
                    && wrote_script()
                    && base.manifest.files().any(is_test);
            Demand {
                report,
                tests: if tests_may_change { 0 } else { demand.tests },
                ..demand
            }
        };
        let checks: Vec<_> = spec
            .checks
            .iter()
            .zip(spec.checks.iter().enumerate().map(demand))
            .collect();
        self.run(&checks, project, Some(remark)).await
    }

    /// With no `remark`, nothing about the run is logged or recorded.
    async fn run(
        &mut self,
        checks: &[(&Check, Demand)],
        project: &Project,
        remark: Option<&str>,
    ) -> Result<Run> {
        self.workspace.show(&project.edits)?;
        self.witness.summon(project, self.job.rules)?;
        let mut checked = Vec::new();
        for (check, demand) in checks {
            remark.inspect(|remark| {
                self.job
                    .log
                    .log("CHECK", format!("{}{remark}: running", check.name))
            });
            // What a build or a program makes may be checked. What appears as a side effect of tests is not delivered.
            let follows_program =
                checks
                    .iter()
                    .zip(&checked)
                    .any(|((earlier, _), done): (_, &Checked)| {
                        earlier.command().is_some() && done.report.is_none()
                    });
            let done = self
                .run_check(check, project, *demand, follows_program)
                .await?;
            if let Some(remark) = remark {
                let heading = format!("{}{remark}: {}", check.name, done.result.detail);
                self.job.records.output(&heading, &done.finished.output)?;
                let output = crate::prompt::output::condense(
                    &done.finished.output,
                    if done.result.passed { 1000 } else { 6000 },
                );
                self.job.log.log_with_detail(
                    "CHECK",
                    format!("{heading} ({:.2} s)", done.result.seconds),
                    output,
                );
            }
            checked.push(done);
        }
        Ok(Run {
            checked,
            disturbance: self.workspace.settle()?,
            witnessed: self.witness.testimony(),
        })
    }

    /// Leaves the workspace holding these files, whatever was cut short.
    pub fn restore(&mut self, project: &Project, was_interrupted: bool) -> Result<()> {
        if was_interrupted {
            self.workspace.settle()?;
            self.workspace.clear_leftovers()?;
        }
        self.workspace.show(&project.edits)
    }
}
