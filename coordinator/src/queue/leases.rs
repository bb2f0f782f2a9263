//! Handing jobs to workers, and taking them back.

use std::sync::Arc;
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_proto::v1::{
    AcquireLeaseRequest, AcquireLeaseResponse, Lease, ReleaseLeaseRequest, Status, WorkerInfo,
};
use agentloop_proto::{Error, LeaseToken, Result};
use agentloop_text as text;
use tokio::time::{Instant, sleep, sleep_until};

use crate::access::{Caller, LOCAL};
use crate::state::Change;
use crate::store::{JobRow, LeaseHolder, Needs};
use crate::{Core, Mode};

/// Also how late a job may start after the daily caps reset.
const LONG_POLL: Duration = Duration::from_secs(10);

impl Core {
    pub async fn acquire_lease(
        self: Arc<Self>,
        caller: Caller,
        request: AcquireLeaseRequest,
    ) -> Result<AcquireLeaseResponse> {
        if self.config.mode == Mode::OneCall {
            return Err(Error::refused("no service is running on this root"));
        }
        let token: LeaseToken = request.lease_token.try_into()?;
        let worker = self.check_in(&caller, request.worker).await?;
        let room = self.fleet.waiting_room(&Needs::met_by(&worker));
        let deadline = Instant::now() + LONG_POLL;
        loop {
            self.access.confirm(&caller, self.now())?;
            // Read first: a file that leaves the inbox after this is in the queue by the time it does.
            let inbox_is_empty =
                request.report_idle && (request.only_run != 0 || self.inbox_is_empty());
            let (core, caller, token, worker) =
                (self.clone(), caller.clone(), token.clone(), worker.clone());
            // Spawned, so that a caller who leaves cannot stop it between the commit and the bookkeeping.
            let lease = tokio::spawn(async move {
                core.try_lease(&caller, &token, &worker, request.only_run)
                    .await
            })
            .await??;
            if lease.is_some() {
                room.notify_one();
            }
            let idle = lease.is_none()
                && request.report_idle
                && (inbox_is_empty || self.draining.is_cancelled());
            if lease.is_some() || idle || Instant::now() >= deadline {
                return Ok(AcquireLeaseResponse { lease, idle });
            }
            let recheck = if request.report_idle {
                Instant::now() + Duration::from_millis(100)
            } else {
                deadline
            };
            tokio::select! {
                () = room.notified() => {}
                () = sleep_until(recheck) => {}
            }
        }
    }

    async fn try_lease(
        &self,
        caller: &Caller,
        token: &LeaseToken,
        worker: &WorkerInfo,
        only_run: u32,
    ) -> Result<Option<Lease>> {
        let mut db = self.store.write().await?;
        let job = match db.job_leased_by(token.as_str(), caller.id()).await? {
            Some(job) if job.status() == Status::Running => job,
            Some(_) => return Ok(None),
            None => {
                let is_current = self
                    .fleet
                    .worker(caller.id())
                    .is_none_or(|seen| seen.info.session == worker.session);
                if !is_current || !worker.paused.is_empty() || self.is_stopping() {
                    return Ok(None);
                }
                let Some(mut job) = db.next_queued(&Needs::met_by(worker), only_run).await? else {
                    return Ok(None);
                };
                if let Some(reason) = self.cap_reached(&mut db).await? {
                    db.log_once(None, "CAP_REACHED", &reason).await?;
                    return db.commit().await.map(|()| None);
                }
                db.lease(
                    &mut job,
                    LeaseHolder {
                        token,
                        worker_id: caller.id(),
                        worker,
                    },
                )
                .await?;
                job
            }
        };
        let (inputs, checkpoint) = (db.inputs(job.seq).await?, db.checkpoint(&job).await?);
        let strategy = super::lab::strategy(&mut db, job.strategy).await?;
        let lessons = if strategy.without_learned_lessons {
            Vec::new()
        } else {
            self.lessons_for(&mut db, &job, &inputs.sources).await?
        };
        db.commit().await?;
        self.fleet.open_lease(token.as_str(), caller.id());
        Ok(Some(Lease {
            job_id: job.id.to_string(),
            lessons,
            strategy: Some(strategy),
            for_advisor: job.trial.is_some_and(|trial| trial.for_advisor),
            spec_json: inputs.spec_json,
            sources: Some(inputs.sources),
            limits: Some(job.limits),
            checkpoint,
            traceparent: inputs.traceparent,
        }))
    }

    pub async fn release_lease(&self, caller: &Caller, request: ReleaseLeaseRequest) -> Result<()> {
        let mut db = self.store.write().await?;
        let job = db.job_leased_by(&request.lease_token, caller.id()).await?;
        let Some(mut job) = job.filter(|job| job.status() == Status::Running) else {
            return Ok(());
        };
        job.progress.active_seconds = job.progress.active_seconds.max(request.active_seconds);
        let reason = text::shorten(&request.reason, 2000).into_owned();
        db.change(
            &mut job,
            if request.failed {
                Change::Lose(reason)
            } else {
                Change::Release(reason)
            },
        )
        .await?;
        self.commit_changes(db, &[job]).await
    }

    pub async fn lose_leases(&self, is_lost: impl Fn(&JobRow) -> bool, why: &str) -> Result<()> {
        let mut db = self.store.write().await?;
        let mut jobs = db.running_jobs().await?;
        jobs.retain(is_lost);
        for job in &mut jobs {
            db.change(
                job,
                Change::Lose(format!(
                    "{why} ({})",
                    job.worker_name.as_deref().unwrap_or_default()
                )),
            )
            .await?;
        }
        self.commit_changes(db, &jobs).await
    }

    /// At a start, every lease gets its full time. Those of this root's own worker end if that worker is gone.
    pub async fn recover_leases(&self) -> Result<()> {
        let running = self.store.read().await?.running_jobs().await?;
        for job in &running {
            self.fleet.open_lease(
                job.lease_token.as_deref().unwrap_or_default(),
                job.worker_id.as_deref().unwrap_or_default(),
            );
        }
        let is_local = |job: &JobRow| job.worker_id.as_deref() == Some(LOCAL);
        if running.iter().any(is_local)
            && disk::Lock::try_take(&self.config.root.worker_lock())?.is_some()
        {
            self.lose_leases(is_local, "its worker ended without handing it back")
                .await?;
        }
        Ok(())
    }

    pub async fn reap_leases(self: Arc<Self>) {
        let tick = (self.config.lease / 4).min(Duration::from_secs(1));
        loop {
            let before = (Instant::now(), self.now());
            sleep(tick).await;
            if before
                .0
                .elapsed()
                .max(self.now().duration_since(before.1).unsigned_abs())
                > tick * 2
            {
                self.fleet.extend_all();
            }
            self.report(self.reap_once().await);
        }
    }

    async fn reap_once(&self) -> Result<()> {
        let expired = self.fleet.expired_leases();
        if !expired.is_empty() {
            let is_expired = |job: &JobRow| {
                job.lease_token
                    .as_ref()
                    .is_some_and(|token| expired.contains(token))
            };
            self.lose_leases(is_expired, "its worker went silent")
                .await?;
            expired
                .iter()
                .for_each(|token| self.fleet.close_lease(token));
        }
        self.note_silent_workers().await
    }

    /// Looks for the STOP file now, so that no call begins after it was made.
    pub fn is_stopping(&self) -> bool {
        if self.config.mode == Mode::Service && self.config.root.stop_file().exists() {
            self.draining.cancel();
        }
        self.draining.is_cancelled()
    }
}
