//! The limits of a Claude plan, beyond which calls are refused or cost real money.

use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

use crate::failure::{Failure, FailureKind};

/// For when the CLI names no reset. The only way to learn more is another paid call.
const BLIND_PAUSE: Duration = Duration::from_secs(3600);

/// The CLI sends this after a reply, if it has changed.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RateLimit {
    status: String,
    /// In seconds since 1970.
    resets_at: Option<i64>,
    is_using_overage: bool,
    overage_in_use: bool,
}

impl RateLimit {
    pub fn is_used_up(&self) -> bool {
        self.status == "rejected"
    }

    pub fn is_on_extra_usage(&self) -> bool {
        self.is_using_overage || self.overage_in_use
    }

    pub fn time_to_reset(&self) -> Option<Duration> {
        let seconds = self.resets_at?.saturating_sub(Timestamp::now().as_second());
        Some(Duration::from_secs(seconds.max(0) as u64 + 1))
    }
}

/// Keeps all of a worker's conversations from going on at a price that nobody agreed to.
pub struct ExtraUsage {
    is_allowed: bool,
    /// In seconds since 1970, since a reset comes on time even if the machine sleeps.
    paused_until: Mutex<i64>,
}

impl ExtraUsage {
    pub fn new(is_allowed: bool) -> Self {
        Self {
            is_allowed,
            paused_until: Mutex::new(0),
        }
    }

    /// After each reply.
    pub fn note(&self, limit: &RateLimit) {
        if limit.is_on_extra_usage() && !self.is_allowed {
            let now = Timestamp::now().as_second();
            let reset = limit.resets_at.filter(|reset| *reset > now);
            *self.paused_until() = reset.unwrap_or(now + BLIND_PAUSE.as_secs() as i64);
        }
    }

    /// Before each request.
    pub fn check(&self) -> Result<(), Failure> {
        let left = *self.paused_until() - Timestamp::now().as_second();
        if left <= 0 {
            return Ok(());
        }
        let wait = Duration::from_secs(left as u64 + 1);
        Err(FailureKind::UsageLimit(Some(wait)).saying(
            "the Claude plan's usage limit is reached, and further calls would be billed as \
             extra usage (--allow-extra-usage permits that)",
        ))
    }

    fn paused_until(&self) -> std::sync::MutexGuard<'_, i64> {
        self.paused_until
            .lock()
            .expect("no thread panics with the lock")
    }
}
