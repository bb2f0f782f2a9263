//! What every mechanism of confinement does.

use std::io;
use std::process::Command;

use agentloop_proto::Result;
use tempfile::TempDir;

use super::plan::{Plan, Traits};
use crate::launch::Launch;

/// A mechanism takes effect in one or more of four steps, and leaves out the others.
pub trait Confinement {
    /// What a job's summary calls it.
    fn name(&self) -> &'static str;

    fn traits(&self) -> Traits;

    /// In the worker. A mechanism that is a program of its own says how to start that instead.
    fn wrap(&self, _: &Launch, _: &Plan) -> Result<Option<Wrapped>> {
        Ok(None)
    }

    /// Whether [`Self::set_apart`] is slow enough to be done ahead, by a spare supervisor.
    fn starts_ahead(&self) -> bool {
        false
    }

    /// In a supervisor that has no threads yet, and may not know its command.
    fn set_apart(&self, _has_network: bool) -> io::Result<()> {
        Ok(())
    }

    /// Next, and still without threads. It confines the supervisor and all that this starts.
    fn enter(&self, _: &Plan) -> io::Result<()> {
        Ok(())
    }

    /// In the supervisor, for each service and for the program.
    fn restrict(&self, _: &mut Command, _: &Plan) -> io::Result<()> {
        Ok(())
    }
}

/// A sandbox's own program, which runs a command.
pub struct Wrapped {
    /// It is supervised like any other, with the allowance and the services that it names.
    pub launch: Launch,
    /// Whether it starts a second supervisor inside, and passes on that one's stdin and stdout.
    pub relays: bool,
    /// For its own files. It lasts as long as the command.
    pub folder: TempDir,
}
