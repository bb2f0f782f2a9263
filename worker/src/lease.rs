//! An agent's ledger, over gRPC. Every call is repeated until it gets through, so an outage costs a
//! job nothing.

use std::cell::{OnceCell, RefCell};
use std::time::Duration;

use agentloop_agent::{Grant, Halt, Ledger, Owner, Pause, Work};
use agentloop_exec::Host;
use agentloop_journal::Log;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{self, Decision, Outcome, Question, Usage};
use agentloop_proto::{EventKind, LeaseToken, Result, random_secret};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::clock::Clock;
use crate::events::Events;
use crate::saved::Saved;
use crate::worker::Worker;

pub struct Lease<'a> {
    worker: &'a Worker,
    pub token: LeaseToken,
    pub clock: Clock,
    pub events: Events,
    /// Cancelled by a hold, or when the worker stops.
    pub wanted_back: CancellationToken,
    saved: RefCell<Saved>,
    /// The machine as this job's commands find it, once the spec has been read.
    pub host: OnceCell<Host>,
}

impl<'a> Lease<'a> {
    pub fn new(
        worker: &'a Worker,
        token: LeaseToken,
        active_seconds: f64,
        wanted_back: CancellationToken,
    ) -> Self {
        Self {
            worker,
            clock: Clock::new(active_seconds),
            events: Events::start(worker.link.clone(), token.clone()),
            saved: RefCell::default(),
            host: OnceCell::new(),
            token,
            wanted_back,
        }
    }

    /// For work that came from the coordinator.
    pub fn note_saved(&self, work: &Work) {
        self.saved.replace(Saved::all_of(work));
    }

    pub fn lacks_a_reply_of(&self, work: &Work) -> bool {
        self.saved.borrow().lacks_a_reply_of(work)
    }

    async fn call<T, Call>(&self, mut call: impl FnMut(Link) -> Call) -> Result<T>
    where
        Call: Future<Output = Result<tonic::Response<T>, tonic::Status>>,
    {
        let link = &self.worker.link;
        let persisting = link.persist(Duration::MAX, || call(link.clone()));
        self.clock.stopped_for(persisting).await
    }

    /// With an outcome, this also ends the job.
    pub async fn save(&self, work: &Work, outcome: Outcome, message: String) -> Result<()> {
        let memory = &work.memory;
        let host = self.host.get().unwrap_or(&self.worker.host);
        let is_replay = self.worker.models.is_replay;
        let mut checks = memory.checks.clone();
        for check in &mut checks {
            check.name = work.project.hide_secrets(&check.name);
            check.detail = work.project.hide_secrets(&check.detail);
        }
        let progress = v1::Progress {
            rounds: memory.rounds,
            active_seconds: self.clock.active_time().as_secs_f64(),
            message: work.project.hide_secrets(&message),
            description: work.project.hide_secrets(&memory.description),
            files_changed: work.project.edits.keys().map(ToString::to_string).collect(),
            checks,
            base_tests: memory.base_tests,
            final_tests: memory.tests,
            test_names: Some(memory.test_names.clone()),
            isolation: host.isolation().to_string(),
            confinement: host.confinement().into(),
            objection: work.project.hide_secrets(&memory.latest_objection),
            answers_heard: memory.answers_heard.clone(),
            hidden_failures: memory.all_holdout_failures,
            replay: is_replay,
        };
        let has_learned = outcome == Outcome::Passed && !is_replay;
        let request = &v1::SaveCheckpointRequest {
            lease_token: self.token.to_string(),
            checkpoint: Some(self.saved.borrow_mut().next_checkpoint(work, progress)?),
            outcome: outcome.into(),
            lessons: if has_learned {
                memory.lessons.clone()
            } else {
                Vec::new()
            },
        };
        self.call(|link| async move { link.work().save_checkpoint(request.clone()).await })
            .await?;
        self.note_saved(work);
        Ok(())
    }

    /// It adds the token and the time to the request.
    pub async fn release(&self, why: v1::ReleaseLeaseRequest) -> Result<()> {
        let request = &v1::ReleaseLeaseRequest {
            lease_token: self.token.to_string(),
            active_seconds: self.clock.active_time().as_secs_f64(),
            ..why
        };
        self.call(|link| async move { link.work().release_lease(request.clone()).await })
            .await?;
        Ok(())
    }
}

#[async_trait::async_trait(?Send)]
impl Ledger for Lease<'_> {
    async fn reserve(&self, model: &str, reports_cost: bool) -> Result<Grant, Halt> {
        let request = &v1::ReserveCallRequest {
            lease_token: self.token.to_string(),
            call_key: random_secret(),
            model: model.into(),
            reports_cost,
            largest_call: Some(self.worker.models.largest_call()),
        };
        while !self.worker.is_draining() {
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
                        owner: Owner::Provider,
                    }));
                }
                // The coordinator shows its own reasons for as long as they hold.
                Decision::Release | Decision::Unspecified => break,
                Decision::Wait => {
                    let moment = Duration::from_millis(fastrand::u64(50..250));
                    self.wait(moment).await?;
                }
            }
        }
        Err(Halt::Release)
    }

    async fn settle(&self, grant: &Grant, usage: Option<Usage>) -> Result<()> {
        let request = &v1::SettleCallRequest {
            call_key: grant.key.clone(),
            usage,
        };
        self.call(|link| async move { link.work().settle_call(request.clone()).await })
            .await?;
        Ok(())
    }

    async fn record_question(&self, question: Question) -> Result<Question> {
        self.events.flush().await;
        let request = &v1::RecordQuestionRequest {
            lease_token: self.token.to_string(),
            question: Some(question),
        };
        let reply = self
            .call(|link| async move { link.work().record_question(request.clone()).await })
            .await?;
        Ok(reply.question.unwrap_or_default())
    }

    async fn checkpoint(&self, work: &Work) -> Result<()> {
        let message = work.what_fails().unwrap_or_default();
        self.save(work, Outcome::Unspecified, message).await
    }

    async fn wait(&self, time: Duration) -> Result<(), Halt> {
        let waiting = self.wanted_back.run_until_cancelled(sleep(time));
        self.clock.stopped_for(waiting).await.ok_or(Halt::Release)
    }

    fn leave_out(&self, time: Duration) {
        self.clock.leave_out(time);
    }
}

impl Log for Lease<'_> {
    fn log_with_detail(&self, kind: EventKind, message: String, detail: String, whole: &str) {
        let has_more = whole.trim() != detail.trim();
        self.events.add(v1::Event {
            kind: kind.to_string(),
            message,
            detail,
            whole: if has_more { whole } else { "" }.into(),
            ..v1::Event::default()
        });
    }
}
