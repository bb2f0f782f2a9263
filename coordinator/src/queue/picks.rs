//! The jobs that workers have picked, and whose leases are not committed yet.
//!
//! Workers take turns only to pick. Their leases are then prepared side by side, and share a sync.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use agentloop_proto::LeaseToken;
use tokio::sync;

use crate::queue::fleet::Fleet;
use crate::store::job_row::{JobRow, JobSeq};

#[derive(Default)]
pub struct Picks {
    turn: sync::Mutex<()>,
    /// By the token that the lease is to have.
    jobs: Mutex<HashMap<String, JobSeq>>,
}

/// Nobody else picks while this lasts.
pub struct Turn<'a> {
    picks: &'a Picks,
    fleet: &'a Fleet,
    lock: sync::MutexGuard<'a, ()>,
}

/// Dropping it puts the job back in line, unless it has been leased.
pub struct Picked<'a> {
    picks: &'a Picks,
    token: String,
    /// Workers who passed the job over may be waiting.
    to_wake: Option<&'a Fleet>,
    _turn: Option<sync::MutexGuard<'a, ()>>,
}

impl Picks {
    pub async fn turn<'a>(&'a self, fleet: &'a Fleet) -> Turn<'a> {
        Turn {
            picks: self,
            fleet,
            lock: self.turn.lock().await,
        }
    }

    fn jobs(&self) -> MutexGuard<'_, HashMap<String, JobSeq>> {
        self.jobs.lock().expect("no thread panics with the lock")
    }
}

impl<'a> Turn<'a> {
    /// `None` if this token has picked one itself. Ask before reading the queue: a job that is no
    /// longer here has had its lease committed by then.
    pub fn taken_by_others(&self, token: &LeaseToken) -> Option<Vec<JobSeq>> {
        let jobs = self.picks.jobs();
        (!jobs.contains_key(token.as_str())).then(|| jobs.values().copied().collect())
    }

    pub fn pick(self, job: &JobRow, token: &LeaseToken) -> Picked<'a> {
        self.picks.jobs().insert(token.to_string(), job.seq);
        Picked {
            picks: self.picks,
            token: token.to_string(),
            to_wake: Some(self.fleet),
            // What else its worker may take depends on this lease, so the others wait for it.
            _turn: job.is_on_last_try().then_some(self.lock),
        }
    }
}

impl Picked<'_> {
    /// It has been leased, or nobody could lease it now.
    pub fn needs_no_other_worker(&mut self) {
        self.to_wake = None;
    }
}

impl Drop for Picked<'_> {
    fn drop(&mut self) {
        self.picks.jobs().remove(&self.token);
        if let Some(fleet) = self.to_wake {
            fleet.wake();
        }
    }
}
