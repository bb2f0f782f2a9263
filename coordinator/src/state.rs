//! A job's states, and the only function that moves between them.

use std::time::Duration;

use agentloop_proto::v1::{Outcome, Status};
use agentloop_proto::{Error, Result};

/// This many tries in a row that are lost or break off, with no checkpoint between them, end a job.
pub const MAX_FAULTS: u32 = 3;
/// After a job's first fault, and after its second.
pub const WAITS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];

#[derive(Debug, Clone, PartialEq)]
pub enum State {
    /// It waits for a worker. `reason` is what its last worker said on giving it back.
    Queued { reason: String, faults: u32 },
    /// A worker has it. With `hold`, it is held as soon as that worker lets go.
    Running { hold: Option<String>, faults: u32 },
    /// It waits until a person resumes or cancels it.
    Held { reason: String },
    /// Final, unless the outcome is one that needs a person.
    Ended(Outcome),
    /// Final. It had needed a person, and one has discarded it or made another job from it.
    SetAside(Outcome),
    /// Final. It had needed review, and a person takes its change.
    Accepted,
    /// Final. `reason` is empty if a person did it.
    Cancelled { reason: String },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Transition {
    Lease,
    Checkpoint,
    /// The worker gives the job back, and says what it now waits for.
    Release(String),
    /// The worker went silent or restarted, perhaps because of this job.
    Lose(String),
    /// The try broke off for a reason of the job's own.
    Fail(String),
    End(Outcome),
    Hold(String),
    Resume,
    Cancel,
    /// Also ends a running job. Its worker finds that the lease is gone.
    CancelNow,
    /// The worker finds that there is nothing to do.
    Dismiss(String),
    SetAside,
    Accept,
}

impl Transition {
    /// For a fault that leaves the job with this many: how long it waits, behind all other work.
    pub fn wait(&self, faults: u32) -> Option<Duration> {
        let earlier_faults = match self {
            Self::Fail(_) => faults.checked_sub(1)?,
            // One lost lease says more about the worker, so the job keeps its place.
            Self::Lose(_) => faults.checked_sub(2)?,
            _ => return None,
        };
        WAITS.get(earlier_faults as usize).copied()
    }
}

impl State {
    fn cancelled() -> Self {
        Self::Cancelled {
            reason: String::new(),
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Queued { .. } => Status::Queued,
            Self::Running { .. } => Status::Running,
            Self::Held { .. } => Status::Held,
            Self::Ended(outcome) => outcome.status().unwrap_or(Status::Failed),
            Self::SetAside(_) => Status::Failed,
            Self::Accepted => Status::Done,
            Self::Cancelled { .. } => Status::Cancelled,
        }
    }

    /// A refusal reads as the end of a sentence about the job.
    pub fn after(self, transition: &Transition) -> Result<Self> {
        let status = self.status();
        let next = match self {
            Self::Queued { faults, .. } => after_queued(faults, transition),
            Self::Running { hold, faults } => after_running(hold, faults, transition),
            Self::Held { .. } => after_held(transition),
            Self::Ended(outcome) if status == Status::NeedsHuman => match transition {
                Transition::SetAside => Some(Self::SetAside(outcome)),
                Transition::Accept if outcome == Outcome::NeedsReview => Some(Self::Accepted),
                _ => after_waiting(transition),
            },
            Self::Ended(_) | Self::SetAside(_) | Self::Accepted | Self::Cancelled { .. } => None,
        };
        next.ok_or_else(|| {
            let advice = advice(status, transition);
            Error::refused(format!("is {}. {advice}", status.name()))
        })
    }
}

fn after_queued(faults: u32, transition: &Transition) -> Option<State> {
    match transition {
        Transition::Lease => Some(State::Running { hold: None, faults }),
        Transition::Hold(reason) => Some(State::Held {
            reason: reason.clone(),
        }),
        Transition::Cancel | Transition::CancelNow => Some(State::cancelled()),
        _ => None,
    }
}

fn after_running(hold: Option<String>, faults: u32, transition: &Transition) -> Option<State> {
    let next = match (transition, hold) {
        (Transition::Checkpoint, hold) => State::Running { hold, faults: 0 },
        (Transition::End(outcome), _) if outcome.status().is_some() => State::Ended(*outcome),
        (Transition::Release(_) | Transition::Lose(_) | Transition::Fail(_), Some(reason)) => {
            State::Held { reason }
        }
        (Transition::Release(reason), None) => State::Queued {
            reason: reason.clone(),
            faults,
        },
        (Transition::Lose(_), None) if faults + 1 >= MAX_FAULTS => {
            State::Ended(Outcome::WorkerLost)
        }
        (Transition::Fail(_), None) if faults + 1 >= MAX_FAULTS => State::Ended(Outcome::CannotRun),
        (Transition::Lose(reason) | Transition::Fail(reason), None) => State::Queued {
            reason: reason.clone(),
            faults: faults + 1,
        },
        (Transition::Hold(reason), _) => State::Running {
            hold: Some(reason.clone()),
            faults,
        },
        (Transition::Resume, Some(_)) => State::Running { hold: None, faults },
        (Transition::CancelNow, _) => State::cancelled(),
        (Transition::Dismiss(reason), _) => State::Cancelled {
            reason: reason.clone(),
        },
        _ => return None,
    };
    Some(next)
}

fn after_held(transition: &Transition) -> Option<State> {
    match transition {
        Transition::Hold(reason) => Some(State::Held {
            reason: reason.clone(),
        }),
        _ => after_waiting(transition),
    }
}

/// For a job that waits for a person.
fn after_waiting(transition: &Transition) -> Option<State> {
    match transition {
        Transition::Resume => Some(State::Queued {
            reason: String::new(),
            faults: 0,
        }),
        Transition::Cancel | Transition::CancelNow => Some(State::cancelled()),
        _ => None,
    }
}

fn advice(status: Status, transition: &Transition) -> &'static str {
    match (status, transition) {
        (Status::Running, Transition::Cancel) => {
            "Hold it first (`hold`) to let its round finish, or end it now with `cancel --force`"
        }
        (Status::Queued | Status::Running, Transition::Resume) => {
            "Only a held or needs_human job can be resumed"
        }
        (_, Transition::Accept) => "Only a NEEDS_REVIEW that waits for you can be accepted",
        (Status::NeedsHuman, Transition::Hold(_)) => {
            "It already waits for you: `resume` or `cancel` it"
        }
        (
            _,
            Transition::Hold(_) | Transition::Resume | Transition::Cancel | Transition::CancelNow,
        ) => {
            "It has ended; `revise` goes on from its edits, and `retry` starts a new job from its spec"
        }
        _ => "A worker cannot do that to it",
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn transitions() -> impl Strategy<Value = Vec<Transition>> {
        let one = prop_oneof![
            6 => Just(Transition::Lease),
            3 => Just(Transition::Lose("lost".into())),
            3 => Just(Transition::Fail("failed".into())),
            1 => Just(Transition::CancelNow),
            1 => Just(Transition::SetAside),
            2 => Just(Transition::Accept),
            2 => Just(Transition::End(Outcome::NeedsReview)),
            1 => Just(Transition::Dismiss("needless".into())),
            1 => Just(Transition::Checkpoint),
            1 => Just(Transition::Release("released".into())),
            1 => Just(Transition::Hold("held".into())),
            2 => Just(Transition::Resume),
            1 => Just(Transition::Cancel),
            1 => Just(Transition::End(Outcome::Passed)),
            1 => Just(Transition::End(Outcome::MaxRounds)),
            1 => Just(Transition::End(Outcome::GaveUp)),
            1 => Just(Transition::End(Outcome::Stopped)),
        ];
        prop::collection::vec(one, 0..40)
    }

    /// The promises of the manual, kept from the history alone.
    struct Promises {
        status: Status,
        is_hold_pending: bool,
        needs_review: bool,
        losses_in_a_row: u32,
    }

    impl Promises {
        /// The status that must follow, or `None` if the transition must be refused.
        fn next_status(&self, transition: &Transition) -> Option<Status> {
            use Status::*;
            use Transition::*;
            match (self.status, transition) {
                (Queued, Lease) => Some(Running),
                (Queued | Held, Hold(_)) => Some(Held),
                (Queued | Held | NeedsHuman, Cancel) => Some(Cancelled),
                (Queued | Held | NeedsHuman | Running, CancelNow) => Some(Cancelled),
                (Running, Dismiss(_)) => Some(Cancelled),
                (NeedsHuman, SetAside) => Some(Failed),
                (NeedsHuman, Accept) if self.needs_review => Some(Done),
                (Held | NeedsHuman, Resume) => Some(Queued),
                (Running, Checkpoint | Hold(_)) => Some(Running),
                (Running, Resume) if self.is_hold_pending => Some(Running),
                (Running, Release(_) | Lose(_) | Fail(_)) if self.is_hold_pending => Some(Held),
                (Running, Lose(_) | Fail(_)) if self.losses_in_a_row == 2 => Some(NeedsHuman),
                (Running, Release(_) | Lose(_) | Fail(_)) => Some(Queued),
                (Running, End(Outcome::Passed)) => Some(Done),
                (Running, End(Outcome::MaxRounds)) => Some(Failed),
                (Running, End(Outcome::GaveUp | Outcome::NeedsReview)) => Some(NeedsHuman),
                _ => None,
            }
        }

        fn follow(&mut self, transition: &Transition, status: Status) {
            match transition {
                Transition::Hold(_) => self.is_hold_pending = true,
                Transition::Resume => self.is_hold_pending = false,
                Transition::Lose(_) | Transition::Fail(_) => self.losses_in_a_row += 1,
                Transition::Checkpoint => self.losses_in_a_row = 0,
                _ => {}
            }
            if matches!(status, Status::Held | Status::NeedsHuman) {
                self.losses_in_a_row = 0;
            }
            self.needs_review = *transition == Transition::End(Outcome::NeedsReview);
            self.status = status;
        }
    }

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn exactly_what_is_promised_is_allowed(transitions in transitions()) {
            let mut state = State::Queued { reason: String::new(), faults: 0 };
            let mut promises = Promises {
                status: Status::Queued,
                is_hold_pending: false,
                needs_review: false,
                losses_in_a_row: 0,
            };
            for transition in transitions {
                let next = state.clone().after(&transition).ok();
                prop_assert_eq!(
                    next.as_ref().map(State::status),
                    promises.next_status(&transition),
                    "{:?} after {:?}", transition, state
                );
                let Some(next) = next else { continue };
                if let State::Queued { faults, .. } = next {
                    prop_assert!(faults < MAX_FAULTS);
                    let is_own_fault = matches!(transition, Transition::Fail(_));
                    prop_assert!(!is_own_fault || transition.wait(faults).is_some());
                }
                promises.follow(&transition, next.status());
                state = next;
            }
        }
    }
}
