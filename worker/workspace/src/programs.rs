//! Which program a command's first word means. What setup installed comes before the machine's own.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use agentloop_exec::{Environment, Host, VENV_PROGRAMS};
use agentloop_project::Base;

pub struct Programs<'a> {
    host: &'a Host,
    /// Folders of programs that setup installed in the workspace. A check cannot add to them.
    installed: Vec<PathBuf>,
}

impl<'a> Programs<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self {
            host,
            installed: Vec::new(),
        }
    }

    pub fn installed(&self) -> &[PathBuf] {
        &self.installed
    }

    pub fn notice_nothing_installed(&mut self) {
        self.installed.clear();
    }

    pub fn notice_installed(&mut self, top: &Path, base: &Base) {
        self.installed.clear();
        // An environment that came with the base was made for another place.
        if base.manifest.get(".venv/pyvenv.cfg").is_none() {
            self.installed.push(top.join(".venv").join(VENV_PROGRAMS));
        }
        self.installed.push(top.join("node_modules").join(".bin"));
        self.installed.retain(|folder| folder.is_dir());
    }

    fn venv_programs(&self) -> Option<&PathBuf> {
        self.installed
            .iter()
            .find(|folder| folder.ends_with(VENV_PROGRAMS))
    }

    /// The workspace's Python environment.
    pub fn venv(&self) -> Option<&Path> {
        self.venv_programs()?.parent()
    }

    /// The file on this machine that the environment's `python` leads to.
    pub fn python_behind_venv(&self) -> Option<PathBuf> {
        if self.host.image.is_some() {
            return None;
        }
        self.venv_programs()?.join("python").canonicalize().ok()
    }

    pub fn locate(&self, program: &str, env: &Environment, cwd: &Path) -> Option<PathBuf> {
        // On Windows no environment has a `python3`, and the one on PATH is the Store's stub.
        let is_python = program == "python" || (cfg!(windows) && program == "python3");
        if !is_python {
            let program = program.replace('\\', MAIN_SEPARATOR_STR);
            return self.host.locate(&program, env.get("PATH"), cwd);
        }
        if let Some(programs) = self.venv_programs()
            && let python = programs.join("python")
            && let Some(python) = self
                .host
                .locate(&python.to_string_lossy(), env.get("PATH"), cwd)
        {
            return Some(python);
        }
        self.host.python.clone()
    }
}
