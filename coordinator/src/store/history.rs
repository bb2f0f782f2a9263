//! Removing old lines of the log, and the conversations of jobs that ended for good long ago.

use agentloop_proto::Result;
use jiff::Timestamp;

use crate::clock::time_text;
use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;
use crate::store::job_row::JobSeq;
use crate::store::results::JOBS_PER_PAGE;

impl<C: Connection> Db<C> {
    /// A page of them. One whose branch is still to be made here is left until that is done.
    pub async fn jobs_with_history(&mut self, ended_before: Timestamp) -> Result<Vec<JobSeq>> {
        let sql = "SELECT seq FROM jobs INDEXED BY jobs_with_history
                   WHERE has_history AND status IN ('done', 'failed', 'cancelled')
                     AND ended_at < ? AND unpublished = 0 AND delivery_error = ''
                   LIMIT ?";
        sqlx::query_scalar(sql)
            .bind(time_text(ended_before))
            .bind(JOBS_PER_PAGE as u32)
            .fetch_all(self.sql())
            .await
            .explained()
    }
}

impl Transaction {
    /// The job also counts as pruned. Its result, edits, questions and calls stay, and so does the
    /// line that tells of its end.
    pub async fn forget_history(&mut self, job: JobSeq) -> Result<()> {
        for sql in [
            "DELETE FROM transcript WHERE job = ?",
            // SQLite would use the number of the last line again, and readers go by those numbers.
            "DELETE FROM events WHERE job = ? AND kind NOT IN ('ENDED', 'CANCELLED')
                                  AND sequence < (SELECT max(sequence) FROM events)",
            "UPDATE jobs SET has_history = 0, cleared = coalesce(cleared, 'pruned') WHERE seq = ?",
        ] {
            let statement = sqlx::query(sql).bind(job);
            statement.execute(self.sql()).await.explained()?;
        }
        Ok(())
    }

    pub async fn forget_service_events(&mut self, before: Timestamp) -> Result<()> {
        let sql = "DELETE FROM events WHERE job IS NULL AND at < ?
                                        AND sequence < (SELECT max(sequence) FROM events)";
        sqlx::query(sql)
            .bind(time_text(before))
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }
}
