//! How the coordinator tells workers apart.

use std::fmt;

/// The id of the worker's token. A worker's own name for itself is only for people.
#[derive(Debug, Clone, PartialEq, Eq, Hash, sqlx::Type)]
#[sqlx(transparent)]
pub struct WorkerId(String);

impl WorkerId {
    /// Whoever holds `operator.token`.
    pub fn local() -> Self {
        Self("local".into())
    }

    /// No token has this id.
    pub fn nobody() -> Self {
        Self(String::new())
    }

    pub fn of_token(token_id: &str) -> Self {
        Self(token_id.into())
    }
}

impl fmt::Display for WorkerId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
