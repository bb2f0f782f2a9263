//! A supervisor that is started ahead of its command, while the job does something else.
//!
//! It serves one command, like any other. It has only done what needs no order: loading this
//! program, and making namespaces with no network.

use std::io;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard};

use crate::launch::SPARE_SUPERVISOR_ARGUMENT;
use crate::{environment, os};

#[derive(Debug)]
pub(crate) struct Spare {
    /// As JSON.
    mechanism: String,
    waiting: Mutex<Option<Child>>,
}

/// A supervisor, which then waits for its order.
pub(crate) fn spawn_supervisor(arguments: &[&str]) -> io::Result<Child> {
    let mut command = Command::new(os::own_executable()?);
    command
        .args(arguments)
        .env_clear()
        .envs(environment::for_supervisor())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    os::detach(&mut command);
    command.spawn()
}

impl Spare {
    pub fn start(mechanism: String) -> Self {
        let spare = Self {
            mechanism,
            waiting: Mutex::default(),
        };
        spare.refill();
        spare
    }

    fn waiting(&self) -> MutexGuard<'_, Option<Child>> {
        self.waiting.lock().expect("no thread panics with the lock")
    }

    /// `None` if there is none, or something has ended it.
    pub fn take(&self) -> Option<Child> {
        let mut child = self.waiting().take()?;
        matches!(child.try_wait(), Ok(None)).then_some(child)
    }

    pub fn refill(&self) {
        let mut waiting = self.waiting();
        if waiting.is_none() {
            // The next command then starts its own, and says what is wrong.
            *waiting = spawn_supervisor(&[SPARE_SUPERVISOR_ARGUMENT, &self.mechanism]).ok();
        }
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        if let Some(mut child) = self.waiting().take() {
            // Waiting closes its stdin, upon which it ends.
            std::thread::spawn(move || child.wait());
        }
    }
}
