//! Workers checking in, and the list of them.

use agentloop_proto::v1::{HeartbeatRequest, HeartbeatResponse, Worker, WorkerInfo};
use agentloop_proto::{Error, ErrorKind, EventKind, PROTOCOL, Result, VERSION, WorkerState};

use crate::clock::time_text;
use crate::mode::Mode;
use crate::queue::fleet::Fleet;
use crate::queue::leases::Leases;
use crate::store::database::Database;
use crate::store::job_row::JobRow;
use crate::store::jobs::LeaseClaim;
use crate::store::workers::WorkerRow;
use crate::worker_id::WorkerId;

const LONGEST_HEARTBEAT_SECONDS: f64 = 15.0;

pub struct Workers {
    pub database: Database,
    pub fleet: Fleet,
    pub leases: Leases,
    pub mode: Mode,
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
        let before = self.fleet.worker(id).map(|online| online.info);
        if self.mode == Mode::Service && before.as_ref() != Some(&info) {
            let is_new_session = before.is_none_or(|before| before.session != info.session);
            self.record_news(id, &info, is_new_session).await?;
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
        let mut unwanted_workspaces = Vec::new();
        if !request.kept_workspaces.is_empty() {
            let mut db = self.database.read().await?;
            unwanted_workspaces = db.cleared_among(&request.kept_workspaces).await?;
        }
        let quarter_lease = self.fleet.lease_time.as_secs_f64() / 4.0;
        Ok(HeartbeatResponse {
            lost_lease_tokens,
            interval_seconds: quarter_lease.min(LONGEST_HEARTBEAT_SECONDS),
            unwanted_workspaces,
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
        let info = row.info;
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
