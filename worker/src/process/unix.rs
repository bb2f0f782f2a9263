use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use nix::{
    errno::Errno,
    sys::{
        signal::{Signal, kill, killpg},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::{Pid, setsid},
};

pub const VENV_PROGRAMS: &str = "bin";
pub const PYTHON_NAMES: &[&str] = &["python3", "python"];

pub fn own_executable() -> io::Result<PathBuf> {
    // This one still works after an upgrade has replaced the file.
    if cfg!(target_os = "linux") {
        Ok("/proc/self/exe".into())
    } else {
        std::env::current_exe()
    }
}

pub fn find_claude() -> Option<PathBuf> {
    which::which("claude").ok()
}

/// The supervisor leaves our session by itself.
pub fn detach(command: &mut Command) -> &mut Command {
    command
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(1)
}

pub fn decode_output(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// Without a terminal, no command can prompt on one, and Ctrl-C reaches only the worker.
pub fn adopt_descendants() -> io::Result<()> {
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

/// One that left the group becomes our child when its parent dies, so killing children until none is left gets them all.
pub fn end_descendants(group: u32) {
    let _ = killpg(Pid::from_raw(group as i32), Signal::SIGKILL);
    let started = std::time::Instant::now();
    while started.elapsed().as_secs() < 5 {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Err(Errno::ECHILD) => return,
            Ok(WaitStatus::StillAlive) => {
                for child in children() {
                    let _ = kill(child, Signal::SIGKILL);
                }
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            _ => {}
        }
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let me = std::process::id().to_string();
    let is_ours = move |id: &i32| {
        let stat = std::fs::read(format!("/proc/{id}/stat")).unwrap_or_default();
        String::from_utf8_lossy(&stat)
            .rsplit_once(") ")
            .and_then(|(_, fields)| fields.split(' ').nth(1))
            == Some(&me)
    };
    let ids = agentloop_disk::names_in("/proc".as_ref())
        .into_iter()
        .filter_map(|name| name.parse().ok());
    ids.filter(is_ours).map(Pid::from_raw)
}
