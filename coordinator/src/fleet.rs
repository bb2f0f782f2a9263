//! Which workers are alive and when their leases run out. This is only in memory, so a heartbeat costs no write, and a
//! restart gives every lease its full time again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use agentloop_proto::v1::WorkerInfo;
use jiff::Timestamp;
use tokio::{
    sync::{Notify, OnceCell},
    time::Instant,
};

use crate::queue::JobRules;
use crate::store::Needs;

pub struct Fleet {
    lease: Duration,
    live: Mutex<Live>,
}

#[derive(Default)]
struct Live {
    workers: HashMap<String, Seen>,
    leases: HashMap<String, LiveLease>,
    /// Waiting workers, by what they offer, so that a new job wakes one of each kind and not the whole fleet.
    waiting: HashMap<Needs, Arc<Notify>>,
}

#[derive(Clone)]
pub struct Seen {
    pub info: WorkerInfo,
    pub at: Timestamp,
    deadline: Instant,
}

struct LiveLease {
    worker_id: String,
    deadline: Instant,
    last_batch: u32,
    rules: Arc<OnceCell<Arc<JobRules>>>,
}

impl Fleet {
    pub fn new(lease: Duration) -> Self {
        Self {
            lease,
            live: Mutex::default(),
        }
    }

    fn live(&self) -> MutexGuard<'_, Live> {
        self.live.lock().expect("no thread panics with the lock")
    }

    /// What the worker said last, if it is online.
    pub fn worker(&self, worker_id: &str) -> Option<Seen> {
        self.live().workers.get(worker_id).cloned()
    }

    pub fn see(&self, worker_id: &str, info: WorkerInfo, at: Timestamp) {
        self.live().workers.insert(
            worker_id.into(),
            Seen {
                info,
                at,
                deadline: Instant::now() + self.lease,
            },
        );
    }

    pub fn online_count(&self) -> usize {
        self.live().workers.len()
    }

    /// Why no worker takes a job with these needs, if none does.
    pub fn obstacle(&self, needs: &Needs) -> Option<String> {
        let live = self.live();
        let mut pause = None;
        for Seen { info, .. } in live
            .workers
            .values()
            .filter(|seen| needs.are_within(&Needs::met_by(&seen.info)))
        {
            if info.paused.is_empty() {
                return None;
            }
            pause = Some(info.paused.clone());
        }
        pause.or_else(|| match needs.describe() {
            wanted if wanted.is_empty() => Some("waiting for a worker".into()),
            wanted => Some(format!("waiting for a worker with {wanted}")),
        })
    }

    pub fn open_lease(&self, token: &str, worker_id: &str) {
        let lease = LiveLease {
            worker_id: worker_id.into(),
            deadline: Instant::now() + self.lease,
            last_batch: 0,
            rules: Arc::default(),
        };
        self.live().leases.insert(token.into(), lease);
    }

    pub fn close_lease(&self, token: &str) {
        self.live().leases.remove(token);
    }

    pub fn has_leases(&self) -> bool {
        !self.live().leases.is_empty()
    }

    /// Says whether the worker still holds the lease.
    pub fn extend_lease(&self, token: &str, worker_id: &str) -> bool {
        let mut live = self.live();
        let lease = live
            .leases
            .get_mut(token)
            .filter(|lease| lease.worker_id == worker_id);
        lease
            .map(|lease| lease.deadline = Instant::now() + self.lease)
            .is_some()
    }

    /// Says whether this batch of events is new.
    pub fn take_batch(&self, token: &str, batch: u32) -> bool {
        self.live()
            .leases
            .get_mut(token)
            .is_some_and(|lease| batch > std::mem::replace(&mut lease.last_batch, batch))
    }

    pub fn rules(&self, token: &str) -> Arc<OnceCell<Arc<JobRules>>> {
        self.live()
            .leases
            .get(token)
            .map(|lease| lease.rules.clone())
            .unwrap_or_default()
    }

    /// After a sleep or a stall on this side, silence is not the workers' fault.
    pub fn extend_all(&self) {
        let (mut live, deadline) = (self.live(), Instant::now() + self.lease);
        live.leases
            .values_mut()
            .for_each(|lease| lease.deadline = deadline);
        live.workers
            .values_mut()
            .for_each(|worker| worker.deadline = deadline);
    }

    pub fn expired_leases(&self) -> Vec<String> {
        let now = Instant::now();
        self.live()
            .leases
            .iter()
            .filter(|(_, lease)| lease.deadline < now)
            .map(|(token, _)| token.clone())
            .collect()
    }

    pub fn remove_silent_workers(&self) -> Vec<(String, Seen)> {
        let now = Instant::now();
        self.live()
            .workers
            .extract_if(|_, seen| seen.deadline < now)
            .collect()
    }

    pub fn waiting_room(&self, offered: &Needs) -> Arc<Notify> {
        self.live()
            .waiting
            .entry(offered.clone())
            .or_default()
            .clone()
    }

    /// Call when a job may have become ready.
    pub fn wake(&self) {
        self.live()
            .waiting
            .values()
            .for_each(|room| room.notify_one());
    }
}
