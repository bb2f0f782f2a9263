//! The kinds of line in the log, and how a line reads.

use std::fmt;

use crate::v1::Event;

/// On the wire, in the database and in `events.log`, a kind is its name in upper case. So a
/// variant is never renamed.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum EventKind {
    // What a worker says of its job.
    /// A command of `setup` or `refresh` starts.
    Setup,
    /// A model is called.
    Call,
    /// A model has replied.
    Said,
    /// One of the reply's actions is taken.
    Reply,
    /// A command that is no check has ended.
    Output,
    /// A check starts or ends.
    Check,
    /// A round has ended.
    Round,
    /// Anything else that a worker has to say.
    Note,

    // What the coordinator says of a job.
    /// The job is in the queue.
    Submitted,
    /// One of the spec's limits was lowered to its ceiling.
    SpecClamped,
    /// A worker has leased the job.
    Started,
    /// Its worker went silent or restarted.
    LeaseLost,
    /// A try broke off for a reason of the job's own.
    BrokeOff,
    /// Its worker gave it back.
    Requeued,
    /// The job is to be held before its next model call.
    HoldRequested,
    /// The job waits until a person resumes it.
    Held,
    /// A person let the job go on.
    Resumed,
    /// A person ended the job.
    Cancelled,
    /// A person has judged a change that needed review, and takes it.
    Accepted,
    /// Another job was made from this one.
    FollowedUp,
    /// The job has an outcome.
    Ended,
    /// The model asked something that the advisor may answer.
    Question,
    /// The model asked something that a person should answer.
    SensitiveQuestion,
    /// A person answered a question.
    Answered,
    /// `pending_questions.json` cannot be read with certainty.
    QuestionsFileInvalid,
    /// The result is on its branch.
    Delivered,
    /// The branch could not be made.
    DeliveryFailed,
    /// A person pushed the branch.
    Published,
    /// A person removed the job's workspace and branch.
    Discarded,

    // What the coordinator says of the service.
    /// A service has opened the root.
    ServiceStarted,
    /// It has closed the root in good order.
    ServiceStopped,
    /// A file in the inbox gave no job.
    SpecRejected,
    /// A daily cap holds work back.
    CapReached,
    /// A worker has connected, or started again.
    WorkerOnline,
    /// A worker takes no jobs for now.
    WorkerPaused,
    /// A worker has shut down.
    WorkerLeft,
    /// A worker has not been heard from for a whole lease.
    WorkerSilent,
    /// A connect string was made, or a worker joined.
    TokenCreated,
    /// A person ended a token.
    TokenRevoked,
    /// New jobs get another strategy.
    StrategyUsed,
    /// Jobs did no better with a lesson than without it.
    LessonRetired,
    /// Workspaces of ended jobs were removed.
    Pruned,
    /// A channel did not take a notification.
    NotifyFailed,
    /// A trial of a notification channel. It is sent, and never logged.
    Test,
}

impl EventKind {
    /// Whether a worker may log it. The other kinds are the coordinator's own word.
    pub fn is_from_worker(self) -> bool {
        matches!(
            self,
            Self::Setup
                | Self::Call
                | Self::Said
                | Self::Reply
                | Self::Output
                | Self::Check
                | Self::Round
                | Self::Note
        )
    }
}

impl Event {
    /// `None` for a kind that only a newer release knows.
    pub fn known_kind(&self) -> Option<EventKind> {
        self.kind.parse().ok()
    }

    /// A check's start and its end have one kind, in stored logs too, so only the line's ending
    /// tells them apart.
    pub fn is_start_of_check(&self) -> bool {
        self.known_kind() == Some(EventKind::Check) && self.message.ends_with(": running")
    }
}

/// A worker's events read as they are; the coordinator's are named by their kind.
impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { kind, message, .. } = self;
        match self.known_kind() {
            Some(EventKind::Check) => write!(formatter, "check {message}"),
            Some(known) if known.is_from_worker() => formatter.write_str(message),
            _ if message.is_empty() => formatter.write_str(kind),
            _ => write!(formatter, "{kind} {message}"),
        }
    }
}
