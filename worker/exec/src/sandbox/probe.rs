//! Finding the strongest sandbox that works on this machine.

use std::path::{Path, PathBuf};
use std::time::Duration;

use agentloop_proto::{Error, Result};
use agentloop_spec::Isolation;

use super::plan::{Level, Plan};
use super::toolchains;
use crate::environment::Environment;
use crate::launch::Launch;
use crate::run::run;

/// What this machine can do.
#[derive(Debug, Clone, Default)]
pub struct Sandbox {
    /// The rules for every job.
    pub plan: Option<Plan>,
    /// Why it is less than full.
    pub shortfall: Option<String>,
}

impl Sandbox {
    /// `wanted` is `--isolation`.
    pub(crate) async fn probe(
        wanted: Option<Isolation>,
        env: &Environment,
        python: Option<&Path>,
        readable: &[PathBuf],
    ) -> Result<Self> {
        if wanted == Some(Isolation::Process) {
            return Ok(Self::default());
        }
        let sandbox = if cfg!(target_os = "linux") {
            Self::try_each_level(toolchains::plan(env, python, readable)).await?
        } else {
            Self {
                plan: None,
                shortfall: Some("only Linux has a sandbox".into()),
            }
        };
        if let Some(why) = &sandbox.shortfall
            && wanted == Some(Isolation::Sandbox)
        {
            return Err(Error::bad_input(format!(
                "--isolation sandbox is not possible here: {why}"
            )));
        }
        Ok(sandbox)
    }

    /// Enters each level for real, the strongest first.
    async fn try_each_level(mut plan: Plan) -> Result<Self> {
        let mut shortfall = None;
        for level in [Level::Full, Level::FilesOnly] {
            plan.level = level;
            let trial = Launch {
                sandbox: Some(plan.clone()),
                ..Launch::default()
            };
            let tried = run(&trial, Duration::from_secs(20)).await?;
            if tried.succeeded() {
                return Ok(Self {
                    plan: Some(plan),
                    shortfall,
                });
            }
            tracing::debug!(?level, ending = ?tried.ending, "this sandbox does not work here");
            shortfall.get_or_insert(tried.output.trim().to_owned());
        }
        Ok(Self {
            plan: None,
            shortfall,
        })
    }

    /// Only the full level is called a sandbox.
    pub fn isolation(&self) -> Isolation {
        match self.plan.as_ref().map(|plan| plan.level) {
            Some(Level::Full) => Isolation::Sandbox,
            Some(Level::FilesOnly) | None => Isolation::Process,
        }
    }

    pub fn describe(&self) -> String {
        let why = self.shortfall.as_deref().unwrap_or("--isolation process");
        match self.plan.as_ref().map(|plan| plan.level) {
            Some(Level::Full) => "checks run in a sandbox".into(),
            Some(Level::FilesOnly) => format!(
                "Landlock guards files, but checks can reach the network and other processes \
                 ({why})"
            ),
            None => format!("checks have the worker's own rights ({why})"),
        }
    }
}
