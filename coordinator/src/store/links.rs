//! Which job follows which, and which waits for another's result.

use agentloop_proto::v1::{Edit, Inheritance, Relation};
use agentloop_proto::{EventKind, JobId, Result};

use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;
use crate::store::job_row::{JobRow, JobSeq};

/// How a new job follows an earlier one.
pub struct NewLink {
    pub earlier: JobSeq,
    pub relation: Relation,
    /// Equal for requests that ask for the same thing.
    pub wish: Option<String>,
    /// What it starts with.
    pub edits: Vec<Edit>,
}

impl<C: Connection> Db<C> {
    pub async fn followers(&mut self, job: JobSeq) -> Result<Vec<String>> {
        let sql = "SELECT id FROM jobs WHERE follows = ? AND attempt_of IS NULL ORDER BY seq";
        let query = sqlx::query_scalar(sql).bind(job);
        query.fetch_all(self.sql()).await.explained()
    }

    /// A revision or a rebase of the job.
    pub async fn unfinished_sequel(&mut self, job: JobSeq) -> Result<Option<String>> {
        let sql = "SELECT id FROM jobs WHERE follows = ? AND wish IS NOT NULL
                   AND attempt_of IS NULL AND ended_at IS NULL";
        let query = sqlx::query_scalar(sql).bind(job);
        query.fetch_optional(self.sql()).await.explained()
    }

    pub async fn unfinished_retry(&mut self, job: JobSeq) -> Result<Option<JobRow>> {
        let sql = "SELECT * FROM jobs WHERE follows = ? AND relation = 'retry'
                   AND attempt_of IS NULL AND ended_at IS NULL";
        let query = sqlx::query_as(sql).bind(job);
        query.fetch_optional(self.sql()).await.explained()
    }

    /// One that a person has called off does not count.
    pub async fn job_for_wish(&mut self, wish: &str) -> Result<Option<JobRow>> {
        let sql = "SELECT * FROM jobs WHERE wish = ? AND NOT is_called_off";
        let query = sqlx::query_as(sql).bind(wish);
        query.fetch_optional(self.sql()).await.explained()
    }

    /// The job itself, unless later ones have added to its branch.
    pub async fn latest_on_branch(&mut self, job: JobRow) -> Result<JobRow> {
        let sql = "SELECT * FROM jobs
                   WHERE branch = ? AND branch != '' AND delivered AND cleared IS NOT 'discarded'
                   ORDER BY seq DESC LIMIT 1";
        let query = sqlx::query_as(sql).bind(&job.branch);
        let latest: Option<JobRow> = query.fetch_optional(self.sql()).await.explained()?;
        Ok(latest
            .filter(|latest| latest.seq.0 > job.seq.0)
            .unwrap_or(job))
    }

    pub async fn jobs_waiting_for(&mut self, job: JobSeq) -> Result<Vec<JobRow>> {
        let sql = "SELECT * FROM jobs WHERE is_waiting AND builds_on = ? AND ended_at IS NULL";
        let query = sqlx::query_as(sql).bind(job);
        query.fetch_all(self.sql()).await.explained()
    }

    /// For a job that has no checkpoint.
    pub async fn inheritance(&mut self, job: &JobRow) -> Result<Option<Inheritance>> {
        let (Some(earlier), true) = (job.follows, job.relation().carries_edits()) else {
            return Ok(None);
        };
        let earlier = self.job(earlier).await?;
        let mut checkpoint = self.checkpoint(&earlier).await?.unwrap_or_default();
        checkpoint.edits.clear();
        Ok(Some(Inheritance {
            relation: job.relation().into(),
            edits: self.edits(job.seq).await?,
            outcome: earlier.outcome().into(),
            earlier: Some(checkpoint),
        }))
    }
}

impl Transaction {
    /// For a job that has just been inserted. Says whether it must wait for another's result.
    pub async fn link(&mut self, job: JobSeq, id: &JobId, link: NewLink) -> Result<bool> {
        let mut earlier = self.job(link.earlier).await?;
        let (builds_on, is_waiting) = match link.relation {
            Relation::After => (Some(earlier.seq), true),
            Relation::Retry => (earlier.builds_on, earlier.builds_on.is_some()),
            Relation::Revision => (earlier.builds_on, earlier.is_waiting),
            Relation::Rebase | Relation::Unspecified => (None, false),
        };
        let files: Vec<_> = link.edits.iter().map(|edit| &edit.path).collect();
        let sql =
            "UPDATE jobs SET follows = ?, relation = ?, wish = ?, builds_on = ?, is_waiting = ?,
                                   progress = json_object('files_changed', json(?))
                   WHERE seq = ?";
        sqlx::query(sql)
            .bind(earlier.seq)
            .bind(link.relation.name())
            .bind(link.wish)
            .bind(builds_on)
            .bind(is_waiting)
            .bind(sqlx::types::Json(files))
            .bind(job)
            .execute(self.sql())
            .await
            .explained()?;
        self.put_edits(job, &link.edits).await?;

        let said = format!("by {id} ({})", link.relation.name());
        self.log(Some(earlier.seq), EventKind::FollowedUp, &said)
            .await?;
        if link.relation != Relation::After {
            self.copy_questions(earlier.seq, job).await?;
            self.take_place_of(&mut earlier, job).await?;
        }
        // The publisher rewrites the result file, and starts whatever waits for a job that passed.
        self.mark_unpublished(earlier.seq).await?;
        if let Some(awaited) = builds_on.filter(|_| is_waiting) {
            self.mark_unpublished(awaited).await?;
        }
        Ok(is_waiting)
    }

    /// The earlier job needs no person any more, and if it did not pass, others need not wait for it.
    async fn take_place_of(&mut self, earlier: &mut JobRow, job: JobSeq) -> Result<()> {
        self.set_aside(earlier).await?;
        if earlier.status().has_ended() && !earlier.has_passed() {
            sqlx::query("UPDATE jobs SET builds_on = ? WHERE is_waiting AND builds_on = ?")
                .bind(job)
                .bind(earlier.seq)
                .execute(self.sql())
                .await
                .explained()?;
        }
        Ok(())
    }

    pub async fn stop_waiting(&mut self, job: JobSeq) -> Result<()> {
        let query = sqlx::query("UPDATE jobs SET is_waiting = 0 WHERE seq = ?").bind(job);
        query.execute(self.sql()).await.explained()?;
        Ok(())
    }
}
