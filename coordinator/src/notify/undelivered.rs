//! Why a message did not go.

use std::time::Duration;

#[derive(Debug)]
pub struct Undelivered {
    /// It holds no token.
    pub why: String,
    pub retry: Retry,
    /// Telegram gives a group a new id when it becomes a supergroup.
    pub new_chat_id: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    /// With longer waits as failures add up.
    Later,
    /// The service has asked for this wait.
    After(Duration),
    /// The service will never take this message.
    Never,
}

impl Undelivered {
    pub fn for_now(why: String) -> Self {
        Self {
            why,
            retry: Retry::Later,
            new_chat_id: None,
        }
    }
}
