//! The one place that decides what is tried again.

use std::time::Duration;

use super::FailureKind;

/// A longer wait is spent in the queue, where it costs the job no time.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
pub enum Next {
    TryAgainAfter(Duration),
    ShrinkPrompt,
    /// Hand the job back and take no other: for this long, or for a time of the worker's choosing.
    StepAside(Option<Duration>),
    CallForAPerson,
}

/// `failures` counts this one.
pub fn after(kind: &FailureKind, failures: u32) -> Next {
    let backoff =
        Duration::from_millis(250 << failures.min(5)).mul_f64(0.75 + fastrand::f64() / 2.0);
    match *kind {
        FailureKind::PromptTooLong => Next::ShrinkPrompt,
        FailureKind::NeedsPerson => Next::CallForAPerson,
        FailureKind::UsageLimit(reset) => Next::StepAside(reset),
        FailureKind::Busy(Some(wait)) if wait > LONGEST_WAIT => Next::StepAside(Some(wait)),
        FailureKind::Busy(wait) if failures <= 5 => Next::TryAgainAfter(wait.unwrap_or(backoff)),
        FailureKind::Unreachable | FailureKind::Interrupted if failures <= 3 => {
            Next::TryAgainAfter(backoff)
        }
        _ => Next::StepAside(None),
    }
}

/// Whether the attempt counts as a call.
pub fn is_counted(kind: &FailureKind) -> bool {
    *kind == FailureKind::Interrupted
}

/// What an HTTP status means, from whichever provider.
pub fn classify(status: u16, wait: Option<Duration>) -> FailureKind {
    match status {
        408 | 409 | 429 | 500.. => FailureKind::Busy(wait),
        413 => FailureKind::PromptTooLong,
        _ => FailureKind::NeedsPerson,
    }
}
