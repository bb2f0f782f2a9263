//! The task that notices silent workers and takes their jobs back.

use std::time::Duration;

use agentloop_proto::{EventKind, Result};
use jiff::SignedDuration;
use tokio::time::{Instant, sleep};

use crate::problems::Problems;
use crate::queue::fleet::{Fleet, OnlineWorker};
use crate::queue::leases::Leases;
use crate::store::database::Database;
use crate::store::job_row::JobRow;

const LONGEST_TICK: Duration = Duration::from_secs(1);
/// Containers come and go, and each joins as a new worker.
const FORGET_WORKERS_AFTER: SignedDuration = SignedDuration::from_hours(30 * 24);

pub struct Reaper {
    pub database: Database,
    pub fleet: Fleet,
    pub leases: Leases,
    pub problems: Problems,
}

impl Reaper {
    pub async fn run(self) {
        let tick = LONGEST_TICK.min(self.fleet.lease_time / 4);
        loop {
            let slept = self.timed_sleep(tick).await;
            // After a sleep or a stall on this side, silence is not the workers' fault.
            if slept > tick * 2 {
                tracing::debug!(?slept, "after a stall, every lease gets its full time");
                self.fleet.extend_all();
            }
            if let Err(error) = self.reap().await {
                self.problems.report(&error);
            }
        }
    }

    /// Asks both clocks, because the steady one may stand still while the machine sleeps.
    async fn timed_sleep(&self, time: Duration) -> Duration {
        let steady_start = Instant::now();
        let wall_start = self.database.now();
        sleep(time).await;
        let by_wall = self.database.now().duration_since(wall_start);
        steady_start.elapsed().max(by_wall.unsigned_abs())
    }

    async fn reap(&self) -> Result<()> {
        let expired = self.fleet.expired_leases();
        if !expired.is_empty() {
            let is_expired = |job: &JobRow| match &job.lease_token {
                Some(token) => expired.contains(token),
                None => false,
            };
            self.leases
                .take_back(is_expired, "its worker went silent")
                .await?;
            for token in &expired {
                self.fleet.close_lease(token);
            }
        }
        for worker in self.fleet.remove_silent_workers() {
            self.record_absence(&worker).await?;
        }
        Ok(())
    }

    async fn record_absence(&self, worker: &OnlineWorker) -> Result<()> {
        let kind = if worker.info.leaving {
            EventKind::WorkerLeft
        } else {
            EventKind::WorkerSilent
        };
        tracing::debug!(worker = %worker.id, %kind, "a worker is offline");
        let mut db = self.database.write().await?;
        db.log(None, kind, &worker.info.name).await?;
        db.forget_workers_unseen_since(db.now() - FORGET_WORKERS_AFTER)
            .await?;
        db.save_worker(&worker.id, &worker.info, worker.seen_at)
            .await?;
        db.commit().await
    }
}
