//! Small things that the service remembers about itself, as JSON.

use agentloop_proto::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::types::Json;

use crate::store::database::{Connection, Database, Db, Transaction};
use crate::store::errors::Explained;

#[derive(Clone, Copy)]
pub enum Fact<'a> {
    /// The daily caps of the latest service.
    Caps,
    /// Where other machines reach the service.
    Address,
    /// The port that the web page had last.
    WebPort,
    /// The version of the strategy that new jobs get.
    Strategy,
    /// When a service that removes old history first opened this root.
    TidiedSince,
    /// The last event that the channel with this fingerprint has dealt with.
    Notified(&'a str),
    /// The open attempt of `bench` or `evolve` with this key.
    Attempt(&'a str),
}

impl Fact<'_> {
    fn stored_name(self) -> String {
        match self {
            Self::Caps => "caps".into(),
            Self::Address => "address".into(),
            Self::WebPort => "web port".into(),
            Self::Strategy => "strategy".into(),
            Self::TidiedSince => "tidied since".into(),
            Self::Notified(channel) => format!("notified {channel}"),
            Self::Attempt(key) => format!("attempt {key}"),
        }
    }
}

impl<C: Connection> Db<C> {
    pub async fn fact<T>(&mut self, fact: Fact<'_>) -> Result<Option<T>>
    where
        T: DeserializeOwned + Send + Unpin + 'static,
    {
        let found = sqlx::query_scalar("SELECT value FROM facts WHERE name = ?")
            .bind(fact.stored_name())
            .fetch_optional(self.sql())
            .await
            .explained()?;
        Ok(found.map(|Json(value)| value))
    }
}

impl Transaction {
    pub async fn forget_fact(&mut self, fact: Fact<'_>) -> Result<()> {
        sqlx::query("DELETE FROM facts WHERE name = ?")
            .bind(fact.stored_name())
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }

    pub async fn set_fact(
        &mut self,
        fact: Fact<'_>,
        value: &(impl Serialize + Sync),
    ) -> Result<()> {
        sqlx::query("INSERT OR REPLACE INTO facts VALUES (?, ?)")
            .bind(fact.stored_name())
            .bind(Json(value))
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }
}

impl Database {
    /// For a fact that goes with no other write.
    pub async fn set_fact(&self, fact: Fact<'_>, value: &(impl Serialize + Sync)) -> Result<()> {
        let mut db = self.write().await?;
        db.set_fact(fact, value).await?;
        db.commit().await
    }
}
