//! Credentials. Only their hashes are stored.

use agentloop_proto::Result;
use agentloop_proto::v1::Token;
use jiff::Timestamp;
use sqlx::FromRow;

use super::{Connection, Db, DbResult, Transaction, time_text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type, strum::Display)]
#[sqlx(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TokenKind {
    Operator,
    /// Good only for joining.
    Invitation,
    Worker,
}

#[derive(Debug, Clone, FromRow)]
pub struct TokenRow {
    pub token_id: String,
    pub secret_hash: String,
    pub kind: TokenKind,
    pub name: String,
    pub created_at: String,
    pub expires_at: Option<String>,
    pub revoked: bool,
}

impl TokenRow {
    pub fn state(&self, now: Timestamp) -> &'static str {
        match &self.expires_at {
            _ if self.revoked => "revoked",
            Some(end) if *end <= time_text(now) => "expired",
            _ => "active",
        }
    }

    pub fn view(self, now: Timestamp) -> Token {
        let (state, kind) = (self.state(now).into(), self.kind.to_string());
        let Self {
            token_id,
            name,
            created_at,
            expires_at,
            ..
        } = self;
        Token {
            token_id,
            kind,
            name,
            created_at,
            expires_at: expires_at.unwrap_or_default(),
            state,
        }
    }
}

impl<C: Connection> Db<C> {
    pub async fn tokens(&mut self) -> Result<Vec<TokenRow>> {
        sqlx::query_as("SELECT * FROM tokens ORDER BY created_at")
            .fetch_all(self.sql())
            .await
            .db()
    }
}

impl Transaction<'_> {
    pub async fn insert_token(&mut self, token: &TokenRow) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, 0) ON CONFLICT (secret_hash) DO NOTHING",
        );
        let query = query
            .bind(&token.token_id)
            .bind(&token.secret_hash)
            .bind(token.kind)
            .bind(&token.name);
        query
            .bind(&token.created_at)
            .bind(&token.expires_at)
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }

    pub async fn revoke_token(&mut self, token_id: &str) -> Result<Option<TokenRow>> {
        let query = sqlx::query_as("UPDATE tokens SET revoked = 1 WHERE token_id = ? RETURNING *")
            .bind(token_id);
        Ok(query.fetch_all(self.sql()).await.db()?.pop())
    }
}
