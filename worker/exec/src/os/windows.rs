//! Processes on Windows.

use std::io;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use windows_sys::Win32::Globalization::CP_UTF8;
use windows_sys::Win32::System::Console::SetConsoleOutputCP;
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

pub const VENV_PROGRAMS: &str = "Scripts";
pub const PYTHON_NAMES: &[&str] = &["python", "python3", "py"];
pub const SHELL_NAME: &str = "PowerShell";

pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Prefers the real program to npm's `claude.cmd`, which passes its arguments through cmd.exe.
pub fn find_claude() -> Option<PathBuf> {
    // The only error of `which` is that there is no such program.
    let mut candidates = Vec::from_iter(which::which("claude.exe"));
    if let Ok(shim) = which::which("claude") {
        let behind_shim = r"node_modules\@anthropic-ai\claude-code\bin\claude.exe";
        candidates.push(shim.with_file_name(behind_shim));
        candidates.push(shim);
    }
    if let Some(home) = std::env::home_dir() {
        candidates.push(home.join(r".local\bin\claude.exe"));
    }
    candidates.into_iter().find(|program| program.is_file())
}

/// The words that run a line of shell.
pub fn shell_command(line: &str) -> Vec<String> {
    let words = [
        "powershell",
        "-NoProfile",
        "-NonInteractive",
        "-Command",
        line,
    ];
    words.map(String::from).into()
}

/// A folder for `PATH` in which `python` is this Python.
pub fn python_folder(python: &Path, spare_folder: &Path) -> io::Result<PathBuf> {
    Ok(python.parent().unwrap_or(spare_folder).into())
}

/// Gives the supervisor a hidden console of its own, so that Ctrl-C reaches only the worker.
pub fn detach(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

/// Puts this process into a Job Object that kills its members when this process ends, however it
/// ends. Programs write in their console's code page, such as 874 for Thai, so that becomes UTF-8.
#[allow(unsafe_code)]
pub fn prepare_supervisor() -> io::Result<()> {
    // SAFETY: it takes no pointer. It fails only where there is no console to write for.
    unsafe { SetConsoleOutputCP(CP_UTF8) };
    let mut limits = win32job::ExtendedLimitInfo::new();
    let job = win32job::Job::create_with_limit_info(limits.limit_kill_on_job_close())?;
    job.assign_current_process()?;
    // The handle stays open for as long as this process lives.
    job.into_handle();
    Ok(())
}

pub fn spawn(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

pub fn wait(mut child: Child) -> io::Result<i32> {
    child.wait().map(exit_code)
}

/// The Job Object does it.
pub fn end_descendants(_: u32) {}
