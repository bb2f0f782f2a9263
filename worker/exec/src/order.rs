//! The first line on a supervisor's stdin.

use serde::{Deserialize, Serialize};

use crate::launch::Launch;
use crate::sandbox::mechanism::Sandbox;

#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub launch: Launch,
    pub sandbox: Option<Sandbox>,
    pub pipes: Pipes,
}

/// What a program's stdin and stdout are.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Pipes {
    /// It gets no input, and its stdout joins its stderr.
    Captured,
    /// It gets the rest of the supervisor's stdin, and has the supervisor's stdout.
    Dialogue,
    /// As in a dialogue, but it starts a second supervisor, which makes the reports.
    Relayed,
}
