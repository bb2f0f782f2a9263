//! Where branches have been pushed.

use agentloop_proto::Result;
use agentloop_proto::v1::Publication;
use sqlx::types::Json;

use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;

impl<C: Connection> Db<C> {
    pub async fn publication(&mut self, branch: &str) -> Result<Option<Publication>> {
        let found: Option<Json<Publication>> =
            sqlx::query_scalar("SELECT publication FROM publications WHERE branch = ?")
                .bind(branch)
                .fetch_optional(self.sql())
                .await
                .explained()?;
        Ok(found.map(|stored| stored.0))
    }
}

impl Transaction {
    pub async fn set_publication(&mut self, branch: &str, publication: &Publication) -> Result<()> {
        sqlx::query("INSERT OR REPLACE INTO publications VALUES (?, ?)")
            .bind(branch)
            .bind(Json(publication))
            .execute(self.sql())
            .await
            .explained()?;
        // From here on the review goes on in the pull request.
        sqlx::query(
            "UPDATE jobs SET is_seen = 1 WHERE branch = ? AND branch != '' AND status = 'done'",
        )
        .bind(branch)
        .execute(self.sql())
        .await
        .explained()?;
        Ok(())
    }
}
