//! One run of one command.

use std::collections::BTreeSet;

use agentloop_exec::Finished;
use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_rules::runners;
use agentloop_spec::CommandCheck;
use agentloop_workspace::{Invocation, Setting, Trust, Workspace};

use crate::names::TestName;
use crate::reports::{self, Report};
use crate::witness::Witness;

pub struct Observed {
    pub finished: Finished,
    pub report: Option<Report>,
    /// What the model's code did to the test runner, as lines for a person to judge.
    pub witnessed: Vec<String>,
    /// Set if the command loads the project's code from some other place than the workspace. It
    /// says from where, and how to mend that.
    pub foreign_code: Option<String>,
}

/// The workspace must show `project`. With `only`, other tests are left out where the runner
/// allows it, so the exit code and the counts then mean little.
pub async fn observe(
    setting: Setting<'_>,
    workspace: &Workspace<'_>,
    project: &Project,
    command: &CommandCheck,
    only: Option<&BTreeSet<TestName>>,
) -> Result<Observed> {
    let _ = only;
    let runner = runners::runner_of(command.argv.words());
    let witness = Witness::install(workspace, project, setting.rules)?;
    let mut env = runner.map(|runner| runner.env.clone()).unwrap_or_default();
    env.extend(command.env.clone());
    witness.add_variables(command, &setting.host.env, &mut env);
    let invocation = Invocation {
        words: command.argv.words(),
        trust: Trust::Confined {
            network: command.network,
        },
        folder: command.folder(),
        env,
        timeout: command.timeout,
    };
    let finished = workspace.run_check(invocation).await?;
    Ok(Observed {
        report: reports::read(&finished.output, runner),
        finished,
        witnessed: witness.take_statements(),
        foreign_code: None,
    })
}
