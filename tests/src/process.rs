//! A process that a test started, while it runs and once it has ended.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;

use crate::scale::scaled;
use crate::wait::{until, until_true};

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs a command to its end. One that hangs fails its test, so that the others go on.
    pub(crate) fn of(command: &mut Command) -> Self {
        let child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let child = child.unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        let process = child.id();
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
        let patience = Duration::from_secs(scaled(600, 3600) as u64);
        let Ok(done) = receiver.recv_timeout(patience) else {
            let words: Vec<_> = command.get_args().collect();
            panic!("process {process} has not ended: {words:?}");
        };
        Self {
            code: done.status.code(),
            stdout: String::from_utf8_lossy(&done.stdout).into(),
            stderr: String::from_utf8_lossy(&done.stderr).into(),
        }
    }

    /// Its stdout, having checked its exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self.stdout.trim_end().into()
    }

    #[track_caller]
    pub fn fails_saying(self, code: i32, text: &str) {
        assert!(
            self.code == Some(code),
            "wanted exit {code} and {text:?}: {self:#?}"
        );
        assert!(
            self.stderr.contains(text),
            "wanted exit {code} and {text:?}: {self:#?}"
        );
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {self:#?}"))
    }
}

/// A process that is killed when this is dropped.
pub struct Running {
    pub child: Child,
    /// The file with its stdout. Its stderr is beside that, in `.err`.
    pub(crate) log: PathBuf,
}

impl Running {
    pub fn kill(&mut self) {
        // Either fails only for a process that is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: &str) {
        let process = nix::unistd::Pid::from_raw(self.child.id() as i32);
        let signal: nix::sys::signal::Signal = signal.parse().unwrap();
        nix::sys::signal::kill(process, signal).unwrap();
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.log.with_extension("err")).unwrap()
    }

    /// Waits for this text on its stderr.
    #[track_caller]
    pub fn wait_until_it_says(&self, text: &str) {
        until_true(text, || self.stderr().contains(text));
    }

    pub fn finish(mut self) -> Output {
        let code = until("the process to end", || self.child.try_wait().unwrap()).code();
        Output {
            code,
            stdout: fs::read_to_string(&self.log).unwrap(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
        // Why a test waited in vain is often only here.
        if std::thread::panicking()
            && let Ok(said) = fs::read_to_string(self.log.with_extension("err"))
        {
            eprintln!("process {} said:\n{said}", self.child.id());
        }
    }
}
