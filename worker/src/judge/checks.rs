//! Running one check and deciding whether it passed.

use std::time::Instant;

use agentloop_proto::Result;
use agentloop_proto::v1::CheckResult;
use agentloop_rules::runners::Tool;
use agentloop_rules::{generated_folders, runners};
use agentloop_spec::{Check, CheckKind, CommandCheck, Needle, RelPath};
use agentloop_text as text;

use super::commands::{Invocation, Trust};
use super::reports::Report;
use super::{Bench, reports};
use crate::edits::Document;
use crate::process::Finished;
use agentloop_project::{Content, Project};

pub struct Checked {
    pub result: CheckResult,
    pub finished: Finished,
    pub report: Option<Report>,
}

/// What a command's report must show, beyond what the check itself asks.
#[derive(Debug, Clone, Copy, Default)]
pub struct Demand {
    pub report: bool,
    /// The number of tests that ran on the base.
    pub tests: u32,
    /// The report alone decides, as when the new tests are left out and a coverage limit cannot hold.
    pub report_only: bool,
    /// How many tests were announced and how many skipped, on a base where some test failed.
    pub base_totals: Option<(u32, u32)>,
}

impl Checked {
    /// A heading for the model, and the output.
    pub fn shown(&self) -> (String, String) {
        (
            format!("{} ({}):", self.result.name, self.result.detail),
            self.finished.output.clone(),
        )
    }
}

impl Bench<'_> {
    #[tracing::instrument(name = "check", skip_all, fields(agentloop.check = check.name, agentloop.passed))]
    pub(super) async fn run_check(
        &self,
        check: &Check,
        project: &Project,
        demand: Demand,
        follows_program: bool,
    ) -> Result<Checked> {
        let started = Instant::now();
        let (mut finished, mut report) = (Finished::default(), None);
        let is_stray = |path: &RelPath| {
            !follows_program
                && generated_folders(path).next().is_none()
                && !self.workspace.had(path)
        };
        let fault = match &check.kind {
            CheckKind::FileExists(path) | CheckKind::FileContains(path, _) if is_stray(path) => {
                Some(format!("{path} does not exist"))
            }
            CheckKind::FileExists(path) => {
                (!self.exists(path, project)?).then(|| format!("{path} does not exist"))
            }
            CheckKind::FileContains(path, needle) => match self.file(path, project)? {
                Some(content) if contains(&content, needle) => None,
                Some(_) => Some(format!("it is not so that {}", check.kind)),
                None => Some(format!("{path} does not exist")),
            },
            CheckKind::Command(command) => {
                let runner = runners::runner_of(command.argv.words());
                finished = self.run_command(command, runner).await?;
                report = reports::read(&finished.output, runner);
                fault_of(
                    command,
                    &finished,
                    report.as_ref(),
                    Demand {
                        report: demand.report || runner.is_some(),
                        ..demand
                    },
                )
            }
        };
        let detail = fault
            .clone()
            .or(report.as_ref().map(|report| report.counts.to_string()))
            .unwrap_or_else(|| "passed".into());
        let seconds = (started.elapsed().as_secs_f64() * 1e4).round() / 1e4;
        let result = CheckResult {
            name: text::one_line(&check.name, 200),
            passed: fault.is_none(),
            detail: text::shorten(&detail, 500).into(),
            seconds,
        };
        tracing::Span::current().record("agentloop.passed", result.passed);
        Ok(Checked {
            result,
            finished,
            report,
        })
    }

    async fn run_command(&self, command: &CommandCheck, runner: Option<&Tool>) -> Result<Finished> {
        let mut env = runner.map(|runner| runner.env.clone()).unwrap_or_default();
        env.extend(command.env.clone());
        self.witness.attend(command, &self.host.env, &mut env);
        let trust = Trust::Check {
            network: command.network,
        };
        self.commands
            .run(Invocation {
                argv: &command.argv,
                trust,
                folder: command.folder(),
                env,
                timeout: command.timeout,
            })
            .await
    }

    /// A project file is judged as it would be delivered, whatever an earlier check has just done to it.
    fn file(&self, path: &RelPath, project: &Project) -> Result<Option<Content>> {
        let is_delivered = project.edits.contains_key(path)
            || project.base.has(path) && !self.workspace.is_changed_by_setup(path);
        if is_delivered {
            project.file(path)
        } else {
            Ok(self
                .workspace
                .read(path)
                .filter(|content| content.mode.is_file()))
        }
    }

    fn exists(&self, path: &RelPath, project: &Project) -> Result<bool> {
        Ok(project
            .edits
            .get(path)
            .map_or_else(|| self.workspace.has(path), Option::is_some))
    }
}

fn contains(content: &Content, needle: &Needle) -> bool {
    let text = Document::read(&content.bytes).map_or_else(
        || String::from_utf8_lossy(&content.bytes).into(),
        |document| document.text(),
    );
    match needle {
        Needle::Text(wanted) => text.contains(wanted),
        Needle::Regex(regex) => regex.is_match(&text),
    }
}

fn fault_of(
    command: &CommandCheck,
    finished: &Finished,
    report: Option<&Report>,
    demand: Demand,
) -> Option<String> {
    let Some(code) = finished.code else {
        return Some(format!(
            "timed out after {} s",
            command.timeout.as_secs_f64()
        ));
    };
    let counts = report.map(|report| report.counts);
    let min_tests = command.min_tests.filter(|_| !demand.report_only);
    if !(demand.report_only && report.is_some()) {
        if code != command.expect_exit {
            let expected = if command.expect_exit == 0 {
                String::new()
            } else {
                format!(", not {}", command.expect_exit)
            };
            return Some(
                counts
                    .filter(|counts| counts.failed > 0 && expected.is_empty())
                    .map_or(format!("exit code {code}{expected}"), |counts| {
                        counts.to_string()
                    }),
            );
        }
        if let Some(regex) = command
            .expect_output
            .as_ref()
            .filter(|regex| !regex.is_match(&finished.output))
        {
            return Some(format!("the output does not match /{regex}/"));
        }
    }
    let Some(counts) = counts else {
        return (demand.report || min_tests.is_some()).then(|| {
            "no test report: the runner did not get to its end, or its output is hidden".into()
        });
    };
    let ran = text::count(counts.executed(), "test");
    match counts.executed() {
        // A check that expects another exit code is one that wants tests to fail.
        _ if counts.failed > 0 && command.expect_exit == 0 => {
            Some(format!("{counts}, whatever the exit code"))
        }
        // unittest's skips of classes and subtests are not among its tests, and can seem to cover them all.
        0 if demand
            .base_totals
            .zip(report)
            .is_some_and(|((announced, skipped), now)| {
                announced > 0 && now.announced >= announced && counts.skipped <= skipped
            }) =>
        {
            None
        }
        0 => Some("no test ran; skipped ones do not count".into()),
        executed if executed < min_tests.unwrap_or(0) => Some(format!(
            "{ran} ran, and min_tests is {}",
            min_tests.unwrap_or(0)
        )),
        executed if executed < demand.tests => Some(format!(
            "{ran} ran, but {} did before the changes; skipped ones do not count",
            demand.tests
        )),
        _ => None,
    }
}
