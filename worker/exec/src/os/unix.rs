//! Processes on Linux and macOS.

use std::collections::HashMap;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use agentloop_disk as disk;
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getgid, getuid, setsid};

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

pub fn user_and_group() -> (u32, u32) {
    (getuid().as_raw(), getgid().as_raw())
}

pub fn exit_code(status: ExitStatus) -> i32 {
    match status.signal() {
        Some(signal) => 128 + signal,
        None => status.code().unwrap_or(1),
    }
}

/// Without a terminal, no command can prompt on one, and Ctrl-C reaches only the worker.
pub fn prepare_supervisor() -> io::Result<()> {
    match setsid() {
        // A sandbox's own program has made us a leader already.
        Ok(_) | Err(Errno::EPERM) => {}
        Err(error) => return Err(error.into()),
    }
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

pub fn ask_to_stop(child: &mut Child) {
    // It fails only for what has ended already.
    let _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGTERM);
}

/// A process that left its group becomes our child when its parent dies, so killing children until
/// none is left gets them all. Says whether they are all gone.
pub fn end_descendants(groups: &[u32]) -> bool {
    for group in groups {
        // Killing fails only for what has ended already.
        let _ = killpg(Pid::from_raw(*group as i32), Signal::SIGKILL);
    }
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(5) {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Err(Errno::ECHILD) => return true,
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
    false
}

/// Lets go of stderr, whose reader then sees its end.
pub fn close_output() {
    // Otherwise it closes when this process ends.
    if let Ok(nothing) = std::fs::File::options().write(true).open("/dev/null") {
        let _ = nix::unistd::dup2_stderr(nothing);
    }
}

fn children() -> Vec<Pid> {
    let own = ids_of("self");
    let Some(in_proc) = own.first() else {
        return Vec::new();
    };
    let children = children_by_parent().remove(in_proc).unwrap_or_default();
    let as_we_know_it = |child: &u32| ids_of(&child.to_string()).get(own.len() - 1).copied();
    let ids = children.iter().filter_map(as_we_know_it);
    ids.map(|id| Pid::from_raw(id as i32)).collect()
}

/// A process's id in `/proc`, and then in each namespace down to its own. Those differ where
/// `/proc` is of a namespace above, as in sandbox-runtime.
pub fn ids_of(name_in_proc: &str) -> Vec<u32> {
    // It may have ended.
    let status = std::fs::read(format!("/proc/{name_in_proc}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name));
    // A kernel without namespaces has only the second.
    let ids = field("NSpid:").or(field("Pid:")).unwrap_or_default();
    ids.split_whitespace().flat_map(str::parse).collect()
}

/// Of all processes in sight, by their ids in `/proc`. Empty where there is no `/proc`.
pub fn children_by_parent() -> HashMap<u32, Vec<u32>> {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    for name in disk::names_in(Path::new("/proc")) {
        // Other entries are no processes, and a process may end while we look.
        let Ok(id) = name.parse() else { continue };
        let Ok(stat) = std::fs::read(format!("/proc/{id}/stat")) else {
            continue;
        };
        // The line is "ID (NAME) STATE PARENT ...", and the name may hold anything.
        let stat = String::from_utf8_lossy(&stat);
        let after_name = stat.rsplit(") ").next().unwrap_or_default();
        if let Some(Ok(parent)) = after_name.split(' ').nth(1).map(str::parse) {
            children.entry(parent).or_default().push(id);
        }
    }
    children
}
