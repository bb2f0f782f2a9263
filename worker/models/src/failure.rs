//! Why a call gave no reply.

use std::time::Duration;

#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FailureKind {
    /// Turned away for now, perhaps with a time to wait.
    Busy(Option<Duration>),
    /// No connection was made.
    Unreachable,
    /// The request went out and no whole reply came, so it may have been billed.
    Interrupted,
    PromptTooLong,
    /// The server or the model takes no tools.
    ToolsRefused,
    /// A quota is used up, perhaps with the time until it resets.
    UsageLimit(Option<Duration>),
    /// The request itself is refused, for a reason that we do not know.
    Rejected,
    /// A bad key, an unknown model and the like.
    NeedsPerson,
    /// A replay has come to its end.
    OutOfReplies,
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

impl FailureKind {
    pub fn saying(self, message: impl Into<String>) -> Failure {
        Failure {
            kind: self,
            message: message.into(),
        }
    }

    /// What an HTTP status means, from whichever provider.
    pub(crate) fn of_status(status: u16, wait: Option<Duration>) -> Self {
        match status {
            408 | 409 | 429 | 500.. => Self::Busy(wait),
            400 | 422 => Self::Rejected,
            413 => Self::PromptTooLong,
            _ => Self::NeedsPerson,
        }
    }

    /// Whether the attempt counts as a call.
    pub fn is_counted(&self) -> bool {
        *self == Self::Interrupted
    }
}
