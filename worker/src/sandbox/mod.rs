//! What a check may touch. The worker makes a [`Plan`], and the command's supervisor carries it out.

#[cfg(target_os = "linux")]
mod linux;
mod toolchains;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agentloop_proto::{Error, Result};
use agentloop_spec::Isolation;
#[cfg(target_os = "linux")]
pub use linux::enter;
use serde::{Deserialize, Serialize};

use crate::process;
use crate::process::{Environment, Launch};

#[cfg(not(target_os = "linux"))]
pub fn enter(_: &Plan) -> std::io::Result<()> {
    Err(std::io::Error::other("only Linux has one"))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Level {
    /// Namespaces: a private view of files, processes and the network.
    Full,
    /// Landlock alone: files are guarded, but the network and other processes are in reach.
    FilesOnly,
}

/// Where rules overlap, the one for the longer path holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
    Hidden,
    /// An empty folder that lasts as long as the command.
    Private,
    /// Another name for a path that has a rule of its own.
    LinkTo(PathBuf),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    pub level: Level,
    pub paths: BTreeMap<PathBuf, Access>,
    pub network: bool,
}

impl Plan {
    /// The rule that holds for a path.
    pub fn access(&self, path: &Path) -> Option<&Access> {
        path.ancestors().find_map(|above| self.paths.get(above))
    }

    pub fn allow(&mut self, path: &Path, access: Access) {
        let Ok(real) = path.canonicalize() else {
            return;
        };
        if real != path
            && path.is_absolute()
            && !matches!(
                self.access(path),
                Some(Access::Read | Access::Write | Access::LinkTo(_))
            )
        {
            self.paths.insert(path.into(), Access::LinkTo(real.clone()));
        }
        if self.access(&real) != Some(&access) {
            self.paths.insert(real, access);
        }
    }

    pub fn hide(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize()
            && self.access(&real) == Some(&Access::Read)
        {
            self.paths.insert(real, Access::Hidden);
        }
    }
}

/// What this machine can do.
#[derive(Debug, Clone, Default)]
pub struct Sandbox {
    /// The rules for every job.
    pub plan: Option<Plan>,
    /// Why it is less than full.
    pub shortfall: Option<String>,
}

impl Sandbox {
    /// Tries each level for real. `wanted` is `--isolation`.
    pub async fn probe(
        wanted: Option<Isolation>,
        env: &Environment,
        python: Option<&Path>,
        readable: &[PathBuf],
    ) -> Result<Self> {
        let mut sandbox = Self::default();
        if wanted == Some(Isolation::Process) {
            return Ok(sandbox);
        }
        if cfg!(target_os = "linux") {
            let mut plan = toolchains::plan(env, python, readable);
            for level in [Level::Full, Level::FilesOnly] {
                plan.level = level;
                let tried = process::run(
                    &Launch {
                        sandbox: Some(plan.clone()),
                        ..Launch::default()
                    },
                    Duration::from_secs(20),
                )
                .await?;
                if tried.code == Some(0) {
                    sandbox.plan = Some(plan);
                    break;
                }
                sandbox
                    .shortfall
                    .get_or_insert(tried.output.trim().trim_start_matches("agentloop: ").into());
            }
        } else {
            sandbox.shortfall = Some("only Linux has a sandbox".into());
        }
        match &sandbox.shortfall {
            Some(why) if wanted.is_some() => Err(Error::bad_input(format!(
                "--isolation sandbox is not possible here: {why}"
            ))),
            _ => Ok(sandbox),
        }
    }

    /// Only the full level is called a sandbox.
    pub fn isolation(&self) -> Isolation {
        if self
            .plan
            .as_ref()
            .is_some_and(|plan| plan.level == Level::Full)
        {
            Isolation::Sandbox
        } else {
            Isolation::Process
        }
    }

    pub fn describe(&self) -> String {
        match (&self.plan, &self.shortfall) {
            (Some(_), None) => "checks run in a sandbox".into(),
            (Some(_), Some(why)) => {
                format!(
                    "Landlock guards files, but checks can reach the network and other processes ({why})"
                )
            }
            (None, why) => {
                format!(
                    "checks have the worker's own rights ({})",
                    why.as_deref().unwrap_or("--isolation process")
                )
            }
        }
    }
}
