//! The names and relations of a job's statuses and outcomes.

use std::str::FromStr;

use agentloop_text as text;

use crate::error::{Error, Result};
use crate::v1::{Job, Outcome, Relation, Status};

impl Status {
    pub const ALL: [Self; 7] = [
        Self::Queued,
        Self::Running,
        Self::Held,
        Self::Done,
        Self::Failed,
        Self::NeedsHuman,
        Self::Cancelled,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Unspecified => "",
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Held => "held",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::NeedsHuman => "needs_human",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn has_ended(self) -> bool {
        matches!(
            self,
            Self::Done | Self::Failed | Self::NeedsHuman | Self::Cancelled
        )
    }
}

impl FromStr for Status {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        if let Some(status) = Self::ALL.into_iter().find(|status| status.name() == name) {
            return Ok(status);
        }
        Err(Error::bad_input(format!(
            "{} is not a status. Use one of: {}",
            text::quoted(name),
            Self::ALL.map(Self::name).join(", "),
        )))
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        &self.as_str_name()["OUTCOME_".len()..]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::from_str_name(&format!("OUTCOME_{name}"))
    }

    /// The status of a job that ends this way, if a queued job can.
    pub fn status(self) -> Option<Status> {
        use Outcome::*;
        match self {
            Passed => Some(Status::Done),
            MaxRounds | MaxSeconds | MaxLlmCalls | MaxCost | SetupFailed => Some(Status::Failed),
            NoProgress | GaveUp | NoChanges | HoldoutFailed | NeedsReview | WorkerLost
            | CannotRun => Some(Status::NeedsHuman),
            Unspecified | Stopped | ModelUnavailable => None,
        }
    }

    /// Whether a repo job that ends this way gets its branch.
    pub fn is_delivered(self) -> bool {
        matches!(self, Self::Passed | Self::NeedsReview)
    }
}

impl Job {
    /// It has a result for a branch that has yet to be made.
    pub fn awaits_branch(&self) -> bool {
        !self.branch.is_empty() && self.commit.is_empty()
    }
}

impl Relation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unspecified => "",
            Self::Retry => "retry",
            Self::Revision => "revision",
            Self::Rebase => "rebase",
            Self::After => "after",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::from_str_name(&format!("RELATION_{}", name.to_uppercase()))
    }

    /// Whether the job starts with the earlier one's edits.
    pub fn carries_edits(self) -> bool {
        matches!(self, Self::Revision | Self::Rebase)
    }
}
