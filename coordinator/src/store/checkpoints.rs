//! A job's work so far.

use agentloop_proto::v1::{Checkpoint, Edit};
use agentloop_proto::{Error, MAX_EDIT_BYTES, Result};
use sqlx::types::Json;

use super::{Connection, Db, DbResult, JobRow, JobSeq, Transaction};

impl<C: Connection> Db<C> {
    pub async fn edits(&mut self, job: JobSeq) -> Result<Vec<Edit>> {
        let query = sqlx::query_as(
            "SELECT path, content, executable FROM edits WHERE job = ? ORDER BY path",
        );
        let rows: Vec<(String, Option<Vec<u8>>, bool)> =
            query.bind(job).fetch_all(self.sql()).await.db()?;
        Ok(rows
            .into_iter()
            .map(|(path, content, executable)| Edit {
                path,
                content,
                executable,
            })
            .collect())
    }

    pub async fn checkpoint(&mut self, job: &JobRow) -> Result<Option<Checkpoint>> {
        let query =
            sqlx::query_as("SELECT format, state FROM checkpoints WHERE job = ?").bind(job.seq);
        let Some((format, state)) = query.fetch_optional(self.sql()).await.db()? else {
            return Ok(None);
        };
        Ok(Some(Checkpoint {
            format,
            state,
            progress: Some(job.progress.clone()),
            edits: self.edits(job.seq).await?,
        }))
    }
}

impl Transaction<'_> {
    /// `changed` names every edited file; `checkpoint.edits` holds those that are new or different.
    pub async fn save_checkpoint(
        &mut self,
        job: JobSeq,
        checkpoint: &Checkpoint,
        changed: &[String],
        lessons: &[String],
    ) -> Result<()> {
        let query = sqlx::query("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?)")
            .bind(job)
            .bind(checkpoint.format);
        query
            .bind(&checkpoint.state)
            .bind(Json(lessons))
            .execute(self.sql())
            .await
            .db()?;
        for edit in &checkpoint.edits {
            let query = sqlx::query("INSERT OR REPLACE INTO edits VALUES (?, ?, ?, ?)")
                .bind(job)
                .bind(&edit.path);
            query
                .bind(edit.executable)
                .bind(&edit.content)
                .execute(self.sql())
                .await
                .db()?;
        }
        let query =
            sqlx::query_as("SELECT path, coalesce(length(content), 0) FROM edits WHERE job = ?")
                .bind(job);
        let stored: Vec<(String, u32)> = query.fetch_all(self.sql()).await.db()?;
        let changed: std::collections::HashSet<_> = changed.iter().collect();
        let (kept, undone): (Vec<_>, Vec<_>) = stored
            .into_iter()
            .partition(|(path, _)| changed.contains(path));
        for (path, _) in undone {
            sqlx::query("DELETE FROM edits WHERE job = ? AND path = ?")
                .bind(job)
                .bind(path)
                .execute(self.sql())
                .await
                .db()?;
        }
        if kept.len() != changed.len() {
            return Err(Error::bad_input(
                "the checkpoint names a changed file whose content was never sent",
            ));
        }
        if kept.iter().map(|(_, size)| *size as usize).sum::<usize>() > MAX_EDIT_BYTES {
            return Err(Error::bad_input(
                "the job's edited files hold more than 64 MiB",
            ));
        }
        Ok(())
    }
}
