//! Workers' comings and goings.

use agentloop_proto::v1::{HeartbeatRequest, HeartbeatResponse, Worker, WorkerInfo};
use agentloop_proto::{Error, ErrorKind, PROTOCOL, Result, VERSION};
use jiff::SignedDuration;

use crate::access::Caller;
use crate::store::{JobRow, time_text};
use crate::{Core, Mode};

impl Core {
    /// Notes that a worker is alive. Only a change in what it says of itself is written down.
    pub async fn check_in(
        &self,
        caller: &Caller,
        worker: Option<WorkerInfo>,
    ) -> Result<WorkerInfo> {
        let worker = worker.ok_or_else(|| Error::bad_input("`worker` is required"))?;
        if worker.protocol != PROTOCOL {
            let older = if worker.protocol < PROTOCOL {
                "worker"
            } else {
                "coordinator"
            };
            let message = format!(
                "this worker ({}) and the coordinator ({VERSION}) cannot work together. Upgrade the {older}",
                worker.version
            );
            return Err(Error::new(ErrorKind::NeedsPerson, message));
        }
        let before = self.fleet.worker(caller.id()).map(|seen| seen.info);
        if self.config.mode == Mode::Service && before.as_ref() != Some(&worker) {
            let is_stale = |job: &JobRow| {
                job.worker_id.as_deref() == Some(caller.id())
                    && job.worker_session.as_ref() != Some(&worker.session)
            };
            let is_new = before
                .as_ref()
                .is_none_or(|before| before.session != worker.session);
            if is_new {
                self.lose_leases(is_stale, "its worker restarted").await?;
            }
            let mut db = self.store.write().await?;
            db.save_worker(caller.id(), &worker).await?;
            if is_new {
                db.log(None, "WORKER_ONLINE", &worker.name).await?;
            }
            if !worker.paused.is_empty() && !worker.leaving {
                db.log_once(
                    None,
                    "WORKER_PAUSED",
                    &format!("{}: {}", worker.name, worker.paused),
                )
                .await?;
            }
            db.commit().await?;
        }
        self.fleet.see(caller.id(), worker.clone(), self.now());
        Ok(worker)
    }

    pub async fn heartbeat(
        &self,
        caller: &Caller,
        mut request: HeartbeatRequest,
    ) -> Result<HeartbeatResponse> {
        request
            .lease_tokens
            .retain(|token| !self.fleet.extend_lease(token, caller.id()));
        self.check_in(caller, request.worker).await?;
        let unwanted_workspaces = match &request.kept_workspaces[..] {
            [] => Vec::new(),
            kept => self.store.read().await?.cleared_among(kept).await?,
        };
        let interval_seconds = (self.config.lease.as_secs_f64() / 4.0).min(15.0);
        Ok(HeartbeatResponse {
            lost_lease_tokens: request.lease_tokens,
            interval_seconds,
            unwanted_workspaces,
        })
    }

    pub(super) async fn note_silent_workers(&self) -> Result<()> {
        for (worker_id, seen) in self.fleet.remove_silent_workers() {
            let mut db = self.store.write().await?;
            db.log(
                None,
                if seen.info.leaving {
                    "WORKER_LEFT"
                } else {
                    "WORKER_SILENT"
                },
                &seen.info.name,
            )
            .await?;
            db.forget_workers_unseen_since(&time_text(
                db.now - SignedDuration::from_hours(30 * 24),
            ))
            .await?;
            db.now = seen.at;
            db.save_worker(&worker_id, &seen.info).await?;
            db.commit().await?;
        }
        Ok(())
    }

    pub async fn workers(&self) -> Result<Vec<Worker>> {
        let mut db = self.store.read().await?;
        let running = db.running_jobs().await?;
        let view = |(worker_id, info, last_seen): (String, WorkerInfo, String)| {
            let seen = self.fleet.worker(&worker_id);
            let jobs = running
                .iter()
                .filter(|job| job.worker_id.as_ref() == Some(&worker_id));
            let jobs: Vec<_> = jobs.map(|job| job.id.to_string()).collect();
            let state = match &seen {
                Some(_) if !jobs.is_empty() => "busy",
                Some(_) if !info.leaving && !info.paused.is_empty() => "paused",
                Some(_) if !info.leaving => "idle",
                _ => "offline",
            };
            let last_seen = seen.map_or(last_seen, |seen| time_text(seen.at));
            let WorkerInfo {
                name,
                os,
                labels,
                isolation,
                slots,
                version,
                paused: reason,
                ..
            } = info;
            Worker {
                worker_id,
                name,
                state: state.into(),
                reason,
                os,
                labels,
                isolation,
                slots,
                version,
                jobs,
                last_seen,
            }
        };
        Ok(db.known_workers().await?.into_iter().map(view).collect())
    }
}
