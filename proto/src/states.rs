//! The states of workers and tokens. On the wire each is its name in lower case.

use crate::v1::Worker;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum WorkerState {
    /// It waits for a job.
    Idle,
    /// It holds at least one lease.
    Busy,
    /// It is online, and takes no job for now.
    Paused,
    /// It has left, or has not been heard from for a whole lease.
    Offline,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum TokenKind {
    /// Good for the verbs and the web page.
    Operator,
    /// Good only for joining.
    Invitation,
    /// One worker's own.
    Worker,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum TokenState {
    Active,
    Expired,
    Revoked,
}

impl Worker {
    /// `None` for a state that only a newer release knows.
    pub fn known_state(&self) -> Option<WorkerState> {
        self.state.parse().ok()
    }
}
