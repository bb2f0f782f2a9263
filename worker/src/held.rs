//! The leases that this worker holds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use agentloop_proto::LeaseToken;
use agentloop_proto::v1::Lease;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct HeldLeases(Arc<Mutex<HashMap<LeaseToken, Signals>>>);

#[derive(Clone)]
struct Signals {
    job_id: String,
    /// The store that its base is in.
    store: String,
    lost: CancellationToken,
    wanted_back: CancellationToken,
    gone: CancellationToken,
}

/// One lease, for as long as its job's thread lives.
pub struct Held {
    /// Cancelled when the job must be dropped at once.
    pub lost: CancellationToken,
    /// Cancelled when the job should go back as soon as that wastes no work.
    pub wanted_back: CancellationToken,
    token: LeaseToken,
    all: HeldLeases,
    earlier: Vec<Signals>,
}

/// Something on the disk that a job may be using, by its name.
#[derive(Clone, Copy)]
pub enum Used<'a> {
    JobFolder(&'a str),
    Store(&'a str),
}

impl HeldLeases {
    fn lock(&self) -> MutexGuard<'_, HashMap<LeaseToken, Signals>> {
        self.0.lock().expect("no thread panics with the lock")
    }

    /// Cancelling `abort` loses every lease, and cancelling `drain` wants every one back.
    pub fn add(
        &self,
        token: &LeaseToken,
        lease: &Lease,
        drain: &CancellationToken,
        abort: &CancellationToken,
    ) -> Held {
        let mut leases = self.lock();
        let earlier = leases
            .values()
            .filter(|held| held.job_id == lease.job_id)
            .cloned()
            .collect();
        let base = lease
            .sources
            .as_ref()
            .and_then(|sources| sources.base.as_ref());
        let signals = Signals {
            job_id: lease.job_id.clone(),
            store: base.map(|base| base.store.clone()).unwrap_or_default(),
            lost: abort.child_token(),
            wanted_back: drain.child_token(),
            gone: CancellationToken::new(),
        };
        leases.insert(token.clone(), signals.clone());
        Held {
            lost: signals.lost,
            wanted_back: signals.wanted_back,
            token: token.clone(),
            all: self.clone(),
            earlier,
        }
    }

    pub fn lose(&self, token: &LeaseToken) {
        if let Some(held) = self.lock().get(token) {
            held.lost.cancel();
        }
    }

    pub fn want_back(&self, token: &LeaseToken) {
        if let Some(held) = self.lock().get(token) {
            held.wanted_back.cancel();
        }
    }

    /// `None` if a job uses it. No job starts during `act`, which must therefore be quick.
    pub fn if_unused<T>(&self, what: Used, act: impl FnOnce() -> T) -> Option<T> {
        let leases = self.lock();
        let is_used = leases.values().any(|held| match what {
            Used::JobFolder(name) => held.job_id == name,
            Used::Store(name) => held.store == name,
        });
        (!is_used).then(act)
    }

    pub fn tokens(&self) -> Vec<String> {
        self.lock().keys().map(ToString::to_string).collect()
    }

    pub fn job_ids(&self) -> Vec<String> {
        self.lock()
            .values()
            .map(|held| held.job_id.clone())
            .collect()
    }
}

impl Held {
    /// The same job may still run here under a lease that ran out, and both would use one
    /// workspace. So that one is stopped first.
    pub async fn wait_for_earlier_leases(&self) {
        for earlier in &self.earlier {
            earlier.lost.cancel();
            earlier.gone.cancelled().await;
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(signals) = self.all.lock().remove(&self.token) {
            signals.gone.cancel();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_job_that_is_leased_again_waits_until_its_earlier_run_has_gone() {
        let leases = HeldLeases::default();
        let abort = CancellationToken::new();
        let [first, other, second] = ["a", "b", "a"].map(|job| {
            let lease = Lease {
                job_id: job.into(),
                ..Lease::default()
            };
            leases.add(&LeaseToken::random(), &lease, &abort, &abort)
        });

        assert!(other.wait_for_earlier_leases().now_or_never().is_some());
        assert!(second.wait_for_earlier_leases().now_or_never().is_none());
        assert!(first.lost.is_cancelled() && !other.lost.is_cancelled());
        drop(first);
        assert!(second.wait_for_earlier_leases().now_or_never().is_some());
        assert_eq!(leases.tokens().len(), 2);

        abort.cancel();
        assert!(other.lost.is_cancelled() && second.lost.is_cancelled());
    }
}
