//! Storing a change of state together with its lines in the log.

use agentloop_proto::v1::{Status, WorkerInfo};
use agentloop_proto::{EventKind, Result};
use sqlx::types::Json;

use crate::clock::time_text;
use crate::state::{MAX_FAULTS, Transition};
use crate::store::database::Transaction;
use crate::store::errors::Explained;
use crate::store::events::NewEvent;
use crate::store::job_row::JobRow;
use crate::store::jobs::LeaseClaim;

impl Transaction {
    pub async fn lease(
        &mut self,
        job: &mut JobRow,
        claim: LeaseClaim<'_>,
        worker: &WorkerInfo,
    ) -> Result<()> {
        job.lease_token = Some(claim.token.into());
        job.worker_id = Some(claim.worker.clone());
        job.worker_session = Some(worker.session.clone());
        job.worker_name = Some(worker.name.clone());
        self.apply(job, &Transition::Lease).await
    }

    /// The only way in which a job's state changes. It also stores the row's lease and progress,
    /// so `job` must have been read in this transaction.
    pub async fn apply(&mut self, job: &mut JobRow, transition: &Transition) -> Result<()> {
        let had_ended = job.status().has_ended();
        job.set_state(job.state_after(transition)?);
        let has_ended = job.status().has_ended();
        if let Transition::Lose(why) | Transition::Fail(why) = transition
            && has_ended
        {
            job.progress.message = format!(
                "{MAX_FAULTS} tries in a row broke off with no new checkpoint. Last, {why}"
            );
        }
        if let Some(wait) = transition.wait(job.faults) {
            job.due_at = time_text(self.now() + wait);
        }
        job.ended_at = if has_ended {
            Some(time_text(self.now()))
        } else {
            None
        };
        if !has_ended {
            job.cleared = None;
        }
        if had_ended || has_ended {
            job.unpublished += 1;
        }
        self.update_job(job).await?;
        self.log_cause(job, transition).await?;
        self.log_effect(job).await
    }

    async fn update_job(&mut self, job: &JobRow) -> Result<()> {
        let sql = "UPDATE jobs SET
                       status = ?, outcome = ?, reason = ?, hold_requested = ?, faults = ?,
                       due_at = ?, lease_token = ?, worker_id = ?, worker_session = ?,
                       worker_name = ?, progress = ?, ended_at = ?, unpublished = ?, delivered = 0,
                       cleared = ?
                   WHERE seq = ?";
        sqlx::query(sql)
            .bind(&job.status)
            .bind(&job.outcome)
            .bind(&job.reason)
            .bind(job.hold_requested)
            .bind(job.faults)
            .bind(&job.due_at)
            .bind(&job.lease_token)
            .bind(&job.worker_id)
            .bind(&job.worker_session)
            .bind(&job.worker_name)
            .bind(Json(&job.progress))
            .bind(&job.ended_at)
            .bind(job.unpublished)
            .bind(job.cleared)
            .bind(job.seq)
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }

    /// What was done to the job, unless its new status says it all.
    async fn log_cause(&mut self, job: &JobRow, transition: &Transition) -> Result<()> {
        let seq = Some(job.seq);
        match transition {
            Transition::Lease => {
                let worker = job.worker_name.as_deref().unwrap_or_default();
                self.log(seq, EventKind::Started, &format!("on {worker}"))
                    .await
            }
            Transition::Lose(why) => self.log(seq, EventKind::LeaseLost, why).await,
            Transition::Fail(why) => self.log(seq, EventKind::BrokeOff, why).await,
            Transition::Release(why) if job.status() == Status::Queued => {
                self.log(seq, EventKind::Requeued, why).await
            }
            Transition::Hold(why) if job.hold_requested => {
                self.log(seq, EventKind::HoldRequested, why).await
            }
            Transition::Resume => self.log(seq, EventKind::Resumed, "").await,
            _ => Ok(()),
        }
    }

    /// Where the job has come to rest, if it has.
    async fn log_effect(&mut self, job: &JobRow) -> Result<()> {
        let seq = Some(job.seq);
        match job.status() {
            Status::Held => self.log(seq, EventKind::Held, &job.reason).await,
            Status::Cancelled => self.log(seq, EventKind::Cancelled, "").await,
            Status::Done | Status::Failed | Status::NeedsHuman => {
                let outcome = job.outcome();
                let event = NewEvent {
                    job: seq,
                    kind: EventKind::Ended,
                    message: &format!("{}: {}", outcome.name(), job.progress.message),
                    detail: "",
                    outcome: Some(outcome),
                };
                self.insert_event(event).await
            }
            Status::Queued | Status::Running | Status::Unspecified => Ok(()),
        }
    }
}
