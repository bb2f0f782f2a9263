//! Processes on Linux and macOS.

use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use agentloop_disk as disk;
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, setsid};

pub const VENV_PROGRAMS: &str = "bin";
pub const PYTHON_NAMES: &[&str] = &["python3", "python"];
pub const SHELL_NAME: &str = "shell";

pub fn own_executable() -> io::Result<PathBuf> {
    // This one still works after an upgrade has replaced the file.
    if cfg!(target_os = "linux") {
        Ok("/proc/self/exe".into())
    } else {
        std::env::current_exe()
    }
}

/// The words that run a line of shell.
pub fn shell_command(line: &str) -> Vec<String> {
    let shell = if Path::new("/bin/bash").exists() {
        "/bin/bash"
    } else {
        "/bin/sh"
    };
    vec![shell.into(), "-c".into(), line.into()]
}

/// A folder for `PATH` in which `python` is this Python, whatever its own name. It is a script in
/// `spare_folder`, since a link would hide from Python the environment that it belongs to.
pub fn python_folder(python: &Path, spare_folder: &Path) -> io::Result<PathBuf> {
    let quoted = python.to_string_lossy().replace('\'', r"'\''");
    let script = spare_folder.join("python");
    if !script.exists() {
        let mut file = disk::create_file(&script, true)?;
        writeln!(file, "#!/bin/sh\nexec '{quoted}' \"$@\"")?;
    }
    Ok(spare_folder.into())
}

/// The supervisor leaves our session by itself.
pub fn detach(_: &mut Command) {}

pub fn decode_output(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn exit_code(status: ExitStatus) -> i32 {
    match status.signal() {
        Some(signal) => 128 + signal,
        None => status.code().unwrap_or(1),
    }
}

/// Without a terminal, no command can prompt on one, and Ctrl-C reaches only the worker.
pub fn prepare_supervisor() -> io::Result<()> {
    setsid()?;
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;
    Ok(())
}

pub fn spawn(command: &mut Command) -> io::Result<Child> {
    command.process_group(0).spawn()
}

/// Waits for a child, and meanwhile reaps the orphans that came to us.
pub fn wait_for(child: Pid) -> io::Result<i32> {
    loop {
        match waitpid(None, None) {
            Ok(WaitStatus::Exited(ended, code)) if ended == child => return Ok(code),
            Ok(WaitStatus::Signaled(ended, signal, _)) if ended == child => {
                return Ok(128 + signal as i32);
            }
            // The other thread has reaped it, which it does only to end it.
            Err(Errno::ECHILD) => return Ok(1),
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

pub fn wait(child: Child) -> io::Result<i32> {
    wait_for(Pid::from_raw(child.id() as i32))
}

/// A process that left the group becomes our child when its parent dies, so killing children until
/// none is left gets them all.
pub fn end_descendants(group: u32) {
    // Killing fails only for what has ended already.
    let _ = killpg(Pid::from_raw(group as i32), Signal::SIGKILL);
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(5) {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Err(Errno::ECHILD) => return,
            Ok(WaitStatus::StillAlive) => {
                for child in children() {
                    // As above.
                    let _ = kill(child, Signal::SIGKILL);
                }
                std::thread::sleep(Duration::from_millis(1));
            }
            _ => {}
        }
    }
}

fn children() -> Vec<Pid> {
    let me = std::process::id().to_string();
    let mut children = Vec::new();
    for name in disk::names_in(Path::new("/proc")) {
        // Other entries are no processes, and a process may end while we look.
        let Ok(id) = name.parse() else { continue };
        let Ok(stat) = std::fs::read(format!("/proc/{id}/stat")) else {
            continue;
        };
        // The line is "ID (NAME) STATE PARENT ...", and the name may hold anything.
        let stat = String::from_utf8_lossy(&stat);
        let after_name = stat.rsplit(") ").next().unwrap_or_default();
        if after_name.split(' ').nth(1) == Some(&me) {
            children.push(Pid::from_raw(id));
        }
    }
    children
}
