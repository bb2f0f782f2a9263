//! Keeping the worker's slots filled, and stepping aside when it cannot work.

use std::sync::Arc;
use std::time::Duration;

use agentloop_proto::link::Link;
use agentloop_proto::v1::{AcquireLeaseRequest, AcquireLeaseResponse, Lease, ReleaseLeaseRequest};
use agentloop_proto::{Error, LeaseToken, Result};
use agentloop_text as text;
use tokio::{
    runtime::Handle,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::heartbeat::Presence;
use crate::{Pause, Preview, Worker, job};

const FIRST_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

struct Slots {
    worker: Arc<Worker>,
    presence: Arc<Presence>,
    jobs: JoinSet<Option<Pause>>,
    /// The pause in force, and its end by the wall clock, which also runs while a laptop sleeps.
    paused: Option<(Pause, jiff::Timestamp)>,
    pauses_in_a_row: u32,
}

impl Worker {
    /// Works until it is told to stop or, with `stop_when_idle`, until nothing can run. Returns the pause that it was in.
    pub async fn serve(self) -> Result<Option<Pause>> {
        let worker = Arc::new(self);
        let presence = Arc::new(Presence::new(worker.clone()));
        let mut heartbeat = AbortOnDropHandle::new(tokio::spawn(presence.clone().beat()));
        let mut slots = Slots {
            worker: worker.clone(),
            presence: presence.clone(),
            jobs: JoinSet::new(),
            paused: None,
            pauses_in_a_row: 0,
        };
        let served = tokio::select! {
            served = slots.fill() => served,
            stopped = &mut heartbeat => stopped?,
        };
        if served.is_err() {
            worker.abort.cancel();
        }
        slots.set_info(true);
        while slots.jobs.join_next().await.is_some() {}
        if !worker.root.is_for_one_job() {
            let _ = timeout(Link::BRIEFLY, presence.report(Vec::new())).await;
        }
        served.map(|()| slots.paused.map(|(pause, _)| pause))
    }

    /// Takes the queued job, and stops before its first call. `None` if this worker may not run it.
    pub async fn preview(self) -> Result<Option<Preview>> {
        let (worker, token) = (Arc::new(self), LeaseToken::random());
        let presence = Arc::new(Presence::new(worker.clone()));
        let Some(lease) = acquire(&worker, &presence, &token, true).await?.lease else {
            return Ok(None);
        };
        let runtime = Handle::current();
        let previewing = move || {
            runtime.block_on(
                worker
                    .abort
                    .run_until_cancelled(job::preview(&worker, lease, token)),
            )
        };
        tokio::task::spawn_blocking(previewing)
            .await?
            .ok_or_else(|| Error::refused("interrupted"))?
            .map(Some)
    }
}

async fn acquire(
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
    worker
        .link
        .persist(Duration::MAX, || async {
            worker.link.work().acquire_lease(request.clone()).await
        })
        .await
}

impl Slots {
    async fn fill(&mut self) -> Result<()> {
        let (worker, presence) = (self.worker.clone(), self.presence.clone());
        // A request that is dropped may have been granted, so its token is used again until an answer comes.
        let mut unanswered = None;
        while !worker.is_draining() {
            if self
                .paused
                .take_if(|(_, end)| *end <= jiff::Timestamp::now())
                .is_some()
            {
                self.set_info(false);
            }
            let may_stop = worker.stop_when_idle && self.jobs.is_empty();
            if self.paused.is_some() {
                self.hand_back(unanswered.take()).await;
                if may_stop {
                    break;
                }
            }
            let has_room = self.paused.is_none() && self.jobs.len() < worker.slots;
            let token = unanswered.clone().unwrap_or_else(LeaseToken::random);
            unanswered = if has_room {
                Some(token.clone())
            } else {
                unanswered
            };
            let looked = Instant::now();
            let is_paused = self.paused.is_some();
            let should_look_up = async {
                while !(worker.is_draining()
                    || is_paused && looked.elapsed() >= Duration::from_secs(1))
                {
                    let _ = timeout(Duration::from_millis(250), worker.drain.cancelled()).await;
                }
            };
            tokio::select! {
                reply = acquire(&worker, &presence, &token, may_stop), if has_room => {
                    unanswered = None;
                    match reply? {
                        AcquireLeaseResponse { lease: Some(lease), .. } => self.start(lease, token),
                        AcquireLeaseResponse { idle: true, .. } => break,
                        _ => {}
                    }
                }
                Some(ended) = self.jobs.join_next() => self.note_end(ended.unwrap_or(None)),
                () = should_look_up => {}
            }
        }
        self.hand_back(unanswered).await;
        Ok(())
    }

    async fn hand_back(&self, token: Option<LeaseToken>) {
        let Some(token) = token else { return };
        let request = ReleaseLeaseRequest {
            lease_token: token.to_string(),
            ..ReleaseLeaseRequest::default()
        };
        let _ = timeout(
            Link::BRIEFLY,
            self.worker.link.work().release_lease(request),
        )
        .await;
    }

    /// Each job has a thread, because most of its work blocks on the disk.
    fn start(&mut self, lease: Lease, token: LeaseToken) {
        let (worker, presence, runtime, lost) = (
            self.worker.clone(),
            self.presence.clone(),
            Handle::current(),
            self.worker.abort.child_token(),
        );
        let job_id = lease.job_id.clone();
        let is_same_job = move |(running, _): &(String, _)| *running == job_id;
        // The same job under a lease that ran out may not have noticed yet, and both would use one workspace.
        let earlier: Vec<_> = presence
            .leases()
            .iter()
            .filter(|(_, held)| is_same_job(held))
            .map(|(token, (_, lost))| (token.clone(), lost.clone()))
            .collect();
        presence
            .leases()
            .insert(token.clone(), (lease.job_id.clone(), lost.clone()));
        self.jobs.spawn_blocking(move || {
            let running = async {
                for (token, lost) in earlier {
                    lost.cancel();
                    while presence.leases().contains_key(&token) {
                        sleep(Duration::from_millis(10)).await;
                    }
                }
                let span = tracing::info_span!(
                    "job",
                    agentloop.job_id = lease.job_id,
                    agentloop.outcome = tracing::field::Empty
                );
                let span = agentloop_proto::trace::continued(span, &lease.traceparent);
                job::run(&worker, lease, token.clone(), lost)
                    .instrument(span)
                    .await
            };
            // After a panic the lease is left to run out, which counts against the job.
            let pause = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                runtime.block_on(running)
            }));
            presence.leases().remove(&token);
            pause.unwrap_or(None)
        });
    }

    fn note_end(&mut self, pause: Option<Pause>) {
        let Some(pause) = pause else {
            self.pauses_in_a_row = 0;
            return;
        };
        let length = pause
            .length
            .unwrap_or((FIRST_PAUSE * (1 << self.pauses_in_a_row.min(8))).min(LONGEST_PAUSE));
        self.pauses_in_a_row += u32::from(self.paused.is_none());
        if !self.worker.root.is_for_one_job() && self.paused.is_none() {
            eprintln!(
                "taking no jobs for {} s: {}",
                length.as_secs(),
                text::printable(&pause.describe())
            );
        }
        let end = jiff::Timestamp::now()
            .checked_add(length)
            .unwrap_or(jiff::Timestamp::MAX);
        self.paused = Some((
            Pause {
                reason: pause.describe(),
                length: None,
                ..pause
            },
            end,
        ));
        self.set_info(false);
    }

    fn set_info(&self, leaving: bool) {
        let paused = self.paused.as_ref().map(|(pause, _)| pause.reason.clone());
        let paused = paused
            .or(leaving.then(|| "waiting for a worker".into()))
            .unwrap_or_default();
        self.presence
            .info
            .send_modify(|info| (info.paused, info.leaving) = (paused, leaving));
    }
}
