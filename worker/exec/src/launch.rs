//! What a supervisor is asked to start, and how that can end.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::environment::Environment;
use crate::limits::amounts::{Allowance, Excess};

/// The first argument of a supervisor.
pub(crate) const SUPERVISOR_ARGUMENT: &str = "--supervise-one-command";

/// The first argument of one that is started ahead. The second is its mechanism, as JSON.
pub(crate) const SPARE_SUPERVISOR_ARGUMENT: &str = "--supervise-next-command";

/// The first argument of a supervisor that a sandbox's own program has started. The second is a
/// file that holds a [`Relayed`].
pub(crate) const INNER_SUPERVISOR_ARGUMENT: &str = "--supervise-inside";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    /// Empty to only try the services.
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// The whole environment.
    pub env: Environment,
    /// For the program and its services together.
    pub allowance: Option<Allowance>,
    /// They start first, in this order, and end with the program.
    pub services: Vec<Service>,
    /// Whether the program runs even if a service does not start.
    pub can_do_without_services: bool,
    /// For a program that has a server do its work. Unless it ends well, it is run again with
    /// these, to stop that. If it does end well, its helpers are left to finish tidying up.
    pub undo_args: Vec<String>,
}

/// A server that a program needs beside it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub env: Environment,
    /// It is ready once this port of the loopback takes a connection.
    pub port: u16,
    pub timeout: Duration,
}

impl Launch {
    pub fn new(program: &Path, args: Vec<String>, cwd: &Path, env: Environment) -> Self {
        Self {
            program: program.into(),
            args,
            cwd: cwd.into(),
            env,
            ..Self::default()
        }
    }
}

/// What a supervisor inside a sandbox's own program is to do.
#[derive(Serialize, Deserialize)]
pub(crate) struct Relayed {
    pub launch: Launch,
    /// Variables that the sandbox sets and the program needs: those with one of these in their name.
    pub inherited: Vec<String>,
    pub is_in_container: bool,
}

/// What a supervisor tells the worker. It writes these as lines of JSON on a pipe of its own, so
/// they cannot be mistaken for something that the program printed.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Report {
    /// The sandbox and the services are ready, and the program's time begins.
    Running,
    Ended(Ending),
    /// The same, and all that it started is gone and the output closed. So nobody need wait while
    /// the system takes the sandbox down.
    Closed(Ending),
}

/// Why a program never ran.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum StartFailure {
    #[error("{program}: not found")]
    NotFound { program: String },
    #[error("the folder {folder} does not exist")]
    NoFolder { folder: String },
    #[error("cannot enter the sandbox: {cause}")]
    Sandbox { cause: String },
    #[error("cannot start {program}: {cause}")]
    Program { program: String, cause: String },
    #[error("the service {name:?} {cause}")]
    Service { name: String, cause: String },
    #[error("cannot supervise a command: {cause}")]
    Supervisor { cause: String },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// A signal counts as 128 plus its number.
    Exited(i32),
    TimedOut,
    /// It went past a limit.
    Stopped(Excess),
    NotStarted(StartFailure),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finished {
    pub ending: Ending,
    /// The start and the end of stdout and stderr.
    pub output: String,
}

impl Finished {
    pub fn not_started(failure: StartFailure) -> Self {
        Self {
            output: failure.to_string(),
            ending: Ending::NotStarted(failure),
        }
    }

    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }
}
