//! Why an agent stops.

use std::time::Duration;

use agentloop_proto::Error;
use agentloop_proto::v1::Outcome;

#[derive(Debug)]
pub enum Halt {
    /// The job ends, with this message for a person.
    End(Outcome, String),
    /// The job is cancelled, with this reason.
    Needless(String),
    /// The job goes back to the queue.
    Release,
    /// The same, and the worker takes no other job for a while.
    StepAside(Pause),
    /// The job goes back, and has only a few such tries, unless the worker proves to be at fault.
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

#[derive(Debug, Clone)]
pub struct Pause {
    pub reason: String,
    /// `None` leaves the length to the worker.
    pub length: Option<Duration>,
    pub needs_person: bool,
    pub owner: Owner,
}

/// Whose fault keeps a worker from every job. A job's own fault is [`Halt::Failed`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Provider,
    Worker,
}

impl Pause {
    /// The reason, with the time at which it ends if that is known.
    pub fn describe(&self) -> String {
        match self
            .length
            .map(|length| jiff::ZonedDateTime::now().checked_add(length))
        {
            Some(Ok(end)) => format!(
                "{}; it resets at {}",
                self.reason,
                end.strftime("%Y-%m-%d %H:%M %Z")
            ),
            _ => self.reason.clone(),
        }
    }
}
