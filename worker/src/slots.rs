//! Keeping the worker's slots filled, and stepping aside when it cannot work.

use std::sync::Arc;
use std::time::Duration;

use agentloop_agent::{Owner, Pause};
use agentloop_proto::link::Link;
use agentloop_proto::v1::{AcquireLeaseRequest, AcquireLeaseResponse, Lease, ReleaseLeaseRequest};
use agentloop_proto::{LeaseToken, Result, trace};
use agentloop_text as text;
use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;
use tracing::field::Empty;

use crate::faults::check_fitness;
use crate::heartbeat::Presence;
use crate::job;
use crate::pauses::Pauses;
use crate::worker::Worker;

pub struct Slots {
    worker: Arc<Worker>,
    presence: Arc<Presence>,
    jobs: JoinSet<Result<Option<Pause>>>,
    pauses: Pauses,
    /// The token of a request that was dropped before its answer came. It may have been granted,
    /// so it is used again, which gets the same job, or else it is handed back.
    unanswered: Option<LeaseToken>,
}

pub async fn acquire(
    worker: &Worker,
    presence: &Presence,
    token: &LeaseToken,
    report_idle: bool,
) -> Result<AcquireLeaseResponse> {
    let request = AcquireLeaseRequest {
        worker: Some(presence.info.borrow().clone()),
        lease_token: token.to_string(),
        report_idle,
        only_run: worker.only_run,
    };
    let link = &worker.link;
    link.persist(Duration::MAX, || async {
        link.work().acquire_lease(request.clone()).await
    })
    .await
}

/// Returns when the worker should stop, and in a pause also each second, to see whether it is over.
async fn time_to_look_up(worker: &Worker, is_paused: bool) {
    let started = Instant::now();
    while !worker.is_draining() {
        if is_paused && started.elapsed() >= Duration::from_secs(1) {
            return;
        }
        // Nothing announces a STOP file.
        worker
            .drain
            .run_until_cancelled(sleep(Duration::from_millis(250)))
            .await;
    }
}

impl Slots {
    pub fn new(worker: Arc<Worker>, presence: Arc<Presence>) -> Self {
        Self {
            worker,
            presence,
            jobs: JoinSet::new(),
            pauses: Pauses::default(),
            unanswered: None,
        }
    }

    pub async fn fill(&mut self) -> Result<()> {
        let worker = self.worker.clone();
        let presence = self.presence.clone();
        while !worker.is_draining() {
            // The one job of a `run` is not tried again.
            let is_fit = || !worker.root.is_for_one_job() && check_fitness(&worker.root).is_ok();
            if self.pauses.end_if_due(Timestamp::now(), is_fit) {
                self.announce(false);
            }
            let is_paused = self.pauses.current().is_some();
            let may_stop = worker.stop_when_idle && self.jobs.is_empty();
            if is_paused {
                self.hand_back_unanswered().await;
                if may_stop {
                    break;
                }
            }
            let has_room = !is_paused && self.jobs.len() < worker.slots;
            let token = self.unanswered.clone().unwrap_or_else(LeaseToken::random);
            if has_room {
                self.unanswered = Some(token.clone());
            }
            tokio::select! {
                reply = acquire(&worker, &presence, &token, may_stop), if has_room => {
                    self.unanswered = None;
                    let reply = reply?;
                    match reply.lease {
                        Some(lease) => self.start(lease, token),
                        None if reply.idle => break,
                        None => {}
                    }
                }
                Some(ended) = self.jobs.join_next() => self.note_end(ended??),
                () = time_to_look_up(&worker, is_paused) => {}
            }
        }
        self.hand_back_unanswered().await;
        Ok(())
    }

    /// Waits for the running jobs to be handed back. Returns the pause that the worker was in.
    pub async fn leave(mut self) -> Option<Pause> {
        self.announce(true);
        while self.jobs.join_next().await.is_some() {}
        self.pauses.current().cloned()
    }

    async fn hand_back_unanswered(&mut self) {
        let Some(token) = self.unanswered.take() else {
            return;
        };
        let request = ReleaseLeaseRequest {
            lease_token: token.to_string(),
            ..ReleaseLeaseRequest::default()
        };
        let released = timeout(
            Link::BRIEFLY,
            self.worker.link.work().release_lease(request),
        )
        .await;
        if !matches!(released, Ok(Ok(_))) {
            tracing::debug!("a request for a job was never granted, or its lease will run out");
        }
    }

    /// Each job has a thread, because most of its work blocks on the disk.
    fn start(&mut self, lease: Lease, token: LeaseToken) {
        tracing::debug!(job = lease.job_id, "leased");
        let worker = self.worker.clone();
        let presence = self.presence.clone();
        let runtime = Handle::current();
        let held = presence
            .leases
            .add(&token, &lease, &worker.drain, &worker.abort);
        self.jobs.spawn_blocking(move || {
            let span = tracing::info_span!(
                "job",
                agentloop.job_id = lease.job_id,
                agentloop.outcome = Empty
            );
            let span = trace::continued(span, &lease.traceparent);
            let job_id = lease.job_id.clone();
            let ended = runtime.block_on(async {
                held.wait_for_earlier_leases().await;
                let running = job::run(&worker, lease, token, &held, &presence.tidying);
                running.instrument(span).await
            });
            drop(held);
            presence.tidying.note_job_left(job_id);
            ended
        });
    }

    fn note_end(&mut self, pause: Option<Pause>) {
        let Some(pause) = pause else {
            self.pauses.note_success();
            return;
        };
        let is_news = self.pauses.current().is_none() && !self.worker.root.is_for_one_job();
        let reason = text::printable(&pause.describe());
        let owner = pause.owner;
        let length = self.pauses.begin(pause, Timestamp::now());
        match owner {
            _ if !is_news => {}
            Owner::Provider => eprintln!("taking no jobs for {} s: {reason}", length.as_secs()),
            Owner::Worker => eprintln!("taking no jobs for now: {reason}"),
        }
        self.announce(false);
    }

    /// Tells the coordinator, with the next heartbeat, why this worker takes no job.
    fn announce(&self, is_leaving: bool) {
        let paused = match self.pauses.current() {
            Some(pause) => pause.reason.clone(),
            None if is_leaving => "waiting for a worker".into(),
            None => String::new(),
        };
        self.presence.info.send_modify(|info| {
            info.paused = paused;
            info.leaving = is_leaving;
        });
    }
}
