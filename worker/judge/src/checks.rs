//! Running some checks once.

use std::time::Instant;

use agentloop_exec::Finished;
use agentloop_output::{Printout, condense};
use agentloop_project::{Content, Project};
use agentloop_proto::v1::CheckResult;
use agentloop_proto::{EventKind, Result};
use agentloop_rules::{generated_folders, runners};
use agentloop_spec::{Check, CheckKind, Needle, RelPath};
use agentloop_text as text;
use agentloop_workspace::{Disturbance, Setting, Workspace};
use regex::bytes::RegexBuilder;

use crate::demand::Demand;
use crate::verdict::{Ruling, Verdict};
use agentloop_observe::{Report, observe};

/// A check, with what it must show.
#[derive(Clone, Copy)]
pub struct Planned<'a> {
    pub check: &'a Check,
    pub demand: Demand,
}

/// Why the checks are being run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Base,
    Round,
    Probe,
    WithoutLeftovers,
    WithoutNewTests,
    /// Nothing about this run is logged or recorded.
    Hidden,
}

impl Occasion {
    fn remark(self) -> &'static str {
        match self {
            Self::Base => " (base)",
            Self::Probe => " (probe)",
            Self::WithoutLeftovers => " (without leftovers)",
            Self::WithoutNewTests => " (without the new tests)",
            Self::Round | Self::Hidden => "",
        }
    }
}

/// One check's part in a run.
pub struct Checked {
    pub result: CheckResult,
    /// For a command.
    pub finished: Option<Finished>,
    pub report: Option<Report>,
    witnessed: Vec<String>,
}

impl Checked {
    fn output(&self) -> &str {
        self.finished
            .as_ref()
            .map_or("", |finished| &finished.output)
    }

    pub fn printout(&self) -> Printout {
        Printout {
            heading: format!("{} ({}):", self.result.name, self.result.detail),
            output: self.output().into(),
        }
    }
}

pub struct CheckRun {
    pub checked: Vec<Checked>,
    pub disturbance: Disturbance,
    /// Lines for a person to judge, from the witness.
    pub witnessed: Vec<String>,
}

impl CheckRun {
    /// What the checks alone say.
    pub fn verdict(&self) -> Verdict {
        let mut verdict = Verdict {
            ruling: Ruling::Passed,
            ..Verdict::default()
        };
        for check in &self.checked {
            verdict.checks.push(check.result.clone());
            if let Some(report) = &check.report {
                verdict.tests = Some(verdict.tests.unwrap_or_default() + report.counts);
            }
            if !check.result.passed {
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
    let mut checker = Checker {
        setting,
        workspace,
        project,
        follows_program: false,
    };
    let mut checked = Vec::new();
    for planned in plan {
        let name = format!("{}{}", planned.check.name, occasion.remark());
        if occasion != Occasion::Hidden {
            setting
                .log
                .log(EventKind::Check, format!("{name}: running"));
        }
        let done = checker.run(planned).await?;
        if occasion != Occasion::Hidden {
            write_down(setting, &name, &done)?;
        }
        checker.follows_program |= done.finished.is_some() && done.report.is_none();
        checked.push(done);
    }
    Ok(CheckRun {
        witnessed: checked
            .iter()
            .flat_map(|done| done.witnessed.clone())
            .collect(),
        checked,
        disturbance: workspace.undo_checks()?,
    })
}

fn write_down(setting: Setting, name: &str, done: &Checked) -> Result<()> {
    let heading = format!("{name}: {}", done.result.detail);
    let budget = if done.result.passed { 1000 } else { 6000 };
    let message = format!("{heading} ({:.2} s)", done.result.seconds);
    setting
        .log
        .log_with_detail(EventKind::Check, message, condense(done.output(), budget));
    setting.records.output(&heading, done.output())
}

struct Checker<'a> {
    setting: Setting<'a>,
    workspace: &'a Workspace<'a>,
    project: &'a Project,
    /// An earlier check was a build or a program, whose files may be checked. What appears as a
    /// side effect of tests may not, since it is not delivered.
    follows_program: bool,
}

impl Checker<'_> {
    #[tracing::instrument(
        name = "check",
        skip_all,
        fields(agentloop.check = planned.check.name, agentloop.passed)
    )]
    async fn run(&self, planned: &Planned<'_>) -> Result<Checked> {
        let started = Instant::now();
        let kind = &planned.check.kind;
        let mut finished = None;
        let mut report = None;
        let mut witnessed = Vec::new();
        let fault = match kind {
            CheckKind::FileExists(path) if self.exists(path) => None,
            CheckKind::FileExists(path) => Some(format!("{path} does not exist")),
            CheckKind::FileContains(path, needle) => match self.file(path)? {
                Some(content) if contains(&content, needle) => None,
                Some(_) => Some(format!("it is not so that {kind}")),
                None => Some(format!("{path} does not exist")),
            },
            CheckKind::Command(command) => {
                let runner = runners::runner_of(command.argv.words());
                let seen =
                    observe(self.setting, self.workspace, self.project, command, None).await?;
                let finished = finished.insert(seen.finished);
                report = seen.report;
                witnessed = seen.witnessed;
                let mut demand = planned.demand;
                demand.report |= runner.is_some();
                demand.fault(command, finished, report.as_ref())
            }
        };

        let detail = match (&fault, &report) {
            (Some(fault), _) => text::shorten(fault, 500).into(),
            (None, Some(report)) => report.counts.to_string(),
            (None, None) => "passed".into(),
        };
        let result = CheckResult {
            name: text::one_line(&planned.check.name, 200),
            passed: fault.is_none(),
            detail,
            seconds: (started.elapsed().as_secs_f64() * 1e4).round() / 1e4,
        };
        tracing::Span::current().record("agentloop.passed", result.passed);
        Ok(Checked {
            result,
            finished,
            report,
            witnessed,
        })
    }

    fn is_side_effect(&self, path: &RelPath) -> bool {
        let is_built = self.follows_program || generated_folders(path).next().is_some();
        !is_built && !self.workspace.had(path)
    }

    fn exists(&self, path: &RelPath) -> bool {
        if self.is_side_effect(path) {
            return false;
        }
        match self.project.edits.get(path) {
            Some(edited) => edited.is_some(),
            None => self.workspace.has(path),
        }
    }

    /// A project file is judged as it would be delivered, whatever an earlier check did to it.
    fn file(&self, path: &RelPath) -> Result<Option<Content>> {
        if self.is_side_effect(path) {
            return Ok(None);
        }
        let is_as_in_base =
            self.project.base.has(path) && !self.workspace.is_changed_by_setup(path);
        if is_as_in_base || self.project.edits.contains_key(path) {
            return self.project.file(path);
        }
        Ok(self
            .workspace
            .read(path)
            .filter(|content| content.mode.is_file()))
    }
}

/// A binary file is searched as bytes.
fn contains(content: &Content, needle: &Needle) -> bool {
    match (content.text(), needle) {
        (Some(text), Needle::Text(wanted)) => text.contains(wanted),
        (Some(text), Needle::Regex(regex)) => regex.is_match(&text),
        (None, Needle::Text(wanted)) => matches_bytes(&regex::escape(wanted), &content.bytes),
        (None, Needle::Regex(regex)) => matches_bytes(regex.as_str(), &content.bytes),
    }
}

fn matches_bytes(pattern: &str, bytes: &[u8]) -> bool {
    let built = RegexBuilder::new(pattern).multi_line(true).build();
    built.is_ok_and(|regex| regex.is_match(bytes))
}
