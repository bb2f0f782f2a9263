//! Processes on Windows.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use windows_sys::Win32::Globalization::{CP_UTF8, GetACP};
use windows_sys::Win32::System::Console::SetConsoleOutputCP;
use windows_sys::Win32::System::JobObjects::IsProcessInJob;
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION,
    PROCESS_SYNCHRONIZE, PROCESS_TERMINATE, TerminateProcess, WaitForSingleObject,
};

pub const VENV_PROGRAMS: &str = "Scripts";
pub const PYTHON_NAMES: &[&str] = &["python", "python3", "py"];
pub const SHELL_NAME: &str = "PowerShell";

/// A supervisor and all that it has started. The handle is open for as long as the supervisor lives.
static JOB: OnceLock<win32job::Job> = OnceLock::new();

pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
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

/// Files here have no such owners.
pub fn user_and_group() -> (u32, u32) {
    (0, 0)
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
    JOB.get_or_init(|| job);
    Ok(())
}

pub fn spawn(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

/// Windows has no gentler way that every server knows.
pub fn ask_to_stop(child: &mut Child) {
    // It fails only for what has ended already.
    let _ = child.kill();
}

pub fn wait(mut child: Child) -> io::Result<i32> {
    child.wait().map(exit_code)
}

/// The Job Object would end them too, but only some time after the worker has seen us exit, and
/// until then they hold their files.
pub fn end_descendants(_: &[u32]) -> bool {
    let Some(job) = JOB.get() else { return false };
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(5) {
        // What cannot be listed is left to the Job Object.
        let mut members = job.query_process_id_list().unwrap_or_default();
        members.retain(|id| *id as u32 != std::process::id());
        if members.is_empty() {
            return true;
        }
        for id in members {
            end_member(job, id as u32);
        }
    }
    false
}

/// Here it closes when this process ends.
pub fn close_output() {}

#[allow(unsafe_code)]
fn end_member(job: &win32job::Job, id: u32) {
    const PATIENCE_MILLIS: u32 = 1000;
    let rights = PROCESS_TERMINATE | PROCESS_SYNCHRONIZE | PROCESS_QUERY_LIMITED_INFORMATION;
    let mut is_member = 0;
    // SAFETY: both handles are open during the calls, and the new one is closed once.
    unsafe {
        let opened = OpenProcess(rights, 0, id);
        if opened.is_null() {
            return;
        }
        let process = OwnedHandle::from_raw_handle(opened);
        // It may have ended by itself, and a stranger may have its id by now.
        IsProcessInJob(process.as_raw_handle(), job.handle() as _, &mut is_member);
        if is_member != 0 {
            TerminateProcess(process.as_raw_handle(), 1);
            WaitForSingleObject(process.as_raw_handle(), PATIENCE_MILLIS);
        }
    }
}

/// Into a pipe, some programs write in the system's code page and not the console's. Python does.
#[allow(unsafe_code)]
pub fn decode_output(bytes: &[u8]) -> String {
    // SAFETY: it takes no argument.
    let label = format!("windows-{}", unsafe { GetACP() });
    let code_page = encoding_rs::Encoding::for_label(label.as_bytes());
    let mut text = String::new();
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        match code_page {
            Some(code_page) if str::from_utf8(line).is_err() => {
                text += &code_page.decode_without_bom_handling(line).0;
            }
            _ => text += &String::from_utf8_lossy(line),
        }
    }
    text
}
