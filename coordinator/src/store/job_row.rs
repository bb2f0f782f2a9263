//! A job as it is stored.

use std::time::Duration;

use agentloop_proto::v1::{Limits, Outcome, Progress, Relation, Status, Trial};
use agentloop_proto::{Error, JobId, Result};
use jiff::Timestamp;
use sqlx::FromRow;

use crate::needs::Needs;
use crate::state::{MAX_FAULTS, State, Transition, WAITS};
use crate::worker_id::WorkerId;

/// A job's row number, which rises with each submit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, sqlx::Type)]
#[sqlx(transparent)]
pub struct JobSeq(pub i64);

impl JobSeq {
    pub const BEFORE_ALL: Self = Self(0);
    pub const AFTER_ALL: Self = Self(i64::MAX);
}

/// Why a job no longer has a workspace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(rename_all = "lowercase")]
pub enum Cleared {
    Pruned,
    Discarded,
}

#[derive(Debug, Clone, FromRow)]
pub struct JobRow {
    pub seq: JobSeq,
    #[sqlx(try_from = "String")]
    pub id: JobId,
    pub request_key: String,
    pub submitted_at: String,
    pub goal: String,
    #[sqlx(json)]
    pub limits: Limits,
    #[sqlx(json)]
    pub needs: Needs,
    pub is_repo: bool,
    pub strategy: u32,
    #[sqlx(json(nullable))]
    pub trial: Option<Trial>,

    // Together these are its `State`.
    pub(super) status: String,
    pub(super) outcome: Option<String>,
    pub reason: String,
    pub hold_requested: bool,
    pub(super) faults: u32,
    /// Its place in the queue. After a fault, it waits until then.
    pub(super) due_at: String,

    // The latest lease. It stays after it ends, so that a repeated last call is recognised.
    pub lease_token: Option<String>,
    pub worker_id: Option<WorkerId>,
    pub worker_session: Option<String>,
    pub worker_name: Option<String>,

    #[sqlx(json)]
    pub progress: Progress,
    pub ended_at: Option<String>,
    /// Counts the changes that the branch and the result file do not show yet.
    pub unpublished: u32,
    pub commit_id: String,
    pub delivered: bool,
    pub delivery_error: String,
    pub cleared: Option<Cleared>,
    /// The branch that has `commit_id`.
    pub branch: String,

    /// A person has dealt with it as it stands.
    pub is_seen: bool,
    /// False once its log has been removed for age.
    pub has_history: bool,

    pub follows: Option<JobSeq>,
    relation: Option<String>,
    /// The job whose result is its base.
    pub builds_on: Option<JobSeq>,
    /// That result is still to come.
    pub is_waiting: bool,

    pub attempt_of: Option<JobSeq>,
    /// Its attempts do the work, and its state follows from theirs.
    pub is_spread: bool,
    /// The attempts whose state changed along with this row's, since it was read.
    #[sqlx(skip)]
    pub moved_too: Vec<JobRow>,
}

impl JobRow {
    pub fn status(&self) -> Status {
        // The table's CHECK allows only names that parse.
        self.status.parse().unwrap_or_default()
    }

    pub fn outcome(&self) -> Outcome {
        self.outcome
            .as_deref()
            .and_then(Outcome::from_name)
            .unwrap_or_default()
    }

    pub fn relation(&self) -> Relation {
        let relation = self.relation.as_deref().and_then(Relation::from_name);
        relation.unwrap_or_default()
    }

    /// The job that people see, which has the calls, the questions and the log.
    pub fn whole(&self) -> JobSeq {
        self.attempt_of.unwrap_or(self.seq)
    }

    pub fn id_of_whole(&self) -> JobId {
        match self.attempt_parts() {
            Some((job, _number)) => job.parse().expect("it is a job's id"),
            None => self.id.clone(),
        }
    }

    /// A line for the log of that job.
    pub fn in_log(&self, message: &str) -> String {
        match self.attempt_parts() {
            Some((_job, number)) => format!("attempt {number}: {message}"),
            None => message.into(),
        }
    }

    /// An attempt's id is its job's, a hyphen and its number.
    fn attempt_parts(&self) -> Option<(&str, &str)> {
        self.attempt_of?;
        self.id.as_str().rsplit_once('-')
    }

    /// The job whose result it still waits for.
    pub fn awaited(&self) -> Option<JobSeq> {
        if self.is_waiting {
            self.builds_on
        } else {
            None
        }
    }

    /// Also on a person's word.
    pub fn has_passed(&self) -> bool {
        self.status() == Status::Done
    }

    pub fn is_set_aside(&self) -> bool {
        matches!(self.state(), State::SetAside(_))
    }

    pub fn is_accepted(&self) -> bool {
        self.state() == State::Accepted
    }

    /// Whether it has a result that belongs on a branch.
    pub fn has_branch(&self) -> bool {
        self.is_repo && self.trial.is_none() && self.outcome().is_delivered()
    }

    pub fn is_discarded(&self) -> bool {
        self.cleared == Some(Cleared::Discarded)
    }

    pub fn is_on_last_try(&self) -> bool {
        self.faults >= MAX_FAULTS - 1
    }

    /// How much longer a queued job must wait after a fault.
    pub fn wait_left(&self, now: Timestamp) -> Option<Duration> {
        let due_at: Timestamp = self.due_at.parse().ok()?;
        let left = Duration::try_from(due_at.duration_since(now)).ok()?;
        // Any other time ahead means that the clock was set back.
        let is_wait = self.faults > 0 && WAITS.iter().any(|wait| left <= *wait);
        (is_wait && !left.is_zero()).then_some(left)
    }

    /// Whether its latest lease, which may have ended, is or was this worker's.
    pub fn went_to(&self, worker: &WorkerId) -> bool {
        self.worker_id.as_ref() == Some(worker)
    }

    /// The state that a transition would lead to, or the refusal.
    pub fn state_after(&self, transition: &Transition) -> Result<State> {
        self.state()
            .after(transition)
            .map_err(|why| Error::refused(format!("{} {why}", self.id)))
    }

    pub(super) fn state(&self) -> State {
        let reason = self.reason.clone();
        let faults = self.faults;
        match self.status() {
            Status::Queued => State::Queued { reason, faults },
            Status::Running if self.hold_requested => State::Running {
                hold: Some(reason),
                faults,
            },
            Status::Running => State::Running { hold: None, faults },
            Status::Held => State::Held { reason },
            Status::Cancelled => State::Cancelled { reason },
            Status::Failed if self.outcome().status() == Some(Status::NeedsHuman) => {
                State::SetAside(self.outcome())
            }
            Status::Done if self.outcome() == Outcome::NeedsReview => State::Accepted,
            _ => State::Ended(self.outcome()),
        }
    }

    pub(super) fn set_state(&mut self, state: State) {
        self.status = state.status().name().into();
        self.outcome = None;
        self.reason.clear();
        self.hold_requested = false;
        self.faults = 0;
        match state {
            State::Queued { reason, faults } => {
                self.reason = reason;
                self.faults = faults;
            }
            State::Running { hold, faults } => {
                self.hold_requested = hold.is_some();
                self.reason = hold.unwrap_or_default();
                self.faults = faults;
            }
            State::Held { reason } | State::Cancelled { reason } => self.reason = reason,
            State::Accepted => self.outcome = Some(Outcome::NeedsReview.name().into()),
            State::Ended(outcome) | State::SetAside(outcome) => {
                self.outcome = Some(outcome.name().into());
            }
        }
    }
}
