//! What this machine offers to commands, found once when the worker starts.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::{Error, Result};
use agentloop_spec::{Isolation, Spec};

use crate::environment::{self, Environment};
use crate::limits::amounts::Limits;
use crate::limits::machine::{self, LimitOptions};
use crate::python::find_python;
use crate::sandbox::choice::{self, Choice, Toolchains, Wanted};
use crate::sandbox::mechanism::Sandbox;

#[derive(Debug, Clone, Default)]
pub struct HostOptions {
    pub python: Option<PathBuf>,
    pub pass_env: Vec<String>,
    pub sandbox_read: Vec<PathBuf>,
    pub isolation: Option<Wanted>,
    pub limits: LimitOptions,
}

#[derive(Debug, Clone)]
pub struct Host {
    pub python: Option<PathBuf>,
    /// One that has passed the proof.
    pub sandbox: Option<Sandbox>,
    /// Why there is none, or no better one.
    pub flaws: Vec<String>,
    pub wanted: Option<Wanted>,
    pub limits: Limits,
    /// What every command starts from.
    pub env: Environment,
    toolchains: Toolchains,
}

impl Host {
    pub async fn examine(options: &HostOptions) -> Result<Self> {
        for passed in &options.pass_env {
            if let Some((name, _)) = passed.split_once('=') {
                return Err(Error::bad_input(format!(
                    "--pass-env takes a name only. Set {name} in the worker's environment, and \
                     pass {name}"
                )));
            }
        }
        let mut readable = Vec::new();
        for path in &options.sandbox_read {
            if !path.exists() {
                return Err(Error::bad_input(format!(
                    "--sandbox-read {}: there is no such file or folder",
                    path.display()
                )));
            }
            readable.push(disk::absolute(path)?);
        }
        let python = find_python(options.python.as_deref())?;
        let env = environment::for_commands(&options.pass_env);
        let toolchains = Toolchains::find(&env, python.as_deref(), &readable);
        let Choice { sandbox, flaws } = choice::choose(options.isolation, &toolchains).await?;
        let host = Self {
            python,
            sandbox,
            flaws,
            wanted: options.isolation,
            limits: machine::limits(options.limits),
            env,
            toolchains,
        };
        let confinement = host.describe_confinement();
        tracing::debug!(?host.python, ?host.limits, confinement, "examined this machine");
        Ok(host)
    }

    /// The machine as one job's commands find it. This is where a job gets its mechanism.
    pub async fn for_job(&self, _: &Spec) -> Result<Self> {
        let mut host = self.clone();
        if let Some(sandbox) = &mut host.sandbox {
            choice::hide_credentials(sandbox, &self.toolchains);
        }
        Ok(host)
    }

    pub fn isolation(&self) -> Isolation {
        match self.sandbox {
            Some(_) => Isolation::Sandbox,
            None => Isolation::Process,
        }
    }

    /// The mechanism's name.
    pub fn confinement(&self) -> &'static str {
        self.sandbox.as_ref().map_or("none", Sandbox::name)
    }

    /// Whether services can run beside a command that has no network.
    pub fn has_private_loopback(&self) -> bool {
        let sandbox = self.sandbox.as_ref();
        sandbox.is_some_and(|sandbox| sandbox.plan.has_own_loopback())
    }

    /// Whether a model's code would run unconfined, though the owner has not asked for that.
    pub fn needs_consent(&self) -> bool {
        self.sandbox.is_none() && self.wanted != Some(Wanted::Process)
    }

    pub fn describe_confinement(&self) -> String {
        let flaws = self.flaws.join("; ");
        let Some(sandbox) = &self.sandbox else {
            let why = if self.needs_consent() {
                &flaws
            } else {
                "--isolation process"
            };
            return format!("checks have the worker's own rights ({why})");
        };
        let mut said = format!("checks run in a sandbox ({})", sandbox.name());
        if !sandbox.plan.has_loopback() {
            said += " that has no loopback";
        }
        if !flaws.is_empty() {
            said += &format!(", since a better one does not work here ({flaws})");
        }
        said
    }
}
