//! The one place that decides what is tried again.

use std::time::Duration;

use crate::failure::FailureKind;

/// A longer wait is spent in the queue, where it costs the job no time.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
pub enum Next {
    TryAgainAfter(Duration),
    ShortenPrompt,
    UseText,
    /// Hand the job back and take no other: for this long, or for a time of the worker's choosing.
    StepAside(Option<Duration>),
    CallForAPerson,
    NoMoreReplies,
}

/// `failures` counts this one.
pub fn after(kind: &FailureKind, failures: u32) -> Next {
    let jitter = 0.75 + fastrand::f64() / 2.0;
    let backoff = Duration::from_millis(250 << failures.min(5)).mul_f64(jitter);
    match *kind {
        FailureKind::PromptTooLong => Next::ShortenPrompt,
        FailureKind::ToolsRefused => Next::UseText,
        FailureKind::NeedsPerson => Next::CallForAPerson,
        FailureKind::OutOfReplies => Next::NoMoreReplies,
        FailureKind::UsageLimit(reset) => Next::StepAside(reset),
        FailureKind::Busy(Some(wait)) if wait > LONGEST_WAIT => Next::StepAside(Some(wait)),
        FailureKind::Busy(wait) if failures <= 5 => Next::TryAgainAfter(wait.unwrap_or(backoff)),
        FailureKind::Unreachable | FailureKind::Interrupted if failures <= 3 => {
            Next::TryAgainAfter(backoff)
        }
        _ => Next::StepAside(None),
    }
}
