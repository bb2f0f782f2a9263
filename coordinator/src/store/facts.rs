//! What the service remembers about itself and its workers.

use agentloop_proto::Result;
use agentloop_proto::v1::WorkerInfo;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::types::Json;

use super::{Connection, Db, DbResult, Transaction, time_text};

impl<C: Connection> Db<C> {
    pub async fn fact<T: DeserializeOwned + Send + Unpin + 'static>(
        &mut self,
        name: &str,
    ) -> Result<Option<T>> {
        let query = sqlx::query_scalar("SELECT value FROM facts WHERE name = ?").bind(name);
        Ok(query
            .fetch_optional(self.sql())
            .await
            .db()?
            .map(|Json(value)| value))
    }

    /// Each worker's id, what it last said of itself, and when.
    pub async fn known_workers(&mut self) -> Result<Vec<(String, WorkerInfo, String)>> {
        let rows: Vec<_> = sqlx::query_as("SELECT * FROM workers ORDER BY last_seen DESC")
            .fetch_all(self.sql())
            .await
            .db()?;
        Ok(rows
            .into_iter()
            .map(|(id, Json(info), last_seen)| (id, info, last_seen))
            .collect())
    }
}

impl Transaction<'_> {
    pub async fn set_fact(&mut self, name: &str, value: &(impl Serialize + Sync)) -> Result<()> {
        sqlx::query("INSERT OR REPLACE INTO facts VALUES (?, ?)")
            .bind(name)
            .bind(Json(value))
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }

    pub async fn save_worker(&mut self, worker_id: &str, info: &WorkerInfo) -> Result<()> {
        let query = sqlx::query("INSERT OR REPLACE INTO workers VALUES (?, ?, ?)")
            .bind(worker_id)
            .bind(Json(info));
        query
            .bind(time_text(self.now))
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }

    /// Containers come and go, and each joins as a new worker.
    pub async fn forget_workers_unseen_since(&mut self, time: &str) -> Result<()> {
        sqlx::query("DELETE FROM workers WHERE last_seen < ?")
            .bind(time)
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }
}
