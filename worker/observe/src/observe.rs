//! One run of one command.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agentloop_exec::{Ending, Finished};
use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_spec::CommandCheck;
use agentloop_workspace::{Invocation, Setting, Trust, Workspace};
use serde::{Deserialize, Serialize};

use crate::command::Prepared;
use crate::focus::Focus;
use crate::foreign::Origins;
use crate::hang;
use crate::names::TestName;
use crate::printed::{self, Printed};
use crate::probe::Probe;
use crate::report::Report;
use crate::run::{Run, Runner};
use crate::sources::Sources;
use crate::written;

#[derive(Clone, Serialize, Deserialize)]
pub struct Observed {
    pub finished: Finished,
    pub report: Option<Report>,
    /// What the model's code did to the test runner, as lines for a person to judge.
    pub witnessed: Vec<String>,
    /// Set if the command loads the project's code from some other place than the workspace. It
    /// says from where, and how to mend that.
    pub foreign_code: Option<String>,
    /// Whether `only` took effect. The report may still have more tests than were asked for.
    pub narrowed: bool,
    /// The folders of this machine, outside the job's, in which Python looked for packages.
    pub outer_sites: BTreeSet<PathBuf>,
}

/// The workspace must show `project`.
pub async fn observe(
    setting: Setting<'_>,
    workspace: &Workspace<'_>,
    project: &Project,
    command: &CommandCheck,
    focus: Focus<'_>,
) -> Result<Observed> {
    let observed = observe_once(setting, workspace, project, command, focus).await?;
    if focus
        .only
        .is_some_and(|only| observed.may_have_lost_one_of(only))
    {
        let all = Focus {
            only: None,
            ..focus
        };
        return observe_once(setting, workspace, project, command, all).await;
    }
    Ok(observed)
}

impl Observed {
    /// Whether a test may be missing because of the selection itself: a wrapper can stop at a
    /// runner that has nothing left to run.
    fn may_have_lost_one_of(&self, only: &BTreeSet<TestName>) -> bool {
        let was_cut_short = matches!(self.finished.ending, Ending::TimedOut | Ending::Stopped(_));
        if !self.narrowed || was_cut_short {
            return false;
        }
        self.report.as_ref().is_none_or(|report| {
            report.broken == 0 && only.iter().any(|name| !report.tests.contains_key(name))
        })
    }
}

async fn observe_once(
    setting: Setting<'_>,
    workspace: &Workspace<'_>,
    project: &Project,
    command: &CommandCheck,
    focus: Focus<'_>,
) -> Result<Observed> {
    let only = focus.only;
    let named = Runner::named_by(command.argv.words());
    let probe = Probe::install(setting, workspace, project, command, focus)?;
    let prepared = Prepared::new(setting, workspace, project, command, &probe, only)?;
    let (mut finished, heard) = run(workspace, command, &prepared, named).await?;

    let mut journals = probe.journals();
    let top = setting.folder.workspace();
    let sources = Sources {
        named,
        succeeded: finished.succeeded(),
        written: written::read(&top, project, command, probe.this_check, &finished.output),
        printed: heard,
    };
    let chosen = sources.choose(&mut journals);
    let mut report = Report::of(&chosen.runs, |name| workspace.clean_output(name));
    if let Some(report) = &mut report {
        report.names_all &= chosen.is_complete;
    }

    finished.output = probe.without_own_frames(&written::without_our_trx(&finished.output));
    if prepared.is_louder && command.expect_output.is_none() {
        finished.output = printed::as_quiet_cargo(&finished.output);
    }
    if finished.ending == Ending::TimedOut {
        let place = hang::describe(&chosen.runs, &probe, &top);
        finished.output.push_str(&workspace.clean_output(&place));
    }
    let was_told =
        |runner| named == Some(runner) || chosen.runs.iter().any(|run| run.runner == runner);
    let probe_has_narrowed = only.is_some() && journals.iter().any(|journal| journal.was_narrowed);
    let narrowed = prepared.narrowed.is_some_and(was_told) || probe_has_narrowed;
    let witnessed = journals.iter().flat_map(|journal| &journal.witnessed);
    let witnessed: BTreeSet<_> = witnessed.map(|line| workspace.clean_output(line)).collect();
    let sites = journals.iter().flat_map(|journal| &journal.sites);
    let is_outer =
        |site: &&PathBuf| setting.host.image.is_none() && !site.starts_with(setting.folder.path());
    let origins = Origins::new(setting, project, command, probe.first_check);
    Ok(Observed {
        finished,
        report,
        witnessed: witnessed.into_iter().collect(),
        foreign_code: origins.foreign_code(&journals)?,
        narrowed,
        outer_sites: sites.filter(is_outer).cloned().collect(),
    })
}

/// Also returns the runs that the output tells of.
async fn run(
    workspace: &Workspace<'_>,
    command: &CommandCheck,
    prepared: &Prepared<'_>,
    named: Option<Runner>,
) -> Result<(Finished, Vec<Run>)> {
    let invocation = Invocation {
        words: &prepared.words,
        trust: Trust::Check {
            network: command.network,
        },
        folder: command.folder(),
        env: prepared.env.clone(),
        timeout: command.timeout,
    };
    let printed = Arc::new(Mutex::new(Printed::new(named)));
    let shared = Arc::clone(&printed);
    let listener = move |bytes: &[u8]| shared.lock().expect("no reader panics").push(bytes);
    let finished = workspace.run_check(invocation, Box::new(listener)).await?;
    let runs = printed.lock().expect("no reader panics").take_runs();
    Ok((finished, runs))
}
