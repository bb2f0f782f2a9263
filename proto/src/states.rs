//! The states of workers and tokens. On the wire each is its name in lower case.

use crate::v1::{Job, Token, Worker};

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum TokenState {
    Active,
    Expired,
    Revoked,
}

impl Job {
    /// It has a result for a branch that has yet to be made.
    pub fn awaits_branch(&self) -> bool {
        !self.branch.is_empty() && self.commit.is_empty()
    }
}

impl Worker {
    /// `None` for a state that only a newer release knows.
    pub fn known_state(&self) -> Option<WorkerState> {
        self.state.parse().ok()
    }
}

impl Token {
    /// `None` for a kind that only a newer release knows.
    pub fn known_kind(&self) -> Option<TokenKind> {
        self.kind.parse().ok()
    }

    /// `None` for a state that only a newer release knows.
    pub fn known_state(&self) -> Option<TokenState> {
        self.state.parse().ok()
    }
}
