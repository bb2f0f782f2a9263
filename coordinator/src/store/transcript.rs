//! A job's conversation.

use agentloop_proto::{Error, Result};

use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;
use crate::store::job_row::JobSeq;

impl<C: Connection> Db<C> {
    pub async fn transcript(&mut self, job: JobSeq) -> Result<Vec<String>> {
        sqlx::query_scalar("SELECT entry FROM transcript WHERE job = ? ORDER BY place")
            .bind(job)
            .fetch_all(self.sql())
            .await
            .explained()
    }
}

impl Transaction {
    /// `start` is the place of the first entry. One that is there already stays as it is, so a
    /// checkpoint can be sent twice.
    pub async fn extend_transcript(
        &mut self,
        job: JobSeq,
        start: u32,
        entries: &[String],
    ) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let sql = "
            INSERT INTO transcript SELECT ?1, ?2 + key, value FROM json_each(?3)
            WHERE ?2 = 0 OR EXISTS (SELECT * FROM transcript WHERE job = ?1 AND place = ?2 - 1)
            ON CONFLICT DO UPDATE SET entry = entry";
        let stored = sqlx::query(sql)
            .bind(job)
            .bind(start)
            .bind(sqlx::types::Json(entries))
            .execute(self.sql())
            .await
            .explained()?;
        if stored.rows_affected() == 0 {
            return Err(Error::bad_input(
                "the checkpoint leaves a gap in the conversation",
            ));
        }
        Ok(())
    }
}
