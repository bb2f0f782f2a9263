//! The supervisor's side.

use std::fs::File;
use std::io;
use std::io::BufRead;
use std::process::{Command, Stdio, exit};

use super::{CANNOT_START, Launch, os};
use crate::sandbox;

pub const ARGUMENT: &str = "--supervise-one-command";

/// Call it first in `main`, before any thread exists. It returns only if this process is no supervisor.
pub fn supervise_if_asked() {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|first| first == ARGUMENT)
    {
        exit(supervise().unwrap_or_else(|error| {
            eprintln!("agentloop: {error}");
            CANNOT_START
        }));
    }
}

fn supervise() -> io::Result<i32> {
    let mut request = String::new();
    io::stdin().lock().read_line(&mut request)?;
    let launch: Launch = serde_json::from_str(&request)?;
    let mut command = Command::new(&launch.program);
    command
        .args(&launch.args)
        .current_dir(&launch.cwd)
        .env_clear()
        .envs(&launch.env);
    command.stdin(
        launch
            .stdin
            .as_ref()
            .map(File::open)
            .transpose()?
            .map_or(Stdio::null(), Stdio::from),
    );
    command.stdout(
        launch
            .stdout
            .as_ref()
            .map(File::create)
            .transpose()?
            .map_or(Stdio::inherit(), Stdio::from),
    );
    os::adopt_descendants()?;
    if let Some(plan) = &launch.sandbox {
        sandbox::enter(plan)
            .map_err(|error| io::Error::other(format!("cannot enter the sandbox: {error}")))?;
    }
    if launch.program.as_os_str().is_empty() {
        return Ok(0);
    }
    let child = os::spawn(&mut command).map_err(|error| {
        io::Error::other(format!(
            "cannot start {}: {error}",
            launch.program.display()
        ))
    })?;
    let id = child.id();
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        os::end_descendants(id);
        exit(1);
    });
    let code = os::wait(child)?;
    os::end_descendants(id);
    Ok(code)
}
