//! What keeps the base's checks from running as they do for the person: a service that does not
//! start, or the sandbox itself.

use std::time::Duration;

use agentloop_exec::{Ending, Loopback, Wanted};
use agentloop_observe::Status;
use agentloop_output::condense;
use agentloop_proto::{Error, EventKind, Result};
use agentloop_spec::Isolation;
use agentloop_text as text;
use agentloop_workspace::{Invocation, Setting, Trust, Workspace};

use crate::checks::{CheckRun, Checked, Occasion, Planned, run_checks};
use crate::demand::Names;
use crate::hints;

/// Starts the services once on the base. If one does not listen, the error is a refusal.
pub async fn try_services(setting: Setting<'_>, workspace: &mut Workspace<'_>) -> Result<()> {
    let spec = setting.spec;
    if spec.services().is_empty() {
        return Ok(());
    }
    let loopback = workspace.sandbox().map(|plan| plan.traits.loopback);
    if loopback == Some(Loopback::Closed) {
        return Err(Error::refused(
            "Checks cannot reach services in this sandbox, which has no loopback. Run the job on \
             Linux, or use --isolation process.",
        ));
    }
    let names = text::list(spec.services().iter().map(|service| &service.name), 5);
    setting
        .log
        .log(EventKind::Setup, format!("services: {names}"));
    let only_services = Invocation {
        words: &[],
        trust: Trust::Check {
            network: !spec.needs_private_loopback(),
        },
        folder: "",
        env: Default::default(),
        timeout: Duration::ZERO,
    };
    let tried = workspace.run_check(only_services, Box::new(|_| {})).await?;
    workspace.undo_checks()?;
    let base = setting.materials.project();
    workspace.reset(&base).await?;
    if tried.succeeded() {
        return Ok(());
    }
    setting.write_down("Services:", &tried.output)?;
    let said = match tried.ending {
        Ending::Stopped(excess) => format!("they were {excess}"),
        _ => condense(&tried.output, 2000),
    };
    Err(Error::refused(format!(
        "The services do not start: {}",
        said.trim_end()
    )))
}

/// Where the sandbox is known to change results, the base's checks that have failed in it run once
/// outside. Like setup, they are the person's own commands on their own files. Says what passes
/// only there, as a message for the person.
pub async fn sandboxes_doing(
    setting: Setting<'_>,
    workspace: &mut Workspace<'_>,
    inside: &CheckRun,
) -> Result<Option<String>> {
    let is_insisted_on = setting.spec.requires.isolation == Some(Isolation::Sandbox)
        || setting.host.wanted == Some(Wanted::Sandbox);
    let may_differ = workspace
        .sandbox()
        .is_some_and(|plan| plan.traits.may_change_results);
    let failed = |done: &&Checked| done.has_failed() && done.observed.is_some();
    let last_failed = inside.checked.iter().rfind(failed);
    let may_go_outside = !is_insisted_on && !setting.materials.has_models_work;
    let (Some(last_failed), true) = (last_failed, may_differ && may_go_outside) else {
        return Ok(None);
    };

    // An earlier check may build what a later one needs.
    let plan = &Planned::all(&setting.spec.checks)[..=last_failed.index];
    let base = setting.materials.project();
    workspace.reset(&base).await?;
    let sandbox = workspace.lend_sandbox();
    let occasion = Occasion::Other("base, outside the sandbox");
    let outside = run_checks(setting, workspace, &base, plan, occasion).await;
    workspace.give_back_sandbox(sandbox);
    let outside = outside?;
    workspace.reset(&base).await?;
    let differs = |done: &Checked| Difference::of(setting, done, outside.checked.get(done.index)?);
    if !inside
        .checked
        .iter()
        .filter(failed)
        .any(|done| differs(done).is_some())
    {
        return Ok(None);
    }

    // A flaky test could have made the difference.
    let occasion = Occasion::Other("base, again");
    let again = run_checks(setting, workspace, &base, plan, occasion).await?;
    for (first, second) in inside.checked.iter().zip(&again.checked) {
        let (Some(before), Some(mut now)) = (differs(first), differs(second)) else {
            continue;
        };
        now.tests.retain(|name| before.tests.contains(name));
        if now.is_whole_check || !now.tests.is_empty() {
            return Ok(Some(now.describe(setting, workspace, second)));
        }
    }
    Ok(None)
}

/// What passes outside the sandbox, and not inside.
struct Difference {
    is_whole_check: bool,
    tests: Names,
}

impl Difference {
    fn of(setting: Setting, inside: &Checked, outside: &Checked) -> Option<Self> {
        let command = setting.spec.checks[inside.index].command()?;
        if !inside.has_failed() {
            return None;
        }
        let mut tests = outside.tests_that(Status::Passed);
        tests.retain(|name| {
            let is_lost = matches!(inside.status(name), None | Some(Status::Failed));
            is_lost && !command.may_fail.matches(name.as_str())
        });
        // Where tests have names, those decide, since `may_fail` can excuse some.
        let has_names = outside.report().is_some_and(|report| report.names_all);
        let is_whole_check = outside.result.passed && (!has_names || !tests.is_empty());
        (is_whole_check || !tests.is_empty()).then_some(Self {
            is_whole_check,
            tests,
        })
    }

    fn describe(&self, setting: Setting, workspace: &Workspace, inside: &Checked) -> String {
        let check = &setting.spec.checks[inside.index];
        let output = inside.finished().map_or("", |finished| &finished.output);
        let mut lines = vec![format!(
            "The check {} behaves differently in the sandbox, so no edit could make it pass.",
            text::quoted(&check.name)
        )];
        let mut ways = "start the worker with --isolation process, which gives the model's code \
                        your own rights"
            .to_owned();
        if self.tests.is_empty() {
            lines.push("It passes only outside.".into());
        } else {
            let tests = text::list(&self.tests, 5);
            lines.push(format!("These pass only outside: {tests}."));
            ways = format!("list those tests in its \"may_fail\", or {ways}");
        }
        if let (Some(command), Some(plan)) = (check.command(), workspace.sandbox())
            && let Some(hint) = hints::about_sandbox(command, output, plan)
        {
            lines.push(format!("It seems that {hint}."));
        }
        lines.push(format!("If the check cannot be changed, {ways}."));
        format!("{}\n{}", lines.join(" "), condense(output, 1500).trim_end())
    }
}
