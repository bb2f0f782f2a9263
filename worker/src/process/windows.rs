use std::io;
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use windows_sys::Win32::{
    Globalization::{CP_OEMCP, MultiByteToWideChar},
    System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW},
};

pub const VENV_PROGRAMS: &str = "Scripts";
pub const PYTHON_NAMES: &[&str] = &["python", "python3", "py"];

pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Prefers the real program to npm's `claude.cmd`, which passes its arguments through cmd.exe.
pub fn find_claude() -> Option<PathBuf> {
    let on_path = which::which("claude").ok();
    let behind_shim = on_path
        .as_ref()
        .map(|shim| shim.with_file_name(r"node_modules\@anthropic-ai\claude-code\bin\claude.exe"));
    let installed = std::env::home_dir().map(|home| home.join(r".local\bin\claude.exe"));
    [
        which::which("claude.exe").ok(),
        behind_shim,
        on_path,
        installed,
    ]
    .into_iter()
    .flatten()
    .find(|program| program.is_file())
}

/// With a hidden console of its own, so that Ctrl-C reaches only the worker.
pub fn detach(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW)
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

/// Programs that do not write UTF-8 write the console's code page, such as 874 for Thai. One check may run both kinds.
#[allow(unsafe_code)]
pub fn decode_output(bytes: &[u8]) -> String {
    let from_code_page = |line: &[u8]| {
        let (mut units, length) = (vec![0; line.len()], line.len() as i32);
        // SAFETY: both buffers have `length` elements.
        let written = unsafe {
            MultiByteToWideChar(
                CP_OEMCP,
                0,
                line.as_ptr(),
                length,
                units.as_mut_ptr(),
                length,
            )
        };
        String::from_utf16_lossy(&units[..written.max(0) as usize])
    };
    let lines = bytes.split_inclusive(|byte| *byte == b'\n');
    lines
        .map(|line| str::from_utf8(line).map_or_else(|_| from_code_page(line), String::from))
        .collect()
}

/// Puts this process into a Job Object that kills its members when this process ends, however it ends.
pub fn adopt_descendants() -> io::Result<()> {
    let job = win32job::Job::create_with_limit_info(
        win32job::ExtendedLimitInfo::new().limit_kill_on_job_close(),
    )?;
    job.assign_current_process()?;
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
