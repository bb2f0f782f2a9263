//! The supervisor's side.

use std::io::{self, BufRead, Write};
use std::process::{ChildStdin, Command, Stdio, exit};
use std::sync::mpsc;

use crate::launch::{CANNOT_START, Order, SUPERVISOR_ARGUMENT, StartFailure};
use crate::os;
use crate::sandbox::enter::enter;

/// Call it first in `main`, before any thread exists. It returns only if this process is no
/// supervisor.
pub fn supervise_if_asked() {
    let first_argument = std::env::args_os().nth(1);
    if first_argument.is_none_or(|first| first != SUPERVISOR_ARGUMENT) {
        return;
    }
    match supervise() {
        Ok(code) => exit(code),
        Err(failure) => {
            // If this cannot be written, the worker is gone and nobody is left to tell.
            let _ = writeln!(io::stdout(), "{}", serde_json::json!(failure));
            exit(CANNOT_START);
        }
    }
}

fn own_failure(error: io::Error) -> StartFailure {
    StartFailure::Supervisor {
        cause: error.to_string(),
    }
}

fn read_order() -> io::Result<Order> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

fn supervise() -> Result<i32, StartFailure> {
    let Order {
        launch,
        is_dialogue,
    } = read_order().map_err(own_failure)?;
    let mut command = Command::new(&launch.program);
    command
        .args(&launch.args)
        .current_dir(&launch.cwd)
        .env_clear()
        .envs(&launch.env);
    if is_dialogue {
        command.stdin(Stdio::piped());
    } else {
        command.stdin(Stdio::null()).stdout(io::stderr());
    }

    os::prepare_supervisor().map_err(own_failure)?;
    if let Some(plan) = &launch.sandbox {
        enter(plan).map_err(|error| StartFailure::Sandbox {
            cause: error.to_string(),
        })?;
    }
    if launch.program.as_os_str().is_empty() {
        return Ok(0);
    }
    let mut child = os::spawn(&mut command).map_err(|error| StartFailure::Program {
        program: launch.program.display().to_string(),
        cause: error.to_string(),
    })?;

    let id = child.id();
    let input = child.stdin.take();
    std::thread::spawn(move || {
        hold_lifeline(input);
        os::end_descendants(id);
        exit(1);
    });
    let code = os::wait(child).map_err(own_failure)?;
    os::end_descendants(id);
    Ok(code)
}

/// Returns when the worker closes our stdin. Until then its lines go on to the program, through
/// another thread, so that a program that has stopped reading cannot keep us from noticing.
fn hold_lifeline(input: Option<ChildStdin>) {
    let (sender, lines) = mpsc::channel::<String>();
    if let Some(mut input) = input {
        std::thread::spawn(move || {
            for line in lines {
                if writeln!(input, "{line}").is_err() {
                    return;
                }
            }
        });
    }
    for line in io::stdin().lines().map_while(Result::ok) {
        // A program that has closed its stdin wants no more.
        let _ = sender.send(line);
    }
}
