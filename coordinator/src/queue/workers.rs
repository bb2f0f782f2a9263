//! Workers checking in, and the list of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use agentloop_proto::v1::{HeartbeatRequest, HeartbeatResponse, Worker, WorkerInfo};
use agentloop_proto::{Error, ErrorKind, EventKind, PROTOCOL, Result, VERSION, WorkerState};
use prost::Message;

use crate::clock::time_text;
use crate::mode::Mode;
use crate::queue::fleet::Fleet;
use crate::queue::leases::Leases;
use crate::store::database::Database;
use crate::store::job_row::JobRow;
use crate::store::jobs::LeaseClaim;
use crate::store::workers::WorkerRow;
use crate::worker_id::WorkerId;

/// A hold or a cancel takes this long to reach its job.
const LONGEST_HEARTBEAT_SECONDS: f64 = 2.0;
const MAX_INFO_BYTES: usize = 64 << 10;

pub struct Workers {
    pub database: Database,
    pub fleet: Fleet,
    pub leases: Leases,
    pub mode: Mode,
    /// See [`Collector::clearings`](crate::queue::collector::Collector::clearings).
    pub clearings: Arc<AtomicU64>,
}

impl Workers {
    /// As [`Self::check_in`], for a worker that asks for a job.
    pub async fn admit(&self, id: &WorkerId, info: Option<WorkerInfo>) -> Result<WorkerInfo> {
        if self.mode == Mode::OneCall {
            return Err(Error::refused("no service is running on this root"));
        }
        self.check_in(id, info).await
    }

    /// Notes that a worker is alive. Only a change in what it says of itself is written down.
    async fn check_in(&self, id: &WorkerId, info: Option<WorkerInfo>) -> Result<WorkerInfo> {
        let info = info.ok_or_else(|| Error::bad_input("`worker` is required"))?;
        refuse_other_protocol(&info)?;
        if info.encoded_len() > MAX_INFO_BYTES {
            let message = "a worker's name and labels may have 64 KiB in all";
            return Err(Error::bad_input(message));
        }
        let before = self.fleet.worker(id).map(|online| online.info);
        if self.mode == Mode::Service && before.as_ref() != Some(&info) {
            let is_new_session = before.is_none_or(|before| before.session != info.session);
            match self.record_news(id, &info, is_new_session).await {
                // The news may be that the disk is full. The worker is alive all the same.
                Err(error) if !is_new_session => tracing::warn!(%error, "a worker's news is lost"),
                recorded => recorded?,
            }
        }
        self.fleet.see(id, info.clone(), self.database.now());
        Ok(info)
    }

    async fn record_news(
        &self,
        id: &WorkerId,
        info: &WorkerInfo,
        is_new_session: bool,
    ) -> Result<()> {
        if is_new_session {
            tracing::debug!(worker = %id, name = info.name, "a worker is online");
            let is_of_earlier_session = |job: &JobRow| {
                job.went_to(id) && job.worker_session.as_ref() != Some(&info.session)
            };
            self.leases
                .take_back(is_of_earlier_session, "its worker restarted")
                .await?;
        }
        let mut db = self.database.write().await?;
        db.save_worker(id, info, db.now()).await?;
        if is_new_session {
            db.log(None, EventKind::WorkerOnline, &info.name).await?;
        }
        if !info.paused.is_empty() && !info.leaving {
            let message = format!("{}: {}", info.name, info.paused);
            db.log_once(None, EventKind::WorkerPaused, &message).await?;
        }
        db.commit().await
    }

    pub async fn heartbeat(
        &self,
        worker: &WorkerId,
        request: HeartbeatRequest,
    ) -> Result<HeartbeatResponse> {
        let mut lost_lease_tokens = Vec::new();
        for token in &request.lease_tokens {
            if !self.fleet.extend_lease(LeaseClaim { token, worker }) {
                lost_lease_tokens.push(token.clone());
            }
        }
        self.check_in(worker, request.worker).await?;
        let mut held_lease_tokens = request.lease_tokens;
        held_lease_tokens.retain(|token| self.fleet.is_held(token));
        let quarter_lease = self.fleet.lease_time.as_secs_f64() / 4.0;
        Ok(HeartbeatResponse {
            lost_lease_tokens,
            interval_seconds: quarter_lease.min(LONGEST_HEARTBEAT_SECONDS),
            held_lease_tokens,
            clearings: self.clearings.load(Ordering::Relaxed),
        })
    }

    pub async fn list(&self) -> Result<Vec<Worker>> {
        let mut db = self.database.read().await?;
        let running = db.running_jobs().await?;
        let known = db.known_workers().await?;
        Ok(known
            .into_iter()
            .map(|row| self.view(row, &running))
            .collect())
    }

    fn view(&self, row: WorkerRow, running: &[JobRow]) -> Worker {
        let online = self.fleet.worker(&row.worker_id);
        let its_jobs = running.iter().filter(|job| job.went_to(&row.worker_id));
        let jobs: Vec<_> = its_jobs.map(|job| job.id.to_string()).collect();
        let info = online
            .as_ref()
            .map_or(row.info, |online| online.info.clone());
        let state = match online {
            None => WorkerState::Offline,
            Some(_) if !jobs.is_empty() => WorkerState::Busy,
            Some(_) if info.leaving => WorkerState::Offline,
            Some(_) if !info.paused.is_empty() => WorkerState::Paused,
            Some(_) => WorkerState::Idle,
        };
        let last_seen = match online {
            Some(online) => time_text(online.seen_at),
            None => row.last_seen,
        };
        Worker {
            worker_id: row.worker_id.to_string(),
            name: info.name,
            state: state.to_string(),
            reason: info.paused,
            os: info.os,
            labels: info.labels,
            isolation: info.isolation,
            slots: info.slots,
            version: info.version,
            jobs,
            last_seen,
        }
    }
}

fn refuse_other_protocol(info: &WorkerInfo) -> Result<()> {
    if info.protocol == PROTOCOL {
        return Ok(());
    }
    let older = if info.protocol < PROTOCOL {
        "worker"
    } else {
        "coordinator"
    };
    let message = format!(
        "this worker ({}) and the coordinator ({VERSION}) cannot work together. \
         Upgrade the {older}",
        info.version
    );
    Err(Error::new(ErrorKind::NeedsPerson, message))
}
