//! A job's work so far.

use std::collections::HashSet;

use agentloop_proto::v1::{Checkpoint, Edit};
use agentloop_proto::{Error, MAX_EDIT_BYTES, Result};
use sqlx::FromRow;
use sqlx::types::Json;

use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;
use crate::store::job_row::{JobRow, JobSeq};

pub struct NewCheckpoint<'a> {
    pub format: u32,
    pub state: &'a [u8],
    /// The edits that are new or different since the last checkpoint.
    pub edits: &'a [Edit],
    /// Every edited file. Stored edits of other files are dropped.
    pub files_changed: &'a [String],
    pub lessons: &'a [String],
}

#[derive(FromRow)]
struct CheckpointRow {
    format: u32,
    state: Vec<u8>,
}

#[derive(FromRow)]
struct EditRow {
    path: String,
    content: Option<Vec<u8>>,
    executable: bool,
}

impl From<EditRow> for Edit {
    fn from(row: EditRow) -> Self {
        Self {
            path: row.path,
            content: row.content.map(Into::into),
            executable: row.executable,
        }
    }
}

impl<C: Connection> Db<C> {
    pub async fn edits(&mut self, job: JobSeq) -> Result<Vec<Edit>> {
        let sql = "SELECT path, content, executable FROM edits WHERE job = ? ORDER BY path";
        let rows: Vec<EditRow> = sqlx::query_as(sql)
            .bind(job)
            .fetch_all(self.sql())
            .await
            .explained()?;
        Ok(rows.into_iter().map(Edit::from).collect())
    }

    pub async fn checkpoint(&mut self, job: &JobRow) -> Result<Option<Checkpoint>> {
        let sql = "SELECT format, state FROM checkpoints WHERE job = ?";
        let row = sqlx::query_as(sql)
            .bind(job.seq)
            .fetch_optional(self.sql())
            .await
            .explained()?;
        let Some(CheckpointRow { format, state }) = row else {
            return Ok(None);
        };
        Ok(Some(Checkpoint {
            format,
            state,
            progress: Some(job.progress.clone()),
            edits: self.edits(job.seq).await?,
            transcript: self.transcript(job.seq).await?,
            transcript_start: 0,
        }))
    }
}

impl Transaction {
    /// Fails unless the edits that remain are those of exactly the changed files, and not too large.
    pub async fn save_checkpoint(
        &mut self,
        job: JobSeq,
        checkpoint: NewCheckpoint<'_>,
    ) -> Result<()> {
        self.put_edits(job, checkpoint.edits).await?;
        let files: HashSet<&String> = checkpoint.files_changed.iter().collect();
        self.later("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?)")
            .bind(job)
            .bind(checkpoint.format)
            .bind(checkpoint.state)
            .bind(Json(checkpoint.lessons));
        let sql =
            "DELETE FROM edits WHERE job = ? AND path NOT IN (SELECT value FROM json_each(?))";
        self.later(sql).bind(job).bind(Json(&files));
        let sql = "SELECT count(*), coalesce(sum(length(content)), 0) FROM edits WHERE job = ?";
        let all_at_once = self.later(sql).bind(job).take().explained()?;
        let row = all_at_once.fetch_one(self.sql()).await.explained()?;
        let (kept, kept_bytes) = <(u64, u64)>::from_row(&row).explained()?;
        if kept < files.len() as u64 {
            return Err(Error::bad_input(
                "the checkpoint names a changed file whose content was never sent",
            ));
        }
        if kept_bytes > MAX_EDIT_BYTES as u64 {
            return Err(Error::bad_input(
                "the job's edited files hold more than 64 MiB",
            ));
        }
        Ok(())
    }

    pub(super) async fn put_edits(&mut self, job: JobSeq, edits: &[Edit]) -> Result<()> {
        for edit in edits {
            self.later("INSERT OR REPLACE INTO edits VALUES (?, ?, ?, ?)")
                .bind(job)
                .bind(&edit.path)
                .bind(edit.executable)
                .bind(edit.content.as_deref());
        }
        Ok(())
    }
}
