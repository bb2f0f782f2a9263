//! Telling the coordinator what this worker is and holds, in a task of its own so that no job can
//! delay it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_proto::v1::{HeartbeatRequest, WorkerInfo};
use agentloop_proto::{Error, ErrorKind, PROTOCOL, Result, VERSION, machine_name, random_secret};
use agentloop_text as text;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::held::HeldLeases;
use crate::stay_awake::StayAwake;
use crate::tidying::Tidying;
use crate::worker::Worker;

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How often a status file that has no news shows that the worker is alive.
const SIGN_OF_LIFE: Duration = Duration::from_secs(15);

pub struct Presence {
    worker: Arc<Worker>,
    pub info: watch::Sender<WorkerInfo>,
    pub leases: HeldLeases,
    pub tidying: Arc<Tidying>,
    /// As the coordinator last counted them.
    clearings: AtomicU64,
}

/// What was last written there.
#[derive(Default)]
struct StatusFile {
    status: serde_json::Value,
    written: Option<Instant>,
}

impl Presence {
    pub fn new(worker: Arc<Worker>) -> Self {
        let info = WorkerInfo {
            name: machine_name(),
            session: random_secret()[..32].into(),
            os: std::env::consts::OS.into(),
            labels: worker.labels.clone(),
            isolation: worker.host.isolation().to_string(),
            has_engine: worker.host.engine.is_ok(),
            has_private_loopback: worker.host.has_private_loopback(),
            slots: worker.slots as u32,
            version: VERSION.into(),
            protocol: PROTOCOL,
            has_python: worker.host.python.is_some(),
            ..WorkerInfo::default()
        };
        let leases = HeldLeases::default();
        Self {
            tidying: Arc::new(Tidying::new(worker.root.clone(), leases.clone())),
            worker,
            info: watch::Sender::new(info),
            leases,
            clearings: AtomicU64::new(0),
        }
    }

    /// Ends only on an error that no retry can mend.
    pub async fn beat(self: Arc<Self>) -> Result<()> {
        let mut changes = self.info.subscribe();
        let mut interval = RETRY_AFTER;
        let mut is_connected = true;
        let mut stay_awake = None;
        let mut status_file = StatusFile::default();
        loop {
            self.keep_awake(&mut stay_awake);
            if self.tidying.is_short_of_space() {
                self.tidying.soon();
            }
            let reported = match timeout(Duration::from_secs(10), self.report()).await {
                Ok(reported) => reported,
                Err(_) => Err(Error::new(
                    ErrorKind::Unavailable,
                    "the coordinator does not answer",
                )),
            };
            match reported {
                Ok(asked) => {
                    interval = asked;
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
            self.write_status(&mut status_file, is_connected);
            // The jitter keeps a fleet from beating in step.
            tokio::select! {
                () = sleep(interval.mul_f64(0.8 + fastrand::f64() / 5.0)) => {}
                _ = changes.changed() => {}
            }
        }
    }

    /// A request that fails is not made again before the next spell of work.
    fn keep_awake(&self, request: &mut Option<std::io::Result<StayAwake>>) {
        if self.leases.tokens().is_empty() {
            *request = None;
        } else if request.is_none()
            && let Err(error) = request.insert(StayAwake::request("a job is running"))
        {
            tracing::warn!(%error, "the machine may fall asleep during this job");
        }
    }

    /// A remote worker's `state/status.json`. In any other root, that file is the coordinator's.
    fn write_status(&self, file: &mut StatusFile, is_connected: bool) {
        let root = &self.worker.root;
        if !root.credential().exists() {
            return;
        }
        let reason = self.info.borrow().paused.clone();
        let mut status = serde_json::json!({
            "connected": is_connected,
            "paused": if reason.is_empty() { None } else { Some(reason) },
            "jobs": self.leases.job_ids(),
        });
        let is_fresh = file.written.is_some_and(|at| at.elapsed() < SIGN_OF_LIFE);
        if is_fresh && file.status == status {
            return;
        }
        file.status = status.clone();
        file.written = Some(Instant::now());
        status["updated_at"] = jiff::Timestamp::now().to_string().into();
        if let Err(error) = disk::replace(&root.status_file(), format!("{status:#}\n")) {
            tracing::warn!(%error, "the status file is out of date");
        }
    }

    /// Returns the time until the next report.
    pub async fn report(&self) -> Result<Duration> {
        let request = HeartbeatRequest {
            worker: Some(self.info.borrow().clone()),
            lease_tokens: self.leases.tokens(),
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
        for token in reply.held_lease_tokens {
            self.leases.want_back(&token.try_into()?);
        }
        if self.clearings.swap(reply.clearings, Ordering::Relaxed) != reply.clearings {
            self.tidying.soon();
        }
        // A time that makes no sense becomes the shortest.
        let asked = Duration::try_from_secs_f64(reply.interval_seconds).unwrap_or_default();
        Ok(asked.max(Duration::from_millis(100)))
    }
}
