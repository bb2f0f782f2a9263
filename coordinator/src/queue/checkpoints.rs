//! What a worker stores under its lease: checkpoints, questions and lines of the log.

use std::sync::Arc;

use agentloop_proto::v1::{
    Edit, LogEventsRequest, Outcome, Question, RecordQuestionRequest, SaveCheckpointRequest, Status,
};
use agentloop_proto::{Error, EventKind, Result};
use agentloop_text as text;
use prost::Message;
use tokio::task::block_in_place;

use crate::needs::Platform;
use crate::queue::fleet::Fleet;
use crate::queue::job_rules::JobRules;
use crate::queue::stores::Stores;
use crate::state::Transition;
use crate::store::checkpoints::NewCheckpoint;
use crate::store::database::Database;
use crate::store::events::NewEvent;
use crate::store::job_row::JobRow;
use crate::store::jobs::LeaseClaim;
use crate::store::wholes::Whole;
use crate::worker_id::WorkerId;

const MAX_EVENTS_IN_BATCH: usize = 1000;
const MAX_LINE_BYTES: usize = 500;

pub struct Checkpoints {
    pub database: Database,
    pub fleet: Fleet,
    pub stores: Stores,
}

pub struct RecordedQuestion {
    pub job: JobRow,
    pub question: Question,
}

impl Checkpoints {
    /// With an outcome, it ends the job in the same transaction.
    pub async fn save(&self, worker: &WorkerId, request: SaveCheckpointRequest) -> Result<()> {
        let outcome = request.outcome();
        let claim = LeaseClaim {
            token: &request.lease_token,
            worker,
        };
        let Some(checkpoint) = request.checkpoint else {
            return Err(Error::bad_input("`checkpoint` is required"));
        };
        let progress = checkpoint.progress.unwrap_or_default();
        let rules = match self.rules(claim).await {
            Ok(rules) => rules,
            Err(_) if self.has_already_ended_as(claim, outcome).await? => return Ok(()),
            Err(error) => return Err(error),
        };
        let check = || rules.check(&checkpoint.edits, &progress, outcome);
        if is_quick_to_check(&checkpoint.edits) {
            check()?;
        } else {
            block_in_place(check)?;
        }
        let transition = match outcome {
            Outcome::Unspecified => Transition::Checkpoint,
            outcome => Transition::End(outcome),
        };
        let new = NewCheckpoint {
            format: checkpoint.format,
            state: &checkpoint.state,
            edits: &checkpoint.edits,
            files_changed: &progress.files_changed,
            lessons: &request.lessons,
        };

        let mut db = self.database.write_in_group().await?;
        let saving = async {
            let mut job = db.running_job(claim).await?;
            db.save_checkpoint(job.seq, new).await?;
            db.extend_transcript(job.seq, checkpoint.transcript_start, &checkpoint.transcript)
                .await?;
            job.progress = progress.clone();
            db.apply(&mut job, &transition).await?;
            Ok(job)
        };
        let saved = saving.await;
        let job = db.conclude(saved).await?;
        tracing::debug!(job = %job.id, rounds = job.progress.rounds, "saved a checkpoint");
        self.fleet.note_transition(&job);
        Ok(())
    }

    /// Whether this is a last checkpoint that is sent again because its reply was lost.
    async fn has_already_ended_as(&self, claim: LeaseClaim<'_>, outcome: Outcome) -> Result<bool> {
        if outcome == Outcome::Unspecified {
            return Ok(false);
        }
        let job = self.database.read().await?.job_leased_by(claim).await?;
        Ok(job.is_some_and(|job| job.status() != Status::Running && job.outcome() == outcome))
    }

    /// Made once for each lease.
    async fn rules(&self, claim: LeaseClaim<'_>) -> Result<Arc<JobRules>> {
        let cell = self.fleet.rules_cell(claim.token);
        let rules = cell.get_or_try_init(|| self.make_rules(claim)).await?;
        Ok(rules.clone())
    }

    async fn make_rules(&self, claim: LeaseClaim<'_>) -> Result<Arc<JobRules>> {
        let inputs = match self.fleet.take_inputs(claim) {
            Some(inputs) => inputs,
            None => {
                let mut db = self.database.read().await?;
                let job = db.running_job(claim).await?;
                db.inputs(job.seq).await?
            }
        };
        let on_windows = match self.fleet.worker(claim.worker) {
            Some(online) => Platform::of_worker(&online.info) == Some(Platform::Windows),
            None => true,
        };
        Ok(Arc::new(JobRules::new(&inputs, &self.stores, on_windows)?))
    }

    /// A batch counts as taken only once it is committed, so one that failed can be sent again.
    pub async fn log_events(&self, worker: &WorkerId, request: LogEventsRequest) -> Result<()> {
        let token = &request.lease_token;
        let mut events = Vec::new();
        for event in request.events.iter().take(MAX_EVENTS_IN_BATCH) {
            events.push((event, Whole::of(&event.whole)?));
        }
        let mut db = self.database.write().await?;
        let job = db.running_job(LeaseClaim { token, worker }).await?;
        if !self.fleet.is_new_batch(token, request.batch) {
            tracing::debug!(job = %job.id, batch = request.batch, "dropped a repeated batch");
            return Ok(());
        }
        for (event, whole) in &events {
            let kind = match event.known_kind() {
                Some(kind) if kind.is_from_worker() => kind,
                _ => EventKind::Note,
            };
            let line = NewEvent {
                job: Some(job.whole()),
                kind,
                message: &job.in_log(&text::one_line(&event.message, MAX_LINE_BYTES)),
                detail: &event.detail,
                whole: whole.as_ref(),
                outcome: None,
            };
            db.insert_event(line).await?;
        }
        db.commit_and(|| self.fleet.note_committed_batch(token, request.batch))
            .await
    }

    pub async fn record_question(
        &self,
        worker: &WorkerId,
        request: RecordQuestionRequest,
    ) -> Result<RecordedQuestion> {
        let asked = request.question.unwrap_or_default();
        if asked.question.is_empty() {
            return Err(Error::bad_input("`question` is required"));
        }
        let token = &request.lease_token;
        let mut db = self.database.write().await?;
        let job = db.running_job(LeaseClaim { token, worker }).await?;
        let job = db.job(job.whole()).await?;
        let known = db.question_rows(job.seq).await?.len();
        let question = db.record_question(job.seq, &asked).await?;
        let is_new = question.question_id as usize > known;
        if is_new {
            let kind = if question.sensitive {
                EventKind::SensitiveQuestion
            } else {
                EventKind::Question
            };
            let message = format!("question {}: {}", question.question_id, question.question);
            db.log(Some(job.seq), kind, &message).await?;
        }
        db.commit().await?;
        Ok(RecordedQuestion { job, question })
    }
}

/// Whether it takes less time than handing this thread's other tasks to another.
fn is_quick_to_check(edits: &[Edit]) -> bool {
    edits.len() <= 4 && edits.iter().all(|edit| edit.encoded_len() <= 16 << 10)
}
