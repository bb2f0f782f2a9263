//! What this machine offers to commands, found once when the worker starts.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::{Error, Result};
use agentloop_spec::Isolation;

use crate::process;
use crate::process::Environment;
use crate::sandbox::Sandbox;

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
    pub(crate) env: Environment,
    /// Values that were passed to commands and must not come back in their output.
    pub(crate) secrets: Vec<String>,
}

impl Host {
    pub async fn examine(options: &HostOptions) -> Result<Self> {
        if let Some(pair) = options
            .pass_env
            .iter()
            .find_map(|name| name.split_once('='))
        {
            return Err(Error::bad_input(format!(
                "--pass-env takes a name only. Set {0} in the worker's environment, and pass {0}",
                pair.0
            )));
        }
        if let Some(missing) = options.sandbox_read.iter().find(|path| !path.exists()) {
            return Err(Error::bad_input(format!(
                "--sandbox-read {}: there is no such file or folder",
                missing.display()
            )));
        }
        let readable: Vec<_> = options
            .sandbox_read
            .iter()
            .map(|path| disk::absolute(path))
            .collect::<Result<_>>()?;
        let (python, env) = (
            process::find_python(options.python.as_deref())?,
            process::short_environment(&options.pass_env),
        );
        let sandbox = Sandbox::probe(options.isolation, &env, python.as_deref(), &readable).await?;
        let is_secret = |(name, value): &(&String, &String)| {
            let is_named_so = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL"]
                .iter()
                .any(|word| name.to_uppercase().contains(word));
            is_named_so || value.contains("://") && value.contains('@')
        };
        let secrets = env
            .iter()
            .filter(is_secret)
            .map(|(_, value)| value.clone())
            .collect();
        Ok(Self {
            python,
            sandbox,
            env,
            secrets,
        })
    }
}
