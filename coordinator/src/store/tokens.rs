//! Credentials. Only their hashes are stored.

use agentloop_proto::v1::Token;
use agentloop_proto::{Result, TokenKind, TokenState};
use jiff::Timestamp;
use sqlx::FromRow;

use crate::clock::time_text;
use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;

#[derive(Debug, Clone, FromRow)]
pub struct TokenRow {
    pub token_id: String,
    pub secret_hash: String,
    #[sqlx(try_from = "&'a str")]
    pub kind: TokenKind,
    pub name: String,
    pub created_at: String,
    pub expires_at: Option<String>,
    pub revoked: bool,
}

impl TokenRow {
    pub fn state(&self, now: Timestamp) -> TokenState {
        if self.revoked {
            return TokenState::Revoked;
        }
        match &self.expires_at {
            Some(end) if *end <= time_text(now) => TokenState::Expired,
            _ => TokenState::Active,
        }
    }

    pub fn view(self, now: Timestamp) -> Token {
        Token {
            state: self.state(now).to_string(),
            kind: self.kind.to_string(),
            token_id: self.token_id,
            name: self.name,
            created_at: self.created_at,
            expires_at: self.expires_at.unwrap_or_default(),
        }
    }
}

impl<C: Connection> Db<C> {
    pub async fn tokens(&mut self) -> Result<Vec<TokenRow>> {
        sqlx::query_as("SELECT * FROM tokens ORDER BY created_at")
            .fetch_all(self.sql())
            .await
            .explained()
    }
}

impl Transaction {
    pub async fn insert_token(&mut self, token: &TokenRow) -> Result<()> {
        let sql = "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, 0)
                   ON CONFLICT (secret_hash) DO NOTHING";
        sqlx::query(sql)
            .bind(&token.token_id)
            .bind(&token.secret_hash)
            .bind(token.kind.to_string())
            .bind(&token.name)
            .bind(&token.created_at)
            .bind(&token.expires_at)
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }

    pub async fn revoke_token(&mut self, token_id: &str) -> Result<Option<TokenRow>> {
        let sql = "UPDATE tokens SET revoked = 1 WHERE token_id = ? RETURNING *";
        // `fetch_all` runs the statement to its end, which a commit needs.
        let mut rows = sqlx::query_as(sql)
            .bind(token_id)
            .fetch_all(self.sql())
            .await
            .explained()?;
        Ok(rows.pop())
    }
}
