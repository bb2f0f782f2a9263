//! Which workers are alive and when their leases run out. This is only in memory, so a heartbeat
//! costs no write, and a restart gives every lease its full time again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use agentloop_proto::JobId;
use agentloop_proto::v1::{Status, WorkerInfo};
use jiff::Timestamp;
use tokio::sync::{Notify, OnceCell};
use tokio::time::Instant;

use crate::needs::{Needs, Offer};
use crate::queue::job_rules::JobRules;
use crate::store::inputs::Inputs;
use crate::store::job_row::JobRow;
use crate::store::jobs::LeaseClaim;
use crate::worker_id::WorkerId;

#[derive(Clone)]
pub struct Fleet {
    /// How long a worker may stay silent.
    pub lease_time: Duration,
    live: Arc<Mutex<Live>>,
}

#[derive(Default)]
struct Live {
    workers: HashMap<WorkerId, OnlineWorker>,
    /// By token.
    leases: HashMap<String, LiveLease>,
    /// Waiting workers by what they offer, so that a new job wakes one of each kind and not all.
    waiting: HashMap<Offer, Arc<Notify>>,
}

#[derive(Clone)]
pub struct OnlineWorker {
    pub id: WorkerId,
    pub info: WorkerInfo,
    pub seen_at: Timestamp,
    deadline: Instant,
}

struct LiveLease {
    job: JobId,
    worker: WorkerId,
    deadline: Instant,
    is_held: bool,
    /// The highest batch of log events that has been committed.
    last_batch: u32,
    /// From the grant, until the rules are made of them.
    inputs: Option<Inputs>,
    rules: Arc<OnceCell<Arc<JobRules>>>,
}

impl Fleet {
    pub fn new(lease_time: Duration) -> Self {
        Self {
            lease_time,
            live: Arc::default(),
        }
    }

    fn live(&self) -> MutexGuard<'_, Live> {
        self.live.lock().expect("no thread panics with the lock")
    }

    fn new_deadline(&self) -> Instant {
        Instant::now() + self.lease_time
    }

    /// What the worker said last, if it is online.
    pub fn worker(&self, id: &WorkerId) -> Option<OnlineWorker> {
        self.live().workers.get(id).cloned()
    }

    pub fn see(&self, id: &WorkerId, info: WorkerInfo, seen_at: Timestamp) {
        let worker = OnlineWorker {
            id: id.clone(),
            info,
            seen_at,
            deadline: self.new_deadline(),
        };
        self.live().workers.insert(id.clone(), worker);
    }

    pub fn online_count(&self) -> usize {
        self.live().workers.len()
    }

    pub fn remove_silent_workers(&self) -> Vec<OnlineWorker> {
        let now = Instant::now();
        let mut live = self.live();
        let silent = live.workers.extract_if(|_, worker| worker.deadline < now);
        silent.map(|(_, worker)| worker).collect()
    }

    /// Why no worker takes a job with these needs, if none does.
    pub fn obstacle(&self, needs: &Needs) -> Option<String> {
        let mut pause = None;
        for worker in self.live().workers.values() {
            if !needs.are_met_by(&Offer::of(&worker.info)) {
                continue;
            }
            if worker.info.paused.is_empty() {
                return None;
            }
            pause = Some(worker.info.paused.clone());
        }
        if pause.is_some() {
            return pause;
        }
        let wanted = needs.describe();
        if wanted.is_empty() {
            return Some("waiting for a worker".into());
        }
        Some(format!("waiting for a worker with {wanted}"))
    }

    /// Gives the latest lease of a running job its full time.
    pub fn open_lease(&self, job: &JobRow, inputs: Option<Inputs>) {
        let (Some(token), Some(worker)) = (&job.lease_token, &job.worker_id) else {
            return;
        };
        let lease = LiveLease {
            job: job.id_of_whole(),
            worker: worker.clone(),
            deadline: self.new_deadline(),
            is_held: job.hold_requested,
            last_batch: 0,
            inputs,
            rules: Arc::default(),
        };
        self.live().leases.insert(token.clone(), lease);
    }

    pub fn close_lease(&self, token: &str) {
        self.live().leases.remove(token);
    }

    /// Call after a change to the job's state has been committed.
    pub fn note_transition(&self, job: &JobRow) {
        for attempt in &job.moved_too {
            self.note_transition(attempt);
        }
        let status = job.status();
        if status == Status::Running {
            if let Some(token) = &job.lease_token
                && let Some(lease) = self.live().leases.get_mut(token)
            {
                lease.is_held = job.hold_requested;
            }
            return;
        }
        tracing::debug!(job = %job.id, status = status.name(), "a job has a new status");
        if let Some(token) = &job.lease_token {
            self.close_lease(token);
        }
        if status == Status::Queued {
            self.wake();
        }
    }

    pub fn has_leases(&self) -> bool {
        !self.live().leases.is_empty()
    }

    /// For what must be looked up before a transaction. Only the fence says if the lease holds.
    pub fn leased_job(&self, token: &str) -> Option<JobId> {
        Some(self.live().leases.get(token)?.job.clone())
    }

    /// Says whether the worker still holds the lease.
    pub fn extend_lease(&self, claim: LeaseClaim<'_>) -> bool {
        match self.live().leases.get_mut(claim.token) {
            Some(lease) if lease.worker == *claim.worker => {
                lease.deadline = self.new_deadline();
                true
            }
            _ => false,
        }
    }

    pub fn is_held(&self, token: &str) -> bool {
        let live = self.live();
        live.leases.get(token).is_some_and(|lease| lease.is_held)
    }

    pub fn extend_all(&self) {
        let deadline = self.new_deadline();
        let mut live = self.live();
        for lease in live.leases.values_mut() {
            lease.deadline = deadline;
        }
        for worker in live.workers.values_mut() {
            worker.deadline = deadline;
        }
    }

    /// Their tokens.
    pub fn expired_leases(&self) -> Vec<String> {
        let now = Instant::now();
        let live = self.live();
        let expired = live.leases.iter().filter(|(_, lease)| lease.deadline < now);
        expired.map(|(token, _)| token.clone()).collect()
    }

    pub fn is_new_batch(&self, token: &str, batch: u32) -> bool {
        let live = self.live();
        live.leases
            .get(token)
            .is_some_and(|lease| batch > lease.last_batch)
    }

    pub fn note_committed_batch(&self, token: &str, batch: u32) {
        if let Some(lease) = self.live().leases.get_mut(token) {
            lease.last_batch = batch;
        }
    }

    pub fn take_inputs(&self, claim: LeaseClaim<'_>) -> Option<Inputs> {
        let mut live = self.live();
        let lease = live.leases.get_mut(claim.token)?;
        lease.inputs.take_if(|_| lease.worker == *claim.worker)
    }

    /// Where a lease keeps its job's rules. Without such a lease, the cell is a new one.
    pub fn rules_cell(&self, token: &str) -> Arc<OnceCell<Arc<JobRules>>> {
        match self.live().leases.get(token) {
            Some(lease) => lease.rules.clone(),
            None => Arc::default(),
        }
    }

    pub fn waiting_room(&self, offer: &Offer) -> Arc<Notify> {
        self.live()
            .waiting
            .entry(offer.clone())
            .or_default()
            .clone()
    }

    /// Call when a job may have become ready.
    pub fn wake(&self) {
        for room in self.live().waiting.values() {
            room.notify_one();
        }
    }
}
