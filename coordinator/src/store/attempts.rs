//! A job that is spread over several attempts.
//!
//! Each attempt is leased, saved and ended as a job is. In the same transaction the job's own state
//! is worked out from all of them. At its end it takes over the work of the best, and from then on
//! it is a job like any other.

use agentloop_proto::Result;
use agentloop_proto::v1::{Outcome, Status};

use crate::state::{State, Transition};
use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;
use crate::store::job_row::{JobRow, JobSeq};
use crate::worker_id::WorkerId;

/// As for a job with one attempt.
const MOST_HIDDEN_FAILURES: u32 = 2;

impl<C: Connection> Db<C> {
    /// The best first.
    async fn attempts(&mut self, job: JobSeq) -> Result<Vec<JobRow>> {
        let mut attempts: Vec<JobRow> = sqlx::query_as("SELECT * FROM jobs WHERE attempt_of = ?")
            .bind(job)
            .fetch_all(self.sql())
            .await
            .explained()?;
        attempts.sort_by_key(shortfall);
        Ok(attempts)
    }

    /// The row that has the job's edits.
    pub async fn holder_of_edits(&mut self, job: &JobRow) -> Result<JobSeq> {
        if !job.is_spread {
            return Ok(job.seq);
        }
        let attempts = self.attempts(job.seq).await?;
        Ok(attempts.first().map_or(job.seq, |best| best.seq))
    }
}

/// The least is the best.
fn shortfall(attempt: &JobRow) -> impl Ord + use<> {
    let progress = &attempt.progress;
    let failed_checks = progress.checks.iter().filter(|check| !check.passed).count();
    (
        attempt.outcome() != Outcome::Passed,
        !attempt.outcome().is_delivered(),
        progress.files_changed.is_empty(),
        progress.rounds == 0,
        failed_checks,
        progress.final_tests.map_or(0, |tests| tests.failed),
        attempt.seq.0,
    )
}

impl Transaction {
    /// For a queued job that has not started. Each attempt gets its inputs and any edits.
    pub async fn spread(&mut self, job: JobSeq, attempts: u32) -> Result<()> {
        if attempts < 2 {
            return Ok(());
        }
        for number in 1..=attempts {
            let sql = "INSERT INTO jobs (id, request_key, submitted_at, goal, limits, needs, is_repo,
                                         strategy, status, reason, progress, due_at, follows,
                                         relation, attempt_of, has_history)
                       SELECT id || '-' || ?, request_key, submitted_at, goal, limits, needs, is_repo,
                              strategy, status, reason, progress, due_at, follows, relation, seq, 0
                       FROM jobs WHERE seq = ?";
            let query = sqlx::query(sql).bind(number).bind(job);
            let attempt = query
                .execute(self.sql())
                .await
                .explained()?
                .last_insert_rowid();
            let copies = [
                "INSERT INTO inputs
                 SELECT ?1, spec_id, spec_json, sources, home_is_here, traceparent
                 FROM inputs WHERE job = ?2",
                "INSERT INTO edits SELECT ?1, path, executable, content FROM edits WHERE job = ?2",
                "UPDATE jobs SET is_spread = 1 WHERE seq = ?2",
            ];
            self.run_each(&copies, JobSeq(attempt), job).await?;
        }
        Ok(())
    }

    /// A person's verb goes to each attempt that can take it.
    pub(super) async fn apply_to_attempts(
        &mut self,
        job: &mut JobRow,
        transition: &Transition,
    ) -> Result<()> {
        job.state_after(transition)?;
        for mut attempt in self.attempts(job.seq).await? {
            if !attempt.status().has_ended() && attempt.state_after(transition).is_ok() {
                self.apply_to_row(&mut attempt, transition).await?;
                job.moved_too.push(attempt);
            }
        }
        self.follow_attempts(job).await
    }

    pub(super) async fn follow_attempts(&mut self, job: &mut JobRow) -> Result<()> {
        let attempts = self.attempts(job.seq).await?;
        let best = &attempts[0];
        let state = state_of_whole(&attempts);
        let rounds = job.progress.rounds.max(best.progress.rounds);
        job.progress = best.progress.clone();
        job.progress.rounds = rounds;
        if state == State::Ended(Outcome::HoldoutFailed) {
            job.progress.message = "The hidden checks failed twice, over all attempts.".into();
        }
        let mut workers = attempts
            .iter()
            .filter_map(|attempt| attempt.worker_name.clone());
        job.worker_name = workers.next();
        // The table wants a running job to have a lease. No worker can show this one.
        job.lease_token = Some(format!("attempts of {}", job.id));
        job.worker_id = Some(WorkerId::nobody());

        let is_news = state.status() != job.status();
        if state.status().has_ended() {
            job.is_spread = false;
            self.take_over(job, attempts).await?;
        }
        self.store_state(job, state).await?;
        if is_news {
            self.log_effect(job).await?;
        }
        Ok(())
    }

    /// Stops the attempts, and keeps only the work of the first.
    async fn take_over(&mut self, job: &mut JobRow, attempts: Vec<JobRow>) -> Result<()> {
        let moves = [
            "DELETE FROM edits WHERE job = ?1",
            "UPDATE edits SET job = ?1 WHERE job = ?2",
            "UPDATE checkpoints SET job = ?1 WHERE job = ?2",
            "UPDATE transcript SET job = ?1 WHERE job = ?2",
        ];
        self.run_each(&moves, job.seq, attempts[0].seq).await?;
        for mut attempt in attempts {
            let removals = [
                "DELETE FROM edits WHERE job = ?2",
                "DELETE FROM checkpoints WHERE job = ?2",
                "DELETE FROM transcript WHERE job = ?2",
                "UPDATE jobs SET cleared = 'discarded' WHERE seq = ?2",
            ];
            if !attempt.status().has_ended() {
                self.apply_to_row(&mut attempt, &Transition::CancelNow)
                    .await?;
            }
            self.run_each(&removals, job.seq, attempt.seq).await?;
            job.moved_too.push(attempt);
        }
        Ok(())
    }

    async fn run_each(
        &mut self,
        all: &[&'static str],
        first: JobSeq,
        second: JobSeq,
    ) -> Result<()> {
        for sql in all {
            let statement = sqlx::query(*sql).bind(first).bind(second);
            statement.execute(self.sql()).await.explained()?;
        }
        Ok(())
    }
}

/// `attempts` has the best first.
fn state_of_whole(attempts: &[JobRow]) -> State {
    let best = &attempts[0];
    let with_status = |status| attempts.iter().find(|attempt| attempt.status() == status);
    let hidden_failures: u32 = attempts.iter().map(|it| it.progress.hidden_failures).sum();
    let unfinished = [Status::Running, Status::Queued, Status::Held].map(with_status);
    if best.outcome() == Outcome::Passed {
        best.state()
    } else if let Some(cancelled) = with_status(Status::Cancelled) {
        cancelled.state()
    } else if hidden_failures >= MOST_HIDDEN_FAILURES {
        State::Ended(Outcome::HoldoutFailed)
    } else {
        unfinished
            .into_iter()
            .flatten()
            .next()
            .unwrap_or(best)
            .state()
    }
}
