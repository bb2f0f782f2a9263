//! Finding the worker's Python.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use agentloop_proto::{Error, Result};

use crate::os::PYTHON_NAMES;

/// `given` is `--python`.
pub fn find_python(given: Option<&Path>) -> Result<Option<PathBuf>> {
    let Some(given) = given else {
        return Ok(first_on_path());
    };
    if let Ok(program) = which::which(given)
        && let Ok(program) = std::path::absolute(program)
        && let Some(python) = interpreter_behind(program)
    {
        return Ok(Some(python));
    }
    Err(Error::bad_input(format!(
        "--python {} is not a Python that runs",
        given.display()
    )))
}

fn first_on_path() -> Option<PathBuf> {
    for name in PYTHON_NAMES {
        // The only error is that there is no such program.
        let mut programs = which::which_all(name).into_iter().flatten();
        if let Some(python) = programs.find_map(interpreter_behind) {
            return Some(python);
        }
    }
    None
}

/// A version manager's shim is slow and picks by folder, and the Microsoft Store's stub is no
/// Python at all, so those are asked once where the real one is.
fn interpreter_behind(program: PathBuf) -> Option<PathBuf> {
    let is_in_shims = program
        .iter()
        .any(|part| part == "WindowsApps" || part == "shims");
    let is_launcher = is_in_shims || program.file_stem()? == "py";
    if !is_launcher && is_machine_code(&program) {
        return Some(program);
    }
    let asked = Command::new(&program)
        .args(["-X", "utf8", "-c", "import sys; print(sys.executable)"])
        .stdin(Stdio::null())
        .output();
    let answer = match asked {
        Ok(answer) if answer.status.success() => answer.stdout,
        _ => {
            tracing::debug!(?program, "this is not a Python that runs");
            return None;
        }
    };
    let real = PathBuf::from(agentloop_text::decode(&answer)?.text.trim());
    if real.is_absolute() { Some(real) } else { None }
}

fn is_machine_code(program: &Path) -> bool {
    let mut start = [0; 2];
    let read = File::open(program).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start != *b"#!"
}
