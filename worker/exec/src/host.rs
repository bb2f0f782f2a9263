//! What this machine offers to commands, found once when the worker starts.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::{Error, Result};
use agentloop_spec::Isolation;

use crate::environment::{self, Environment};
use crate::python::find_python;
use crate::sandbox::probe::Sandbox;

#[derive(Debug, Clone, Default)]
pub struct HostOptions {
    pub python: Option<PathBuf>,
    pub pass_env: Vec<String>,
    pub sandbox_read: Vec<PathBuf>,
    pub isolation: Option<Isolation>,
}

#[derive(Debug, Clone)]
pub struct Host {
    pub python: Option<PathBuf>,
    pub sandbox: Sandbox,
    /// What every command starts from.
    pub env: Environment,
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
        let sandbox = Sandbox::probe(options.isolation, &env, python.as_deref(), &readable).await?;
        tracing::debug!(
            ?python,
            sandbox = sandbox.describe(),
            "examined this machine"
        );
        Ok(Self {
            python,
            sandbox,
            env,
        })
    }
}
