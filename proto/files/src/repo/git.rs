//! The git program, for what libgit2 cannot do as the user's git does: reading any kind of index,
//! running filters, and reaching a remote with the user's login.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use agentloop_proto::{Context, Error, Result};
use agentloop_text as text;

/// A git hook or alias that starts AgentLoop has these set for its own repository.
const OF_ANOTHER_REPOSITORY: [&str; 4] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
];

/// One call of git.
pub struct Git {
    command: Command,
    folder: String,
}

pub struct GitOutput {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Git {
    pub fn at(folder: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new("git");
        command
            .args(arguments)
            .current_dir(folder)
            .env("GIT_OPTIONAL_LOCKS", "0")
            .stdin(Stdio::null());
        for name in OF_ANOTHER_REPOSITORY {
            command.env_remove(name);
        }
        let folder = folder.display().to_string();
        Self { command, folder }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// It goes through a file, so that neither side waits for the other to read.
    pub fn input(mut self, input: &str) -> Result<Self> {
        let mut file = tempfile::tempfile().context("cannot make a temporary file")?;
        file.write_all(input.as_bytes())
            .and_then(|()| file.rewind())
            .context("cannot write a temporary file")?;
        self.command.stdin(file);
        Ok(self)
    }

    /// Fails only if git cannot be started.
    pub fn output(&mut self) -> Result<GitOutput> {
        let output = self.command.output().map_err(|error| {
            let message = format!(
                "cannot start git in {}: {error}. Install git, and put it on PATH",
                self.folder
            );
            Error::refused(message).with_source(error)
        })?;
        Ok(GitOutput {
            succeeded: output.status.success(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        })
    }

    /// Its output, without the last line end.
    pub fn run(mut self) -> Result<String> {
        let output = self.output()?;
        if !output.succeeded {
            let said = text::one_line(&output.stderr, 1000);
            let message = format!("git failed in {}: {said}", self.folder);
            return Err(Error::refused(message));
        }
        Ok(output.stdout.trim_end_matches('\n').into())
    }

    /// For a question that git answers with "no" by failing.
    pub fn ask(mut self) -> Result<Option<String>> {
        let output = self.output()?;
        Ok(output.succeeded.then(|| output.stdout.trim_end().into()))
    }
}
