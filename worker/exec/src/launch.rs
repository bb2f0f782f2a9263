//! What a supervisor is asked to start, and how that can end.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::environment::Environment;
use crate::sandbox::plan::Plan;

/// The first argument of a supervisor.
pub(crate) const SUPERVISOR_ARGUMENT: &str = "--supervise-one-command";

/// What shells, and the supervisor, exit with when a program could not be run.
pub(crate) const CANNOT_START: i32 = 126;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    /// Empty to only try the sandbox.
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// The whole environment.
    pub env: Environment,
    pub sandbox: Option<Plan>,
}

impl Launch {
    pub fn new(program: &Path, args: Vec<String>, cwd: &Path, env: Environment) -> Self {
        Self {
            program: program.into(),
            args,
            cwd: cwd.into(),
            env,
            sandbox: None,
        }
    }
}

/// The first line on a supervisor's stdin.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub launch: Launch,
    /// The program gets the rest of stdin, and keeps its stdout apart from its stderr.
    pub is_dialogue: bool,
}

/// Why a program never ran. A supervisor writes it, as JSON, on a pipe of its own, so it cannot be
/// mistaken for something that the program printed.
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
    #[error("cannot supervise a command: {cause}")]
    Supervisor { cause: String },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// A signal counts as 128 plus its number.
    Exited(i32),
    TimedOut,
    NotStarted(StartFailure),
}

#[derive(Debug, Clone)]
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
