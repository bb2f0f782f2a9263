//! The kinds of line in a job's log.

use crate::v1::Event;

/// On the wire, in the database and in `events.log`, a kind is its name in upper case.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum EventKind {
    /// A command of `setup` or `refresh` starts.
    Setup,
    /// A model is called.
    Call,
    /// The model looked something up.
    Reply,
    /// A check starts or ends.
    Check,
    /// A round has ended.
    Round,
    /// Anything else that a worker has to say.
    Note,
}

impl Event {
    /// `None` for a kind that only a newer release knows.
    pub fn known_kind(&self) -> Option<EventKind> {
        self.kind.parse().ok()
    }
}
