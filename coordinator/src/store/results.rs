//! What has become of an ended job: whether it is published, delivered, seen or cleared.

use agentloop_files::repo::Delivered;
use agentloop_proto::{EventKind, Result};
use jiff::Timestamp;
use sqlx::types::Json;

use crate::clock::time_text;
use crate::state::Transition;
use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;
use crate::store::job_row::{Cleared, JobRow, JobSeq};

pub const JOBS_PER_PAGE: usize = 200;

impl<C: Connection> Db<C> {
    /// A page of the jobs whose branch or result file lags behind, oldest first.
    pub async fn unpublished_jobs(&mut self, after: JobSeq) -> Result<Vec<JobRow>> {
        // Left to itself, SQLite may walk every job after `after`.
        let sql = "SELECT * FROM jobs INDEXED BY jobs_to_publish WHERE unpublished > 0 AND seq > ?
                   ORDER BY seq LIMIT ?";
        sqlx::query_as(sql)
            .bind(after)
            .bind(JOBS_PER_PAGE as u32)
            .fetch_all(self.sql())
            .await
            .explained()
    }

    /// Those of these jobs that others wait for, or that have lessons to add or to count.
    pub async fn jobs_with_more_to_publish(&mut self, jobs: &[JobRow]) -> Result<Vec<JobSeq>> {
        let sql = "SELECT value FROM json_each(?)
                   WHERE EXISTS (SELECT * FROM jobs WHERE is_waiting AND builds_on = value)
                      OR EXISTS (SELECT * FROM exposures WHERE job = value)
                      OR EXISTS (SELECT * FROM checkpoints WHERE job = value AND lessons != '[]')";
        sqlx::query_scalar(sql)
            .bind(Json(Vec::from_iter(jobs.iter().map(|job| job.seq.0))))
            .fetch_all(self.sql())
            .await
            .explained()
    }

    /// A page of the jobs that had ended by a time and still have their workspace, oldest first.
    pub async fn uncleared_jobs(
        &mut self,
        ended_by: Timestamp,
        after: JobSeq,
    ) -> Result<Vec<JobRow>> {
        let sql = "SELECT * FROM jobs WHERE ended_at <= ? AND cleared IS NULL AND seq > ?
                     AND attempt_of IS NULL
                   ORDER BY seq LIMIT ?";
        sqlx::query_as(sql)
            .bind(time_text(ended_by))
            .bind(after)
            .bind(JOBS_PER_PAGE as u32)
            .fetch_all(self.sql())
            .await
            .explained()
    }

    pub async fn cleared_among(&mut self, job_ids: &[String]) -> Result<Vec<String>> {
        let sql = "SELECT id FROM jobs
                   WHERE cleared IS NOT NULL AND id IN (SELECT value FROM json_each(?))";
        sqlx::query_scalar(sql)
            .bind(Json(job_ids))
            .fetch_all(self.sql())
            .await
            .explained()
    }
}

impl Transaction {
    /// Does nothing if the job has changed since `job` was read.
    pub async fn mark_published(&mut self, job: &JobRow) -> Result<()> {
        self.later("UPDATE jobs SET unpublished = 0 WHERE seq = ? AND unpublished = ?")
            .bind(job.seq)
            .bind(job.unpublished);
        Ok(())
    }

    /// Does nothing to a job that has not ended.
    pub async fn mark_unpublished(&mut self, job: JobSeq) -> Result<()> {
        let sql = "UPDATE jobs SET unpublished = unpublished + 1
                   WHERE seq = ? AND ended_at IS NOT NULL";
        sqlx::query(sql)
            .bind(job)
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }

    pub async fn record_delivery(&mut self, job: JobSeq, delivered: &Delivered) -> Result<()> {
        let Delivered { branch, commit } = delivered;
        let sql = "UPDATE jobs SET branch = ?, commit_id = ?, delivered = 1, delivery_error = '',
                                   cleared = nullif(cleared, 'discarded')
                   WHERE seq = ?";
        sqlx::query(sql)
            .bind(branch)
            .bind(commit)
            .bind(job)
            .execute(self.sql())
            .await
            .explained()?;
        self.log(Some(job), EventKind::Delivered, &format!("commit {commit}"))
            .await
    }

    pub async fn record_failed_delivery(&mut self, job: JobSeq, why: &str) -> Result<()> {
        sqlx::query("UPDATE jobs SET delivery_error = ? WHERE seq = ?")
            .bind(why)
            .bind(job)
            .execute(self.sql())
            .await
            .explained()?;
        self.log(Some(job), EventKind::DeliveryFailed, why).await
    }

    pub async fn mark_cleared(&mut self, job: JobSeq, cleared: Cleared) -> Result<()> {
        sqlx::query("UPDATE jobs SET cleared = ? WHERE seq = ? AND ended_at IS NOT NULL")
            .bind(cleared)
            .bind(job)
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }

    /// Takes an ended job off the lists of those that need a person, or puts it back.
    pub async fn mark_seen(&mut self, job: JobSeq, is_seen: bool) -> Result<()> {
        sqlx::query("UPDATE jobs SET is_seen = ? WHERE seq = ? AND ended_at IS NOT NULL")
            .bind(is_seen)
            .bind(job)
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }

    /// For a job that a person is done with, whatever its state.
    pub async fn set_aside(&mut self, job: &mut JobRow) -> Result<()> {
        if job.state_after(&Transition::SetAside).is_ok() {
            self.apply(job, &Transition::SetAside).await?;
        }
        self.mark_seen(job.seq, true).await
    }
}
