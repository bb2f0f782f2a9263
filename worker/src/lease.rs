//! The loop's ledger over gRPC. Every call is repeated until it gets through, so an outage costs a job nothing.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use agentloop_proto::link::Link;
use agentloop_proto::v1::{Decision, Outcome, Question, Usage};
use agentloop_proto::{Context, LeaseToken, Result, random_secret, v1};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use crate::Worker;
use crate::engine::{Grant, Halt, Ledger, Log, Memory, Pause};
use agentloop_project::{Edits, Project, edit_to_wire};

/// Log lines are gathered for this long, so that a quick job needs few writes.
const GATHER_EVENTS: Duration = Duration::from_millis(80);

pub struct Lease<'a> {
    worker: &'a Worker,
    pub token: LeaseToken,
    /// The edits that the coordinator has.
    saved: RefCell<Edits>,
    started: Instant,
    earlier: Duration,
    /// Time spent waiting on the coordinator's say, which is not the job's.
    waited: Cell<Duration>,
    events: mpsc::UnboundedSender<Queued>,
}

enum Queued {
    Event(v1::Event),
    Flush(oneshot::Sender<()>),
}

impl<'a> Lease<'a> {
    pub fn new(worker: &'a Worker, token: LeaseToken, active_seconds: f64) -> Self {
        let (events, queued) = mpsc::unbounded_channel();
        tokio::spawn(send_events(worker.link.clone(), token.clone(), queued));
        let earlier = Duration::try_from_secs_f64(active_seconds).unwrap_or_default();
        Self {
            worker,
            token,
            saved: RefCell::default(),
            started: Instant::now(),
            earlier,
            waited: Cell::default(),
            events,
        }
    }

    pub fn resume_from(&self, edits: &Edits) {
        self.saved.replace(edits.clone());
    }

    pub fn active_time(&self) -> Duration {
        (self.earlier + self.started.elapsed()).saturating_sub(self.waited.get())
    }

    /// Ends when the job has used up its active time.
    pub async fn time_runs_out(&self, max_seconds: f64) {
        while let Some(left) = Duration::from_secs_f64(max_seconds).checked_sub(self.active_time())
        {
            tokio::time::sleep(left + Duration::from_millis(1)).await;
        }
    }

    async fn call<T, Call>(&self, mut call: impl FnMut(Link) -> Call) -> Result<T>
    where
        Call: Future<Output = Result<tonic::Response<T>, tonic::Status>>,
    {
        let mut last_try: Option<Instant> = None;
        let attempt = || {
            self.waited.set(
                self.waited.get()
                    + last_try
                        .replace(Instant::now())
                        .map_or(Duration::ZERO, |at| at.elapsed()),
            );
            call(self.worker.link.clone())
        };
        self.worker.link.persist(Duration::MAX, attempt).await
    }

    /// Call it before the coordinator logs something that must come after the lines so far.
    pub async fn flush_events(&self) {
        let (flushed, done) = oneshot::channel();
        let _ = self.events.send(Queued::Flush(flushed));
        let _ = tokio::time::timeout(Link::BRIEFLY, done).await;
    }

    pub async fn save(
        &self,
        project: &Project,
        memory: &Memory,
        outcome: Outcome,
        message: String,
    ) -> Result<()> {
        let saved = self.saved.borrow().clone();
        let unsaved = project
            .edits
            .iter()
            .filter(|(path, content)| saved.get(*path) != Some(content));
        let progress = v1::Progress {
            rounds: memory.rounds,
            active_seconds: self.active_time().as_secs_f64(),
            message,
            files_changed: project.edits.keys().map(ToString::to_string).collect(),
            checks: memory.checks.clone(),
            base_tests: memory.base_tests,
            final_tests: memory.tests,
            isolation: self.worker.host.sandbox.isolation().to_string(),
            replay: self.worker.models.is_replay,
        };
        let checkpoint = v1::Checkpoint {
            format: Memory::FORMAT,
            state: serde_json::to_vec(memory).context("cannot save the loop's state")?,
            progress: Some(progress),
            edits: unsaved
                .map(|(path, content)| edit_to_wire(path, content.as_ref()))
                .collect(),
        };
        let lessons = if outcome == Outcome::Passed && !self.worker.models.is_replay {
            memory.lessons.clone()
        } else {
            Vec::new()
        };
        let request = &v1::SaveCheckpointRequest {
            lease_token: self.token.to_string(),
            checkpoint: Some(checkpoint),
            outcome: outcome.into(),
            lessons,
        };
        self.call(|link| async move { link.work().save_checkpoint(request.clone()).await })
            .await?;
        self.saved.replace(project.edits.clone());
        Ok(())
    }

    pub async fn release(&self, reason: String, failed: bool) -> Result<()> {
        let request = &v1::ReleaseLeaseRequest {
            lease_token: self.token.to_string(),
            reason,
            active_seconds: self.active_time().as_secs_f64(),
            failed,
        };
        self.call(|link| async move { link.work().release_lease(request.clone()).await })
            .await
            .map(drop)
    }
}

impl Ledger for Lease<'_> {
    async fn reserve(&self, model: &str, reports_cost: bool) -> Result<Grant, Halt> {
        let request = &v1::ReserveCallRequest {
            lease_token: self.token.to_string(),
            call_key: random_secret(),
            model: model.into(),
            reports_cost,
        };
        loop {
            if self.worker.is_draining() {
                return Err(Halt::Release(String::new()));
            }
            let reply = self
                .call(|link| async move { link.work().reserve_call(request.clone()).await })
                .await?;
            match reply.decision() {
                Decision::Granted => {
                    return Ok(Grant {
                        key: request.call_key.clone(),
                        number: reply.call_number,
                        questions: reply.questions,
                    });
                }
                Decision::End => return Err(Halt::End(reply.outcome(), reply.reason)),
                Decision::StepAside => {
                    return Err(Halt::StepAside(Pause {
                        reason: reply.reason,
                        length: None,
                        needs_person: true,
                        is_about_model: true,
                    }));
                }
                // The coordinator gives its own reasons as long as they hold.
                Decision::Release | Decision::Unspecified => {
                    return Err(Halt::Release(String::new()));
                }
                Decision::Wait => {
                    let pause = Duration::from_millis(fastrand::u64(50..250));
                    self.waited.set(self.waited.get() + pause);
                    tokio::time::sleep(pause).await;
                }
            }
        }
    }

    async fn settle(&self, grant: &Grant, usage: Option<Usage>) -> Result<()> {
        let request = &v1::SettleCallRequest {
            call_key: grant.key.clone(),
            usage,
        };
        self.call(|link| async move { link.work().settle_call(request.clone()).await })
            .await
            .map(drop)
    }

    async fn record_question(&self, question: Question) -> Result<Question> {
        self.flush_events().await;
        let request = &v1::RecordQuestionRequest {
            lease_token: self.token.to_string(),
            question: Some(question),
        };
        Ok(self
            .call(|link| async move { link.work().record_question(request.clone()).await })
            .await?
            .question
            .unwrap_or_default())
    }

    async fn checkpoint(&self, project: &Project, memory: &Memory) -> Result<()> {
        self.save(
            project,
            memory,
            Outcome::Unspecified,
            memory.what_fails().unwrap_or_default(),
        )
        .await
    }
}

impl Log for Lease<'_> {
    fn log_with_detail(&self, kind: &str, message: String, detail: String) {
        let _ = self.events.send(Queued::Event(v1::Event {
            kind: kind.into(),
            message,
            detail,
            ..v1::Event::default()
        }));
    }
}

async fn send_events(link: Link, token: LeaseToken, mut queued: mpsc::UnboundedReceiver<Queued>) {
    for batch in 1.. {
        let Some(first) = queued.recv().await else {
            return;
        };
        let (mut next, mut events, deadline) =
            (Some(first), Vec::new(), Instant::now() + GATHER_EVENTS);
        while let Some(Queued::Event(event)) = next {
            events.push(event);
            next = tokio::time::timeout_at(deadline, queued.recv())
                .await
                .ok()
                .flatten();
        }
        let request = v1::LogEventsRequest {
            lease_token: token.to_string(),
            events,
            batch,
        };
        if !request.events.is_empty() {
            // The log is for people; the job does not depend on it.
            let _ = link
                .persist(Duration::from_secs(30), || async {
                    link.work().log_events(request.clone()).await
                })
                .await;
        }
        if let Some(Queued::Flush(flushed)) = next {
            let _ = flushed.send(());
        }
    }
}
