//! The time of day, which tests can set.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

/// The longest span, in days, that a request may name.
pub const MAX_DAYS: u32 = 36_500;

#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> Timestamp + Send + Sync>);

impl Clock {
    pub fn new(source: Arc<dyn Fn() -> Timestamp + Send + Sync>) -> Self {
        Self(source)
    }

    pub fn now(&self) -> Timestamp {
        (self.0)()
    }
}

/// The form in which times are stored and shown. It sorts as text.
pub fn time_text(time: Timestamp) -> String {
    format!("{time:.3}")
}

/// `None` unless `days` is between 0 and [`MAX_DAYS`].
pub fn span_of_days(days: f64) -> Option<SignedDuration> {
    if !(0.0..=f64::from(MAX_DAYS)).contains(&days) {
        return None;
    }
    Some(SignedDuration::from_secs_f64(days * 86_400.0))
}
