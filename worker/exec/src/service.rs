//! A service, as its supervisor sees it.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::capture::Capture;
use crate::launch::{Service, StartFailure};
use crate::os;

/// A command that starts a server in the background may end a moment before that listens.
const WAIT_FOR_BACKGROUND: Duration = Duration::from_secs(5);
/// For a database to close its files.
const TIME_TO_STOP: Duration = Duration::from_secs(3);
const SHOWN_BYTES: usize = 3000;

pub struct StartedService {
    service: Service,
    child: Child,
    /// Taken when it is shown.
    output: Option<Capture>,
    deadline: Instant,
}

impl StartedService {
    /// `command` names its program.
    pub fn start(service: Service, command: Command) -> Result<Self, StartFailure> {
        if is_listening(service.port) {
            let cause = format!("cannot have port {}, which is in use", service.port);
            return Err(failure(&service, cause));
        }
        match spawn(&service, command) {
            Ok((child, output)) => Ok(Self {
                deadline: Instant::now() + service.timeout,
                service,
                child,
                output: Some(output),
            }),
            Err(error) => {
                let cause = format!("cannot start {}: {error}", service.program.display());
                Err(failure(&service, cause))
            }
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// An error means that it never will be. Its output has then been shown.
    pub fn is_ready(&mut self) -> Result<bool, StartFailure> {
        let port = self.service.port;
        if is_listening(port) {
            return Ok(true);
        }
        let code = self.child.try_wait().unwrap_or_default().map(os::exit_code);
        if code == Some(0) {
            self.deadline = self.deadline.min(Instant::now() + WAIT_FOR_BACKGROUND);
        }
        let is_late = Instant::now() >= self.deadline;
        let cause = match code {
            None | Some(0) if !is_late => return Ok(false),
            None => {
                let seconds = self.service.timeout.as_secs_f64();
                format!("did not listen on port {port} within {seconds} s")
            }
            Some(code) => format!("ended with exit code {code} before it listened on port {port}"),
        };
        os::ask_to_stop(&mut self.child);
        self.show_output();
        Err(failure(&self.service, cause))
    }

    /// Adds the end of its output to the command's.
    fn show_output(&mut self) {
        let output = self.output.take().map(Capture::finish).unwrap_or_default();
        let cut = output.ceil_char_boundary(output.len().saturating_sub(SHOWN_BYTES));
        // A part of a line could be a part of a secret, which no mask would know.
        let whole_lines = match cut {
            0 => &output,
            _ => output[cut..].split_once('\n').unwrap_or_default().1,
        };
        if !whole_lines.trim().is_empty() {
            let name = &self.service.name;
            eprintln!("[the service {name:?} said:]\n{}", whole_lines.trim_end());
        }
    }
}

/// Lets them end in good order. If the program has failed, one that died under it says why.
pub fn stop_all(services: &mut [StartedService], has_program_failed: bool) {
    for started in services.iter_mut().rev() {
        let is_to_blame = has_program_failed && !is_listening(started.service.port);
        os::ask_to_stop(&mut started.child);
        let deadline = Instant::now() + TIME_TO_STOP;
        // An error says that it has been reaped already.
        while matches!(started.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        if is_to_blame {
            let name = &started.service.name;
            eprintln!("\n[the service {name:?} no longer listens]");
            started.show_output();
        }
    }
}

fn spawn(service: &Service, mut command: Command) -> io::Result<(Child, Capture)> {
    let (reader, writer) = io::pipe()?;
    command
        .args(&service.args)
        .current_dir(&service.cwd)
        .env_clear()
        .envs(&service.env)
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer);
    Ok((os::spawn(&mut command)?, Capture::start(reader, None)))
}

fn failure(service: &Service, cause: String) -> StartFailure {
    StartFailure::Service {
        name: service.name.clone(),
        cause,
    }
}

fn is_listening(port: u16) -> bool {
    let addresses: [SocketAddr; 2] = [
        (Ipv4Addr::LOCALHOST, port).into(),
        (Ipv6Addr::LOCALHOST, port).into(),
    ];
    // Windows takes seconds to refuse a connection.
    let patience = Duration::from_millis(100);
    addresses.iter().any(|address| {
        let connected = TcpStream::connect_timeout(address, patience);
        // A socket that happens to get the very port that it calls connects to itself.
        connected.is_ok_and(|stream| stream.local_addr().is_ok_and(|own| own != *address))
    })
}
