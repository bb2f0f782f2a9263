//! Telling the coordinator what this worker is and holds, in a task of its own so that no job can
//! delay it.

use std::sync::Arc;
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_proto::v1::{HeartbeatRequest, WorkerInfo};
use agentloop_proto::{
    Error, ErrorKind, JobId, PROTOCOL, Result, VERSION, machine_name, random_secret,
};
use agentloop_root::Root;
use agentloop_text as text;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use crate::held::HeldLeases;
use crate::worker::Worker;

/// How often the coordinator is asked which workspaces were discarded or pruned.
const TIDY_EVERY: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub struct Presence {
    worker: Arc<Worker>,
    pub info: watch::Sender<WorkerInfo>,
    pub leases: HeldLeases,
}

impl Presence {
    pub fn new(worker: Arc<Worker>) -> Self {
        let info = WorkerInfo {
            name: machine_name(),
            session: random_secret()[..32].into(),
            os: std::env::consts::OS.into(),
            labels: worker.labels.clone(),
            isolation: worker.host.sandbox.isolation().to_string(),
            slots: worker.slots as u32,
            version: VERSION.into(),
            protocol: PROTOCOL,
            has_python: worker.host.python.is_some(),
            ..WorkerInfo::default()
        };
        Self {
            worker,
            info: watch::Sender::new(info),
            leases: HeldLeases::default(),
        }
    }

    /// Ends only on an error that no retry can mend.
    pub async fn beat(self: Arc<Self>) -> Result<()> {
        let mut changes = self.info.subscribe();
        let mut interval = RETRY_AFTER;
        let mut next_tidy = Instant::now();
        let mut is_connected = true;
        loop {
            let is_tidy_time = !self.worker.root.is_for_one_job() && next_tidy <= Instant::now();
            let mut kept = Vec::new();
            if is_tidy_time {
                let root = self.worker.root.clone();
                kept = spawn_blocking(move || kept_workspaces(&root)).await?;
            }
            let reported = match timeout(Duration::from_secs(10), self.report(kept)).await {
                Ok(reported) => reported,
                Err(_) => Err(Error::new(
                    ErrorKind::Unavailable,
                    "the coordinator does not answer",
                )),
            };
            match reported {
                Ok(asked) => {
                    interval = asked;
                    if is_tidy_time {
                        next_tidy = Instant::now() + TIDY_EVERY;
                    }
                    if !is_connected {
                        eprintln!("the coordinator is back");
                    }
                    is_connected = true;
                }
                Err(error) if error.kind == ErrorKind::Unavailable => {
                    interval = interval.min(RETRY_AFTER);
                    if is_connected {
                        eprintln!("{}; trying again", text::printable(&error.message));
                    }
                    is_connected = false;
                }
                Err(error) => return Err(error),
            }
            self.write_status(is_connected);
            // The jitter keeps a fleet from beating in step.
            tokio::select! {
                () = sleep(interval.mul_f64(0.8 + fastrand::f64() / 5.0)) => {}
                _ = changes.changed() => {}
            }
        }
    }

    /// A remote worker's `state/status.json`. In any other root, that file is the coordinator's.
    fn write_status(&self, is_connected: bool) {
        let root = &self.worker.root;
        if !root.credential().exists() {
            return;
        }
        let reason = self.info.borrow().paused.clone();
        let status = serde_json::json!({
            "connected": is_connected,
            "paused": if reason.is_empty() { None } else { Some(reason) },
            "jobs": self.leases.job_ids(),
            "updated_at": jiff::Timestamp::now(),
        });
        if let Err(error) = disk::replace(&root.status_file(), format!("{status:#}\n")) {
            tracing::warn!(%error, "the status file is out of date");
        }
    }

    /// Returns the time until the next report.
    pub async fn report(&self, kept_workspaces: Vec<String>) -> Result<Duration> {
        let request = HeartbeatRequest {
            worker: Some(self.info.borrow().clone()),
            lease_tokens: self.leases.tokens(),
            kept_workspaces,
        };
        let reply = self
            .worker
            .link
            .work()
            .heartbeat(request)
            .await?
            .into_inner();
        for token in reply.lost_lease_tokens {
            tracing::debug!("a lease is lost");
            self.leases.lose(&token.try_into()?);
        }
        let running = self.leases.job_ids();
        for job_id in reply.unwanted_workspaces {
            if !running.contains(&job_id) {
                self.remove_workspace(&job_id.try_into()?);
            }
        }
        // A time that makes no sense becomes the shortest.
        let asked = Duration::try_from_secs_f64(reply.interval_seconds).unwrap_or_default();
        Ok(asked.max(Duration::from_millis(100)))
    }

    fn remove_workspace(&self, job_id: &JobId) {
        let folder = self.worker.root.job(job_id);
        spawn_blocking(move || {
            if let Err(error) = folder.remove_workspace() {
                tracing::warn!(%error, "an unwanted workspace stays until the next try");
            }
        });
    }
}

/// None for a worker in the coordinator's own root, where the coordinator removes them.
fn kept_workspaces(root: &Root) -> Vec<String> {
    if root.database().exists() {
        return Vec::new();
    }
    let mut jobs = disk::names_in(&root.sandboxes());
    jobs.retain(|name| {
        name.parse()
            .is_ok_and(|job| root.job(&job).workspace().exists())
    });
    jobs
}
