//! Browsers that are signed in. Only the hashes of their secrets are stored.

use agentloop_proto::Result;
use jiff::SignedDuration;

use crate::clock::time_text;
use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;

impl<C: Connection> Db<C> {
    /// The hash of the token that let the browser in, unless the session is over.
    pub async fn token_of_session(&mut self, secret_hash: &str) -> Result<Option<String>> {
        let sql = "SELECT token_hash FROM sessions WHERE secret_hash = ? AND expires_at > ?";
        let query = sqlx::query_scalar(sql).bind(secret_hash);
        let query = query.bind(time_text(self.now()));
        query.fetch_optional(self.sql()).await.explained()
    }
}

impl Transaction {
    /// It also removes those that are over.
    pub async fn insert_session(
        &mut self,
        secret_hash: &str,
        token_hash: &str,
        lasts: SignedDuration,
    ) -> Result<()> {
        let sql =
            "DELETE FROM sessions WHERE expires_at <= ?; INSERT INTO sessions VALUES (?, ?, ?)";
        sqlx::query(sql)
            .bind(time_text(self.now()))
            .bind(secret_hash)
            .bind(token_hash)
            .bind(time_text(self.now() + lasts))
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }

    /// With `None`, all of them.
    pub async fn delete_sessions(&mut self, secret_hash: Option<&str>) -> Result<()> {
        sqlx::query("DELETE FROM sessions WHERE ?1 IS NULL OR secret_hash = ?1")
            .bind(secret_hash)
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }
}
