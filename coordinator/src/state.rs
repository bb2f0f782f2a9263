//! A job's states, and the only function that moves between them.

use agentloop_proto::v1::{Outcome, Status};
use agentloop_proto::{Error, Result};

pub const MAX_LOST_LEASES: u32 = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum State {
    Queued {
        reason: String,
        lost_leases: u32,
    },
    Running {
        hold: Option<String>,
        lost_leases: u32,
    },
    Held {
        reason: String,
    },
    Ended(Outcome),
    Cancelled,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Lease,
    Checkpoint,
    /// The worker gives the job back, and says what it now waits for.
    Release(String),
    /// The worker went silent, restarted or failed.
    Lose(String),
    End(Outcome),
    Hold(String),
    Resume,
    Cancel,
}

impl State {
    pub fn status(&self) -> Status {
        match self {
            Self::Queued { .. } => Status::Queued,
            Self::Running { .. } => Status::Running,
            Self::Held { .. } => Status::Held,
            Self::Ended(outcome) => outcome.status().unwrap_or(Status::Failed),
            Self::Cancelled => Status::Cancelled,
        }
    }

    /// A refusal reads as the end of a sentence about the job.
    pub fn after(self, change: Change) -> Result<Self> {
        use Change::*;
        use State::*;
        let status = self.status();
        let waits_for_a_person = matches!(status, Status::Held | Status::NeedsHuman);
        Ok(match (self, change) {
            (Queued { lost_leases, .. }, Lease) => Running {
                hold: None,
                lost_leases,
            },
            (Running { hold, .. }, Checkpoint) => Running {
                hold,
                lost_leases: 0,
            },
            (Running { .. }, End(outcome)) if outcome.status().is_some() => Ended(outcome),
            (
                Running {
                    hold: Some(reason), ..
                },
                Release(_) | Lose(_),
            ) => Held { reason },
            (Running { lost_leases, .. }, Release(reason)) => Queued {
                reason,
                lost_leases,
            },
            (Running { lost_leases, .. }, Lose(_)) if lost_leases + 1 >= MAX_LOST_LEASES => {
                Ended(Outcome::WorkerLost)
            }
            (Running { lost_leases, .. }, Lose(reason)) => Queued {
                reason,
                lost_leases: lost_leases + 1,
            },
            (Running { lost_leases, .. }, Hold(reason)) => Running {
                hold: Some(reason),
                lost_leases,
            },
            (
                Running {
                    hold: Some(_),
                    lost_leases,
                },
                Resume,
            ) => Running {
                hold: None,
                lost_leases,
            },
            (Queued { .. } | Held { .. }, Hold(reason)) => Held { reason },
            (_, Resume) if waits_for_a_person => Queued {
                reason: String::new(),
                lost_leases: 0,
            },
            (_, Cancel) if waits_for_a_person || status == Status::Queued => Cancelled,
            (_, change) => {
                return Err(Error::refused(format!(
                    "is {}. {}",
                    status.name(),
                    advice(status, &change)
                )));
            }
        })
    }
}

fn advice(status: Status, change: &Change) -> &'static str {
    match (status, change) {
        (Status::Running, Change::Cancel) => {
            "Hold it first (`hold`), and cancel it once it is held"
        }
        (Status::Queued | Status::Running, Change::Resume) => {
            "Only a held or needs_human job can be resumed"
        }
        (Status::NeedsHuman, Change::Hold(_)) => {
            "It already waits for you: `resume` or `cancel` it"
        }
        (_, Change::Hold(_) | Change::Resume | Change::Cancel) => {
            "It has ended; `retry` starts a new job from its spec"
        }
        _ => "A worker cannot do that to it",
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn changes() -> impl Strategy<Value = Vec<Change>> {
        let ends = [
            Outcome::Passed,
            Outcome::MaxRounds,
            Outcome::GaveUp,
            Outcome::Stopped,
        ]
        .map(Change::End);
        let others = [
            Change::Checkpoint,
            Change::Release("r".into()),
            Change::Hold("h".into()),
            Change::Resume,
            Change::Cancel,
        ];
        let leases = [Change::Lease, Change::Lose("l".into())]
            .into_iter()
            .cycle()
            .take(12);
        prop::collection::vec(
            prop::sample::select(
                ends.into_iter()
                    .chain(others)
                    .chain(leases)
                    .collect::<Vec<_>>(),
            ),
            0..40,
        )
    }

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn no_sequence_breaks_a_promise(changes in changes()) {
            let mut state = State::Queued { reason: String::new(), lost_leases: 0 };
            for change in changes {
                let Ok(next) = state.clone().after(change.clone()) else { continue };
                prop_assert!(!matches!(state.status(), Status::Done | Status::Failed | Status::Cancelled), "it ended twice");
                if next.status() == Status::Done {
                    prop_assert_eq!((state.status(), &change), (Status::Running, &Change::End(Outcome::Passed)));
                }
                if matches!(state, State::Held { .. } | State::Running { hold: Some(_), .. }) && change != Change::Resume {
                    let is_free = matches!(next, State::Queued { .. } | State::Running { hold: None, .. });
                    prop_assert!(!is_free, "a hold was lost");
                }
                if let State::Queued { lost_leases, .. } = next {
                    prop_assert!(lost_leases < MAX_LOST_LEASES);
                }
                state = next;
            }
        }
    }
}
