//! Storing a change of state together with its lines in the log.

use agentloop_proto::v1::{Status, WorkerInfo};
use agentloop_proto::{EventKind, Result};
use sqlx::types::Json;

use crate::clock::time_text;
use crate::state::{MAX_FAULTS, State, Transition};
use crate::store::database::Transaction;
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
        if job.is_spread {
            return self.apply_to_attempts(job, transition).await;
        }
        self.apply_to_row(job, transition).await?;
        if let Some(whole) = job.attempt_of {
            let mut whole = self.job(whole).await?;
            self.follow_attempts(&mut whole).await?;
            job.moved_too = whole.moved_too;
        }
        Ok(())
    }

    pub(super) async fn apply_to_row(
        &mut self,
        job: &mut JobRow,
        transition: &Transition,
    ) -> Result<()> {
        let state = job.state_after(transition)?;
        if matches!(transition, Transition::Checkpoint) {
            // Naming the other columns would run their triggers and rewrite their indexes.
            job.set_state(state);
            self.later("UPDATE jobs SET progress = ?, faults = ? WHERE seq = ?")
                .bind(Json(&job.progress))
                .bind(job.faults)
                .bind(job.seq);
            return Ok(());
        }
        if let Transition::Lose(why) | Transition::Fail(why) = transition
            && state.status().has_ended()
        {
            job.progress.message = format!(
                "{MAX_FAULTS} tries in a row broke off with no new checkpoint. Last, {why}"
            );
        }
        if let State::Queued { faults, .. } = state
            && let Some(wait) = transition.wait(faults)
        {
            job.due_at = time_text(self.now() + wait);
        }
        self.store_state(job, state).await?;
        self.log_cause(job, transition).await?;
        self.log_effect(job).await
    }

    pub(super) async fn store_state(&mut self, job: &mut JobRow, state: State) -> Result<()> {
        let had_ended = job.status().has_ended();
        let has_ended = state.status().has_ended();
        job.set_state(state);
        if !has_ended {
            job.ended_at = None;
            job.delivered = false;
            job.cleared = None;
        } else if !had_ended {
            job.ended_at = Some(time_text(self.now()));
        }
        if (had_ended || has_ended) && job.attempt_of.is_none() {
            job.unpublished += 1;
        }
        let sql = "UPDATE jobs SET
                       status = ?, outcome = ?, reason = ?, hold_requested = ?, faults = ?,
                       due_at = ?, lease_token = ?, worker_id = ?, worker_session = ?,
                       worker_name = ?, progress = ?, ended_at = ?, unpublished = ?, delivered = ?,
                       cleared = ?, is_spread = ?
                   WHERE seq = ?";
        self.later(sql)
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
            .bind(job.delivered)
            .bind(job.cleared)
            .bind(job.is_spread)
            .bind(job.seq);
        Ok(())
    }

    /// What was done to the job, unless its new status says it all.
    async fn log_cause(&mut self, job: &JobRow, transition: &Transition) -> Result<()> {
        let worker = format!("on {}", job.worker_name.as_deref().unwrap_or_default());
        let (kind, message) = match transition {
            Transition::Lease => (EventKind::Started, worker.as_str()),
            Transition::Lose(why) => (EventKind::LeaseLost, why.as_str()),
            Transition::Fail(why) => (EventKind::BrokeOff, why.as_str()),
            Transition::Release(why) if job.status() == Status::Queued => {
                (EventKind::Requeued, why.as_str())
            }
            Transition::Hold(why) if job.hold_requested => (EventKind::HoldRequested, why.as_str()),
            Transition::Resume => (EventKind::Resumed, ""),
            _ => return Ok(()),
        };
        self.log(Some(job.whole()), kind, &job.in_log(message))
            .await
    }

    /// Where the job has come to rest, if it has.
    pub(super) async fn log_effect(&mut self, job: &JobRow) -> Result<()> {
        let (kind, message, outcome) = match job.state() {
            State::Held { reason } => (EventKind::Held, reason, None),
            State::Cancelled { reason } => (EventKind::Cancelled, reason, None),
            State::Ended(outcome) => {
                let message = format!("{}: {}", outcome.name(), job.progress.message);
                (EventKind::Ended, message, Some(outcome))
            }
            State::Accepted => (EventKind::Accepted, String::new(), None),
            State::Queued { .. } | State::Running { .. } | State::SetAside(_) => return Ok(()),
        };
        // Nobody is to be told of an attempt as if it were the job.
        if job.attempt_of.is_some() {
            let line = job.in_log(format!("{kind} {message}").trim_end());
            return self.log(job.attempt_of, EventKind::Note, &line).await;
        }
        let event = NewEvent {
            job: Some(job.seq),
            kind,
            message: &message,
            detail: "",
            whole: None,
            outcome,
        };
        self.insert_event(event).await
    }
}
