//! The worker's side of a supervisor.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout};
use std::thread::JoinHandle;
use std::time::Duration;

use agentloop_proto::{Context, Result};
use agentloop_text as text;
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::awake;
use crate::capture::{Capture, Listener};
use crate::launch::{Ending, Finished, Launch, Report, SUPERVISOR_ARGUMENT, StartFailure};
use crate::order::{Order, Pipes};
use crate::os;
use crate::sandbox::mechanism::Sandbox;
use crate::spare::{Spare, spawn_supervisor};

/// How long a sandbox may take to be ready. On Windows it first marks each file of the workspace.
const SANDBOX_TIMEOUT: Duration = Duration::from_secs(600);

/// Held by the command whose services use the machine's own ports.
static SHARED_PORTS: Mutex<()> = Mutex::const_new(());

/// Runs a program of the user's own with no input, until it ends or its time is up.
pub async fn run(launch: &Launch, timeout: Duration) -> Result<Finished> {
    run_in(None, launch.clone(), timeout, None).await
}

/// As [`run`], in a sandbox if there is one. The listener gets the whole output, of which
/// [`Finished`] keeps only the ends.
pub async fn run_in(
    sandbox: Option<Sandbox>,
    launch: Launch,
    timeout: Duration,
    listener: Option<Listener>,
) -> Result<Finished> {
    tracing::debug!(program = ?launch.program, confined = sandbox.is_some(), "starting");
    let has_own_ports = sandbox
        .as_ref()
        .is_some_and(|it| it.plan.has_own_loopback());
    let mut _ports = None;
    if !launch.services.is_empty() && !has_own_ports {
        _ports = Some(SHARED_PORTS.lock().await);
    }
    let services = launch.services.iter().map(|service| service.timeout);
    let start_timeout = SANDBOX_TIMEOUT + services.sum::<Duration>();

    let mut order = Order {
        launch,
        sandbox,
        pipes: Pipes::Captured,
    };
    let mut _wrappers_folder = None;
    if let Some(Sandbox {
        mechanism, plan, ..
    }) = &order.sandbox
        && let Some(wrapped) = mechanism.confinement().wrap(&order.launch, plan)?
    {
        _wrappers_folder = Some(wrapped.folder);
        order.launch = wrapped.launch;
        if wrapped.relays {
            order.pipes = Pipes::Relayed;
        }
    }
    let Started {
        mut supervisor,
        exit,
        capture,
        stdout,
    } = start(&order, listener).context("cannot start a command")?;
    let heard = hear(stdout, start_timeout, timeout).await;
    if matches!(heard, Heard::Closed(_)) {
        supervisor.waiter = None;
    }
    drop(supervisor);
    let mut output = capture.finish();

    let ending = match heard {
        Heard::Ended(ending) | Heard::Closed(ending) => ending,
        Heard::Nothing => {
            let cause = text::one_line(&std::mem::take(&mut output), 1000);
            Ending::NotStarted(StartFailure::Sandbox { cause })
        }
        Heard::OnlyTheStart => {
            let code = exit.await.context("lost a command")?;
            // Its supervisor was killed, so it cannot count as a success.
            Ending::Exited(code.context("cannot wait for a command")?.max(1))
        }
    };
    if let Ending::NotStarted(failure) = &ending {
        output = format!("{failure}\n{output}").trim_end().into();
    }
    Ok(Finished { ending, output })
}

/// What a supervisor has reported when there is no more to wait for.
enum Heard {
    Nothing,
    OnlyTheStart,
    Ended(Ending),
    /// See [`Report::Closed`].
    Closed(Ending),
}

async fn hear(stdout: ChildStdout, start_timeout: Duration, timeout: Duration) -> Heard {
    let (sender, mut reports) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
            // A sandbox's own program may print other things, and after a timeout nobody listens.
            if let Ok(report) = serde_json::from_slice::<Report>(&line) {
                let _ = sender.send(report);
            }
        }
    });
    match awake::timeout(start_timeout, reports.recv()).await {
        Some(Some(Report::Running)) => {}
        Some(Some(Report::Ended(ending))) => return Heard::Ended(ending),
        Some(Some(Report::Closed(ending))) => return Heard::Closed(ending),
        Some(None) | None => return Heard::Nothing,
    }
    match awake::timeout(timeout, reports.recv()).await {
        Some(Some(Report::Ended(ending))) => Heard::Ended(ending),
        Some(Some(Report::Closed(ending))) => Heard::Closed(ending),
        Some(Some(Report::Running) | None) => Heard::OnlyTheStart,
        None => Heard::Ended(Ending::TimedOut),
    }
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

pub(crate) fn start(order: &Order, listener: Option<Listener>) -> io::Result<Started> {
    let line = serde_json::to_string(order)?;
    let spare = order.sandbox.as_ref().and_then(Sandbox::spare);
    let mut child = match spare.and_then(Spare::take) {
        Some(waiting) => waiting,
        None => spawn_supervisor(&[SUPERVISOR_ARGUMENT])?,
    };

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
    supervisor.send_line(&line)?;
    if let Some(spare) = spare {
        spare.refill();
    }
    Ok(Started {
        supervisor,
        exit,
        capture,
        stdout,
    })
}
