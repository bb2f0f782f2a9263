//! The supervisor's side.

use std::io::{self, BufRead, Write};
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio, exit};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use crate::container::inside::{self, SURVEY_ARGUMENT};
use crate::environment::own_environment;
use crate::launch::{
    Ending, INNER_SUPERVISOR_ARGUMENT, Launch, Relayed, Report, SPARE_SUPERVISOR_ARGUMENT,
    SUPERVISOR_ARGUMENT, Service, StartFailure,
};
use crate::limits::watch::Watch;
use crate::order::{Order, Pipes};
use crate::os;
use crate::sandbox::canaries::{self, CANARY_ARGUMENT};
use crate::sandbox::mechanism::{Mechanism, Sandbox};
use crate::service::{self, StartedService};

/// How often a service that is starting is tried.
const SERVICE_POLL: Duration = Duration::from_millis(10);
/// A sandbox's own program gets this long to tidy up once its command has ended.
const WRAPPERS_GRACE: Duration = Duration::from_secs(5);
const TIME_TO_UNDO: Duration = Duration::from_secs(60);
const FOR_EVER: Duration = Duration::from_secs(1 << 30);

/// Call it first in `main`, before any thread exists. It returns only if this process is no
/// supervisor.
pub fn supervise_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    let first = arguments.next().unwrap_or_default();
    let second = arguments.next().unwrap_or_default();
    let supervisor = match first.to_str() {
        Some(SUPERVISOR_ARGUMENT) => Supervisor::for_worker(),
        Some(SPARE_SUPERVISOR_ARGUMENT) => Supervisor::spare(&second.to_string_lossy()),
        Some(INNER_SUPERVISOR_ARGUMENT) => Supervisor::inside(Path::new(&second)),
        Some(CANARY_ARGUMENT) => exit(canaries::try_each(&second.to_string_lossy())),
        Some(SURVEY_ARGUMENT) => exit(inside::list_programs(Path::new(&second))),
        _ => return,
    };
    let code = match supervisor {
        Ok(supervisor) => supervisor.supervise(),
        Err(failure) => report_ending(Ending::NotStarted(failure)),
    };
    exit(code);
}

fn report(report: &Report) {
    // If this cannot be written, the worker is gone and nobody is left to tell.
    let _ = writeln!(io::stdout(), "{}", serde_json::json!(report));
}

/// Returns the code to exit with.
fn report_ending(ending: Ending) -> i32 {
    report(&Report::Ended(ending));
    0
}

fn own_failure(error: impl ToString) -> StartFailure {
    StartFailure::Supervisor {
        cause: error.to_string(),
    }
}

fn sandboxes_failure(error: io::Error) -> StartFailure {
    StartFailure::Sandbox {
        cause: error.to_string(),
    }
}

fn read_order() -> Result<Order, StartFailure> {
    let mut line = String::new();
    let read = io::stdin().lock().read_line(&mut line);
    read.map_err(own_failure)?;
    serde_json::from_str(&line).map_err(own_failure)
}

/// What the other threads tell the main one.
enum Event {
    Exited(i32),
    /// The worker has closed our stdin.
    LifelineCut,
}

struct Supervisor {
    order: Order,
    has_lifeline: bool,
    is_spare: bool,
    watch: Option<Watch>,
    sender: Sender<Event>,
    events: Receiver<Event>,
    services: Vec<StartedService>,
    /// The ids of the services and the program.
    started: Vec<u32>,
}

impl Supervisor {
    fn for_worker() -> Result<Self, StartFailure> {
        let order = read_order()?;
        os::prepare_supervisor().map_err(own_failure)?;
        if let Some(Sandbox {
            mechanism, plan, ..
        }) = &order.sandbox
        {
            let apart = mechanism.confinement().set_apart(plan.network);
            apart.map_err(sandboxes_failure)?;
        }
        Self::new(order)
    }

    fn spare(mechanism: &str) -> Result<Self, StartFailure> {
        let mechanism: Mechanism = serde_json::from_str(mechanism).map_err(own_failure)?;
        os::prepare_supervisor().map_err(own_failure)?;
        let apart = mechanism.confinement().set_apart(false);
        // A failure waits for the order, so that the worker hears of it.
        let order = read_order()?;
        apart.map_err(sandboxes_failure)?;
        Ok(Self {
            is_spare: true,
            ..Self::new(order)?
        })
    }

    fn inside(file: &Path) -> Result<Self, StartFailure> {
        os::prepare_supervisor().map_err(own_failure)?;
        let bytes = std::fs::read(file).map_err(own_failure)?;
        let Relayed {
            mut launch,
            inherited,
            is_in_container,
        } = serde_json::from_slice(&bytes).map_err(own_failure)?;
        let mut env = own_environment();
        env.retain(|name, _| inherited.iter().any(|it| name.to_uppercase().contains(it)));
        for service in &mut launch.services {
            service.env.extend(env.clone());
        }
        launch.env.extend(env);
        let mut supervisor = Self::new(Order {
            launch,
            sandbox: None,
            pipes: Pipes::Captured,
        })?;
        // On Windows, sandbox-runtime promises no stdin, and its Job Object ends what is inside.
        supervisor.has_lifeline = !cfg!(windows);
        if is_in_container {
            inside::shield_supervisor().map_err(sandboxes_failure)?;
        }
        Ok(supervisor)
    }

    fn new(order: Order) -> Result<Self, StartFailure> {
        if order.launch.allowance.is_some() {
            Watch::prepare();
        }
        if let Some(Sandbox {
            mechanism, plan, ..
        }) = &order.sandbox
        {
            let entered = mechanism.confinement().enter(plan);
            entered.map_err(sandboxes_failure)?;
        }
        let watch = order.launch.allowance.clone().map(Watch::begin);
        let (sender, events) = mpsc::channel();
        Ok(Self {
            watch: watch.transpose().map_err(own_failure)?,
            order,
            has_lifeline: true,
            is_spare: false,
            sender,
            events,
            services: Vec::new(),
            started: Vec::new(),
        })
    }

    /// Returns the code to exit with.
    fn supervise(mut self) -> i32 {
        let mut ending = self.run().unwrap_or_else(|early| early);
        if let Ending::Exited(code) = ending {
            service::stop_all(&mut self.services, code != 0);
        }
        let mut is_alone = false;
        if self.order.launch.undo_args.is_empty() {
            is_alone = os::end_descendants(&self.started);
        } else if ending != Ending::Exited(0) {
            os::end_descendants(&self.started);
            undo(&self.order.launch);
        }
        if let (Ending::Exited(code), Some(watch)) = (&ending, &mut self.watch)
            && let Some(excess) = watch.last_look(*code != 0)
        {
            ending = Ending::Stopped(excess);
        }
        match (self.order.pipes, ending) {
            (Pipes::Dialogue | Pipes::Relayed, Ending::Exited(code)) => code,
            (Pipes::Dialogue | Pipes::Relayed, Ending::TimedOut) => 1,
            (Pipes::Captured, ending) if self.is_spare && is_alone => {
                os::close_output();
                report(&Report::Closed(ending));
                0
            }
            (_, ending) => report_ending(ending),
        }
    }

    /// An error is an ending that came before the program's start.
    fn run(&mut self) -> Result<Ending, Ending> {
        let (to_program, lines) = mpsc::channel();
        let sender = self.sender.clone();
        let has_lifeline = self.has_lifeline;
        std::thread::spawn(move || {
            if has_lifeline {
                hold_lifeline(to_program);
                // The main thread may be ending already.
                let _ = sender.send(Event::LifelineCut);
            }
        });

        for service in std::mem::take(&mut self.order.launch.services) {
            match self.start_service(service) {
                Err(Ending::NotStarted(failure)) if self.order.launch.can_do_without_services => {
                    eprintln!("[{failure}]");
                }
                started => started?,
            }
        }
        if self.order.launch.program.as_os_str().is_empty() {
            return Ok(Ending::Exited(0));
        }
        let input = self.start_program().map_err(Ending::NotStarted)?;
        if let Some(input) = input {
            std::thread::spawn(move || pass_on(lines, input));
        }
        let ending = self.wait(FOR_EVER).unwrap_or(Ending::TimedOut);
        if ending == Ending::TimedOut && self.order.pipes == Pipes::Relayed {
            // Its stdin is closed now too, upon which the inner supervisor ends.
            return Ok(self.wait(WRAPPERS_GRACE).unwrap_or(ending));
        }
        Ok(ending)
    }

    fn restrict(&self, command: &mut Command) -> Result<(), StartFailure> {
        let Some(Sandbox {
            mechanism, plan, ..
        }) = &self.order.sandbox
        else {
            return Ok(());
        };
        let restricted = mechanism.confinement().restrict(command, plan);
        restricted.map_err(sandboxes_failure)
    }

    fn start_service(&mut self, service: Service) -> Result<(), Ending> {
        let mut command = Command::new(&service.program);
        self.restrict(&mut command).map_err(Ending::NotStarted)?;
        let mut started = StartedService::start(service, command).map_err(Ending::NotStarted)?;
        self.started.push(started.id());
        while !started.is_ready().map_err(Ending::NotStarted)? {
            if let Some(ending) = self.wait(SERVICE_POLL) {
                return Err(ending);
            }
        }
        self.services.push(started);
        Ok(())
    }

    /// Returns its stdin, if it has one.
    fn start_program(&mut self) -> Result<Option<ChildStdin>, StartFailure> {
        let Launch {
            program,
            args,
            cwd,
            env,
            ..
        } = &self.order.launch;
        let mut command = Command::new(program);
        command.args(args).current_dir(cwd).env_clear().envs(env);
        match self.order.pipes {
            Pipes::Captured => command.stdin(Stdio::null()).stdout(io::stderr()),
            Pipes::Dialogue | Pipes::Relayed => command.stdin(Stdio::piped()),
        };
        self.restrict(&mut command)?;
        let mut child = os::spawn(&mut command).map_err(|error| StartFailure::Program {
            program: program.display().to_string(),
            cause: error.to_string(),
        })?;
        self.started.push(child.id());
        if self.order.pipes == Pipes::Captured {
            report(&Report::Running);
        }
        let input = child.stdin.take();
        let sender = self.sender.clone();
        std::thread::spawn(move || {
            // The main thread may be ending already.
            let _ = sender.send(Event::Exited(os::wait(child).unwrap_or(1)));
        });
        Ok(input)
    }

    /// Keeps watch for this long, or until something ends the command.
    fn wait(&mut self, length: Duration) -> Option<Ending> {
        let deadline = Instant::now() + length;
        while Instant::now() < deadline {
            let mut until = deadline;
            if let Some(watch) = &mut self.watch {
                if let Some(excess) = watch.look() {
                    return Some(Ending::Stopped(excess));
                }
                until = until.min(watch.next_look());
            }
            let pause = until.saturating_duration_since(Instant::now());
            match self.events.recv_timeout(pause) {
                Ok(Event::Exited(code)) => return Some(Ending::Exited(code)),
                Ok(Event::LifelineCut) => return Some(Ending::TimedOut),
                Err(_) => {}
            }
        }
        None
    }
}

fn undo(launch: &Launch) {
    let mut command = Command::new(&launch.program);
    command
        .args(&launch.undo_args)
        .env_clear()
        .envs(&launch.env);
    // It complains if there is nothing to undo.
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let (sender, done) = mpsc::channel();
    std::thread::spawn(move || sender.send(command.status()));
    if !matches!(done.recv_timeout(TIME_TO_UNDO), Ok(Ok(_))) {
        // The worker may be gone.
        let _ = writeln!(
            io::stderr(),
            "[{} did not tidy up]",
            launch.program.display()
        );
    }
}

/// Returns when the worker closes our stdin. Until then its lines go on to the program, through
/// another thread, so that a program that has stopped reading cannot keep us from noticing.
fn hold_lifeline(to_program: Sender<String>) {
    for line in io::stdin().lines().map_while(Result::ok) {
        // A program that has closed its stdin wants no more.
        let _ = to_program.send(line);
    }
}

fn pass_on(lines: Receiver<String>, mut input: ChildStdin) {
    for line in lines {
        if writeln!(input, "{line}").is_err() {
            return;
        }
    }
}
