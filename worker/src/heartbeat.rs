//! Telling the coordinator what this worker is and holds, in a task of its own so that no job can delay it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_proto::v1::{HeartbeatRequest, WorkerInfo};
use agentloop_proto::{
    ErrorKind, JobId, LeaseToken, PROTOCOL, Result, VERSION, machine_name, random_secret,
};
use agentloop_text as text;
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::Worker;

/// How often the coordinator is asked which workspaces were discarded or pruned.
const TIDY_EVERY: Duration = Duration::from_secs(60);

pub struct Presence {
    worker: Arc<Worker>,
    pub info: watch::Sender<WorkerInfo>,
    /// Each running job, with the signal that its lease is lost.
    leases: Mutex<HashMap<LeaseToken, (String, CancellationToken)>>,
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
            leases: Mutex::default(),
        }
    }

    pub fn leases(&self) -> MutexGuard<'_, HashMap<LeaseToken, (String, CancellationToken)>> {
        self.leases.lock().expect("no thread panics with the lock")
    }

    /// Ends only on an error that no retry can mend.
    pub async fn beat(self: Arc<Self>) -> Result<()> {
        let (mut changes, mut interval) = (self.info.subscribe(), Duration::from_secs(1));
        let (mut tidied, mut is_cut_off) = (None::<Instant>, false);
        loop {
            let is_tidy_time = !self.worker.root.is_for_one_job()
                && tidied.is_none_or(|at| at.elapsed() > TIDY_EVERY);
            let kept = if is_tidy_time {
                self.kept_workspaces().await?
            } else {
                Vec::new()
            };
            match timeout(Duration::from_secs(10), self.report(kept)).await {
                Ok(Ok(asked)) => {
                    (interval, tidied) = (
                        asked,
                        if is_tidy_time {
                            Some(Instant::now())
                        } else {
                            tidied
                        },
                    );
                    if std::mem::take(&mut is_cut_off) {
                        eprintln!("the coordinator is back");
                    }
                }
                Ok(Err(error)) if error.kind != ErrorKind::Unavailable => return Err(error),
                failed => {
                    interval = interval.min(Duration::from_secs(1));
                    let why = failed.map_or("the coordinator does not answer".into(), |failed| {
                        failed.err().map(|error| error.message).unwrap_or_default()
                    });
                    if !std::mem::replace(&mut is_cut_off, true) {
                        eprintln!("{}; trying again", text::printable(&why));
                    }
                }
            }
            self.write_status(!is_cut_off);
            let _ = timeout(
                interval.mul_f64(0.8 + fastrand::f64() / 5.0),
                changes.changed(),
            )
            .await;
        }
    }

    /// A remote worker's `state/status.json`. In any other root, that file is the coordinator's.
    fn write_status(&self, connected: bool) {
        if self.worker.root.credential().exists() {
            let jobs: Vec<_> = self.leases().values().map(|(job, _)| job.clone()).collect();
            let paused =
                Some(self.info.borrow().paused.clone()).filter(|reason| !reason.is_empty());
            let status = serde_json::json!({"connected": connected, "paused": paused, "jobs": jobs, "updated_at": jiff::Timestamp::now()});
            let _ = disk::replace(&self.worker.root.status_file(), format!("{status:#}\n"));
        }
    }

    /// Returns the time until the next report.
    pub async fn report(&self, kept_workspaces: Vec<String>) -> Result<Duration> {
        let lease_tokens = self.leases().keys().map(ToString::to_string).collect();
        let request = HeartbeatRequest {
            worker: Some(self.info.borrow().clone()),
            lease_tokens,
            kept_workspaces,
        };
        let reply = self
            .worker
            .link
            .work()
            .heartbeat(request)
            .await?
            .into_inner();
        for token in reply
            .lost_lease_tokens
            .into_iter()
            .filter_map(|token| LeaseToken::try_from(token).ok())
        {
            self.leases().get(&token).inspect(|(_, lost)| lost.cancel());
        }
        for job in reply
            .unwanted_workspaces
            .into_iter()
            .filter_map(|job| JobId::try_from(job).ok())
        {
            if !self
                .leases()
                .values()
                .any(|(running, _)| running == job.as_str())
            {
                let folder = self.worker.root.job(&job);
                tokio::task::spawn_blocking(move || folder.remove_workspace());
            }
        }
        Ok(Duration::try_from_secs_f64(reply.interval_seconds)
            .unwrap_or_default()
            .max(Duration::from_millis(100)))
    }

    /// None for a worker in the coordinator's own root, where the coordinator removes them.
    async fn kept_workspaces(&self) -> Result<Vec<String>> {
        let root = self.worker.root.clone();
        let list = move || {
            let mut jobs = if root.database().exists() {
                Vec::new()
            } else {
                disk::names_in(&root.sandboxes())
            };
            jobs.retain(|job| {
                job.parse()
                    .is_ok_and(|job| root.job(&job).workspace().exists())
            });
            jobs
        };
        Ok(tokio::task::spawn_blocking(list).await?)
    }
}
