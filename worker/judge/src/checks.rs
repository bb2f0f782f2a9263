//! Running some checks once.

use std::path::PathBuf;
use std::time::Instant;

use agentloop_exec::Finished;
use agentloop_observe::{Focus, Observed, Report, Status, TestName, observe};
use agentloop_output::{Printout, condense};
use agentloop_project::Project;
use agentloop_proto::v1::CheckResult;
use agentloop_proto::{EventKind, Result};
use agentloop_spec::{Check, CheckKind, RelPath};
use agentloop_text as text;
use agentloop_workspace::{Disturbance, Setting, Workspace};
use serde::{Deserialize, Serialize};

use crate::demand::{Demand, Names};
use crate::file_checks::Files;
use crate::verdict::{Ruling, Verdict};

/// A check, with what it must show.
#[derive(Clone)]
pub struct Planned<'a> {
    /// Its place in the spec.
    pub index: usize,
    pub check: &'a Check,
    pub demand: Demand,
    /// The tests that are wanted, if not all.
    pub only: Option<Names>,
    /// For a hidden check: its files, in order.
    pub hidden: &'a [RelPath],
    pub part: Part,
}

/// A check's part in a plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Counts,
    /// It is slow, so it is left out once another has failed. The model then hears of that sooner.
    CountsUntilAFailure,
    /// It may build what a later check needs. Its own result does not count.
    Prepares,
    LeftOut,
}

impl<'a> Planned<'a> {
    pub fn all(checks: &'a [Check]) -> Vec<Self> {
        let planned = checks.iter().enumerate().map(|(index, check)| Self {
            index,
            check,
            demand: Demand::default(),
            only: None,
            hidden: &[],
            part: Part::Counts,
        });
        planned.collect()
    }
}

/// Why the checks are being run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Round,
    /// The log shows these words after each check's name.
    Other(&'static str),
    /// Nothing about this run is logged or recorded.
    Silent,
}

/// One check's part in a run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checked {
    pub index: usize,
    pub result: CheckResult,
    pub was_run: bool,
    /// For a command.
    pub observed: Option<Observed>,
}

impl Checked {
    pub fn finished(&self) -> Option<&Finished> {
        Some(&self.observed.as_ref()?.finished)
    }

    pub fn report(&self) -> Option<&Report> {
        self.observed.as_ref()?.report.as_ref()
    }

    pub fn status(&self, test: &TestName) -> Option<Status> {
        self.report()?.tests.get(test).copied()
    }

    pub fn tests_that(&self, wanted: Status) -> Names {
        let tests = self.report().into_iter().flat_map(|report| &report.tests);
        let matching = tests.filter(|(_, status)| **status == wanted);
        matching.map(|(name, _)| name.clone()).collect()
    }

    pub fn executed(&self) -> Names {
        &self.tests_that(Status::Passed) | &self.tests_that(Status::Failed)
    }

    /// As if these tests had not been run.
    pub fn forget(&mut self, tests: &Names) {
        if let Some(report) = self.observed.as_mut().and_then(|seen| seen.report.as_mut()) {
            report.tests.retain(|test, _| !tests.contains(test));
        }
    }

    /// Whether tests were left out on purpose.
    pub fn is_partial(&self) -> bool {
        self.observed.as_ref().is_some_and(|seen| seen.narrowed)
    }

    pub fn has_failed(&self) -> bool {
        self.was_run && !self.result.passed
    }

    fn output(&self) -> &str {
        self.finished().map_or("", |finished| &finished.output)
    }

    pub fn printout(&self) -> Printout {
        Printout {
            heading: format!("{} ({}):", self.result.name, self.result.detail),
            output: self.output().into(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CheckRun {
    pub checked: Vec<Checked>,
    pub disturbance: Disturbance,
}

impl CheckRun {
    pub fn has_passed(&self) -> bool {
        self.checked.iter().all(|check| check.result.passed)
    }

    /// What the model's code did to a test runner.
    pub fn witnessed(&self) -> impl Iterator<Item = &String> {
        let observed = self.checked.iter().flat_map(|check| &check.observed);
        observed.flat_map(|observed| &observed.witnessed)
    }

    pub fn outer_sites(&self) -> impl Iterator<Item = &PathBuf> {
        let observed = self.checked.iter().flat_map(|check| &check.observed);
        observed.flat_map(|observed| &observed.outer_sites)
    }

    /// What the checks alone say.
    pub fn verdict(&self) -> Verdict {
        let mut verdict = Verdict {
            ruling: Ruling::Passed,
            is_partial: self.checked.iter().any(Checked::is_partial),
            ..Verdict::default()
        };
        for check in &self.checked {
            verdict.checks.push(check.result.clone());
            if let Some(report) = check.report() {
                verdict.tests = Some(verdict.tests.unwrap_or_default() + report.counts);
            }
            if check.has_failed() {
                verdict.ruling = Ruling::Failed;
                verdict.failures.push(check.printout());
            }
        }
        verdict
    }
}

pub async fn run_checks(
    setting: Setting<'_>,
    workspace: &mut Workspace<'_>,
    project: &Project,
    plan: &[Planned<'_>],
    occasion: Occasion,
) -> Result<CheckRun> {
    workspace.show(&project.edits)?;
    workspace.watch();
    Ok(CheckRun {
        checked: run_each(setting, workspace, project, plan, occasion).await?,
        disturbance: workspace.undo_checks()?,
    })
}

/// The workspace must show `project`, and `Workspace::undo_checks` must follow.
pub async fn run_each(
    setting: Setting<'_>,
    workspace: &mut Workspace<'_>,
    project: &Project,
    plan: &[Planned<'_>],
    occasion: Occasion,
) -> Result<Vec<Checked>> {
    let mut follows_program = false;
    let mut checked: Vec<Checked> = Vec::new();
    for planned in plan {
        let is_needless =
            planned.part == Part::CountsUntilAFailure && checked.iter().any(Checked::has_failed);
        if is_needless || planned.part == Part::LeftOut {
            checked.push(left_out(planned));
            continue;
        }
        let name = match occasion {
            Occasion::Round => Some(planned.check.name.clone()),
            Occasion::Other(words) => Some(format!("{} ({words})", planned.check.name)),
            Occasion::Silent => None,
        };
        if let Some(name) = &name {
            let message = format!("{name}: running");
            setting.log.log(EventKind::Check, message);
        }
        let files = Files {
            workspace,
            project,
            follows_program,
        };
        // Its future is large, and would otherwise be a part of every caller's.
        let done = Box::pin(run_one(setting, &files, planned)).await?;
        workspace.clear_overflow(&project.edits).await?;
        if let Some(name) = &name {
            write_down(setting, name, &done)?;
        }
        follows_program |= done.observed.is_some() && done.report().is_none();
        if planned.part != Part::Prepares {
            checked.push(done);
        }
    }
    Ok(checked)
}

fn left_out(planned: &Planned) -> Checked {
    Checked {
        index: planned.index,
        result: CheckResult {
            name: text::one_line(&planned.check.name, 200),
            passed: false,
            detail: "not run, since another check failed".into(),
            seconds: 0.0,
        },
        was_run: false,
        observed: None,
    }
}

pub fn write_down(setting: Setting, name: &str, done: &Checked) -> Result<()> {
    let heading = format!("{name}: {}", done.result.detail);
    let budget = if done.result.passed { 1000 } else { 6000 };
    let message = format!("{heading} ({:.2} s)", done.result.seconds);
    let telling = condense(done.output(), budget);
    setting
        .log
        .log_with_detail(EventKind::Check, message, telling, done.output());
    setting.records.output(&heading, done.output())
}

#[tracing::instrument(
    name = "check",
    skip_all,
    fields(agentloop.check = planned.check.name, agentloop.passed)
)]
async fn run_one(
    setting: Setting<'_>,
    files: &Files<'_>,
    planned: &Planned<'_>,
) -> Result<Checked> {
    let started = Instant::now();
    let mut observed = None;
    let fault = match &planned.check.kind {
        CheckKind::Command(command) => {
            let focus = Focus {
                only: planned.only.as_ref(),
                hidden: planned.hidden,
            };
            let running = observe(setting, files.workspace, files.project, command, focus);
            let seen = observed.insert(running.await?);
            planned.demand.fault(command, seen)
        }
        kind => files.fault(kind)?,
    };

    let report = observed.as_ref().and_then(|seen| seen.report.as_ref());
    let mut detail: String = match (&fault, report) {
        (Some(fault), _) => text::shorten(fault, 500).into(),
        (None, Some(report)) => report.counts.to_string(),
        (None, None) => "passed".into(),
    };
    if observed.as_ref().is_some_and(|seen| seen.narrowed) {
        detail += "; the other tests were not run";
    }
    let result = CheckResult {
        name: text::one_line(&planned.check.name, 200),
        passed: fault.is_none(),
        detail,
        seconds: (started.elapsed().as_secs_f64() * 1e4).round() / 1e4,
    };
    tracing::Span::current().record("agentloop.passed", result.passed);
    Ok(Checked {
        index: planned.index,
        result,
        was_run: true,
        observed,
    })
}
