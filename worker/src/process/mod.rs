//! Running a program so that nothing outlives it.
//!
//! Each program is started by a supervisor: this same executable, run again with a [`Launch`] on its stdin. That pipe
//! then stays open as a lifeline. When it closes, because of a timeout or because this process died, or when the
//! program ends, the supervisor ends everything that the program started.

mod capture;
mod environment;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod python;
mod supervisor;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};
use std::thread::JoinHandle;
use std::time::Duration;

use agentloop_proto::{Context, Result};
pub use environment::{Environment, own_environment, short_environment};
#[cfg(target_os = "linux")]
pub use os::wait_for;
pub use os::{VENV_PROGRAMS, find_claude};
pub use python::find_python;
use serde::{Deserialize, Serialize};
pub use supervisor::supervise_if_asked;

use crate::sandbox::Plan;

/// What shells exit with when a program was found but could not be run.
pub const CANNOT_START: i32 = 126;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    /// Empty to only try the sandbox.
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// The whole environment.
    pub env: BTreeMap<String, String>,
    /// Default: no input.
    pub stdin: Option<PathBuf>,
    /// Default: together with stderr.
    pub stdout: Option<PathBuf>,
    pub sandbox: Option<Plan>,
}

impl Launch {
    pub fn new(program: &Path, cwd: &Path, env: BTreeMap<String, String>) -> Self {
        Self {
            program: program.into(),
            cwd: cwd.into(),
            env,
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Finished {
    /// `None` after a timeout. A signal counts as 128 plus its number.
    pub code: Option<i32>,
    /// The start and the end of stdout and stderr.
    pub output: String,
}

/// Dropping it ends the program and waits until that is done.
struct Supervised {
    lifeline: Option<ChildStdin>,
    waiter: Option<JoinHandle<()>>,
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.lifeline = None;
        self.waiter.take().map(JoinHandle::join);
    }
}

pub async fn run(launch: &Launch, timeout: Duration) -> Result<Finished> {
    const DOING: &str = "cannot start a command";
    let (reader, writer) = std::io::pipe().context(DOING)?;
    let mut command = Command::new(os::own_executable().context(DOING)?);
    command
        .arg(supervisor::ARGUMENT)
        .env_clear()
        .envs(environment::for_supervisor());
    command
        .stdin(Stdio::piped())
        .stdout(writer.try_clone().context(DOING)?)
        .stderr(writer);
    let mut child = os::detach(&mut command).spawn().context(DOING)?;
    // It holds our copies of the pipe, which would keep the reader from ever seeing the end.
    drop(command);
    let capture = capture::Capture::start(reader);
    let mut lifeline = child.stdin.take();
    let (exited, exit) = tokio::sync::oneshot::channel();
    let waiter = std::thread::spawn(move || drop(exited.send(child.wait().map(os::exit_code))));
    let request = serde_json::to_string(launch).context(DOING)? + "\n";
    lifeline
        .as_mut()
        .map(|pipe| pipe.write_all(request.as_bytes()))
        .transpose()
        .context(DOING)?;
    let supervised = Supervised {
        lifeline,
        waiter: Some(waiter),
    };
    let code = match tokio::time::timeout(timeout, exit).await {
        Ok(exit) => Some(exit.context(DOING)?.context(DOING)?),
        Err(_) => None,
    };
    drop(supervised);
    Ok(Finished {
        code,
        output: os::decode_output(&capture.finish()),
    })
}
