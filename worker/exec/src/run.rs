//! The worker's side of a supervisor.

use std::io::{self, Read, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::thread::JoinHandle;
use std::time::Duration;

use agentloop_proto::{Context, Result};
use tokio::sync::oneshot;

use crate::capture::{Capture, Listener};
use crate::environment;
use crate::launch::{CANNOT_START, Ending, Finished, Launch, Order, SUPERVISOR_ARGUMENT};
use crate::os;

/// Runs a program with no input, until it ends or its time is up.
pub async fn run(launch: &Launch, timeout: Duration) -> Result<Finished> {
    run_heard(launch, timeout, None).await
}

/// As [`run`]. The listener gets the whole output, of which [`Finished`] keeps only the ends.
pub async fn run_heard(
    launch: &Launch,
    timeout: Duration,
    listener: Option<Listener>,
) -> Result<Finished> {
    tracing::debug!(program = ?launch.program, confined = launch.sandbox.is_some(), "starting");
    let Started {
        supervisor,
        exit,
        capture,
        mut stdout,
    } = start(launch, false, listener).context("cannot start a command")?;
    let waited = crate::awake::timeout(timeout, exit).await;
    drop(supervisor);
    let output = capture.finish();

    let Some(exit) = waited else {
        return Ok(Finished {
            ending: Ending::TimedOut,
            output,
        });
    };
    let code = exit
        .context("lost a command")?
        .context("cannot wait for a command")?;
    if code == CANNOT_START {
        let mut report = Vec::new();
        stdout
            .read_to_end(&mut report)
            .context("cannot read the supervisor's report")?;
        // With no report, the program itself chose this exit code.
        if let Ok(failure) = serde_json::from_slice(&report) {
            return Ok(Finished::not_started(failure));
        }
    }
    Ok(Finished {
        ending: Ending::Exited(code),
        output,
    })
}

/// A running supervisor. Dropping it ends the program, and waits until that is done.
pub(crate) struct Supervisor {
    lifeline: Option<ChildStdin>,
    waiter: Option<JoinHandle<()>>,
}

impl Supervisor {
    pub fn send_line(&mut self, line: &str) -> io::Result<()> {
        let lifeline = self.lifeline.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        lifeline.write_all(format!("{line}\n").as_bytes())
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.lifeline = None;
        if let Some(waiter) = self.waiter.take()
            && waiter.join().is_err()
        {
            tracing::warn!("the thread that waits for a command panicked");
        }
    }
}

pub(crate) struct Started {
    pub supervisor: Supervisor,
    pub exit: oneshot::Receiver<io::Result<i32>>,
    /// The supervisor's stderr, which is where the program's output goes.
    pub capture: Capture,
    pub stdout: ChildStdout,
}

pub(crate) fn start(
    launch: &Launch,
    is_dialogue: bool,
    listener: Option<Listener>,
) -> io::Result<Started> {
    let order = serde_json::to_string(&Order {
        launch: launch.clone(),
        is_dialogue,
    })?;
    let mut command = Command::new(os::own_executable()?);
    command
        .arg(SUPERVISOR_ARGUMENT)
        .env_clear()
        .envs(environment::for_supervisor())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    os::detach(&mut command);
    let mut child = command.spawn()?;

    let lifeline = child.stdin.take();
    let stdout = child.stdout.take().expect("stdout is piped");
    let capture = Capture::start(child.stderr.take().expect("stderr is piped"), listener);
    let (exited, exit) = oneshot::channel();
    let waiter = std::thread::spawn(move || {
        // After a timeout nobody listens any more.
        let _ = exited.send(child.wait().map(os::exit_code));
    });
    let mut supervisor = Supervisor {
        lifeline,
        waiter: Some(waiter),
    };
    supervisor.send_line(&order)?;
    Ok(Started {
        supervisor,
        exit,
        capture,
        stdout,
    })
}
