//! Finding the worker's Python.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use agentloop_proto::{Error, Result};

use super::os::PYTHON_NAMES;

pub fn find_python(given: Option<&Path>) -> Result<Option<PathBuf>> {
    let Some(given) = given else {
        return Ok(PYTHON_NAMES
            .iter()
            .filter_map(|name| which::which_all(name).ok())
            .flatten()
            .find_map(interpreter_behind));
    };
    let found = which::which(given)
        .ok()
        .and_then(|program| interpreter_behind(std::path::absolute(program).ok()?));
    found.map(Some).ok_or_else(|| {
        Error::bad_input(format!(
            "--python {} is not a Python that runs",
            given.display()
        ))
    })
}

/// A version manager's shim is slow and picks by folder, and the Microsoft Store's stub is no Python at all, so those
/// are asked once where the real one is.
fn interpreter_behind(program: PathBuf) -> Option<PathBuf> {
    let mut magic = [0; 2];
    let is_binary = File::open(&program)
        .and_then(|mut file| file.read_exact(&mut magic))
        .is_ok()
        && magic != *b"#!";
    let is_launcher = program
        .iter()
        .any(|part| part == "WindowsApps" || part == "shims")
        || program.file_stem()? == "py";
    if is_binary && !is_launcher {
        return Some(program);
    }
    let mut ask = Command::new(program);
    let answer = ask
        .args(["-X", "utf8", "-c", "import sys; print(sys.executable)"])
        .stdin(Stdio::null())
        .output()
        .ok()?;
    Some(PathBuf::from(str::from_utf8(&answer.stdout).ok()?.trim()))
        .filter(|real| answer.status.success() && real.is_absolute())
}
