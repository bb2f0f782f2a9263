//! What each worker last said of itself.

use agentloop_proto::Result;
use agentloop_proto::v1::WorkerInfo;
use jiff::Timestamp;
use sqlx::FromRow;
use sqlx::types::Json;

use crate::clock::time_text;
use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;
use crate::worker_id::WorkerId;

#[derive(FromRow)]
pub struct WorkerRow {
    pub worker_id: WorkerId,
    #[sqlx(json)]
    pub info: WorkerInfo,
    pub last_seen: String,
}

impl<C: Connection> Db<C> {
    pub async fn known_workers(&mut self) -> Result<Vec<WorkerRow>> {
        sqlx::query_as("SELECT * FROM workers ORDER BY last_seen DESC")
            .fetch_all(self.sql())
            .await
            .explained()
    }
}

impl Transaction {
    pub async fn save_worker(
        &mut self,
        worker: &WorkerId,
        info: &WorkerInfo,
        seen_at: Timestamp,
    ) -> Result<()> {
        sqlx::query("INSERT OR REPLACE INTO workers VALUES (?, ?, ?)")
            .bind(worker)
            .bind(Json(info))
            .bind(time_text(seen_at))
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }

    pub async fn forget_workers_unseen_since(&mut self, time: Timestamp) -> Result<()> {
        sqlx::query("DELETE FROM workers WHERE last_seen < ?")
            .bind(time_text(time))
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }
}
