//! The one place that decides what is tried again.

use std::time::Duration;

use agentloop_proto::Backoff;

use crate::failure::FailureKind;

/// A longer wait is spent in the queue, where it keeps no slot from other work.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(500),
    longest: Duration::from_secs(10),
};

#[derive(Debug, PartialEq)]
pub enum Next {
    TryAgainAfter(Duration),
    ShortenPrompt,
    UseText,
    /// No other request would do better: for this long, or for a time of the worker's choosing.
    StepAside(Option<Duration>),
    /// Trying again does not help. The cause may be the provider, or this one request.
    GiveUp {
        needs_person: bool,
    },
    NoMoreReplies,
}

/// The tries of one call that have failed.
#[derive(Default)]
pub struct Failures {
    count: u32,
    /// These may be billed, so there are never many.
    interruptions: u32,
    time: Duration,
}

impl Failures {
    /// `took` is the time of this try. An outage is sat out for `patience`, or else for a few tries.
    pub fn add(&mut self, kind: &FailureKind, took: Duration, patience: Duration) -> Next {
        self.time += took;
        let next = self.decide(kind, patience.saturating_sub(self.time));
        if let Next::TryAgainAfter(wait) = next {
            self.count += 1;
            self.interruptions += u32::from(*kind == FailureKind::Interrupted);
            // A server that always says "at once" must still use up the patience.
            self.time += wait.max(BACKOFF.first);
        }
        next
    }

    fn decide(&self, kind: &FailureKind, patience_left: Duration) -> Next {
        let jitter = 0.75 + fastrand::f64() / 2.0;
        let backoff = BACKOFF.after(self.count + 1).mul_f64(jitter);
        let is_patient = !patience_left.is_zero();
        match *kind {
            FailureKind::PromptTooLong => Next::ShortenPrompt,
            FailureKind::ToolsRefused => Next::UseText,
            FailureKind::OutOfReplies => Next::NoMoreReplies,
            FailureKind::NeedsPerson | FailureKind::Rejected => Next::GiveUp { needs_person: true },

            FailureKind::UsageLimit(Some(wait)) if wait < patience_left => {
                Next::TryAgainAfter(wait.max(backoff))
            }
            FailureKind::UsageLimit(reset) => Next::StepAside(reset),

            FailureKind::Busy(Some(wait)) if wait > LONGEST_WAIT.max(patience_left) => {
                Next::StepAside(Some(wait))
            }
            FailureKind::Busy(wait) if self.count < 5 => {
                Next::TryAgainAfter(wait.unwrap_or(backoff))
            }
            FailureKind::Busy(wait) if is_patient => {
                Next::TryAgainAfter(backoff.max(wait.unwrap_or_default()))
            }

            FailureKind::Unreachable if self.count < 3 || is_patient => {
                Next::TryAgainAfter(backoff)
            }
            FailureKind::Unreachable => Next::StepAside(None),

            FailureKind::Interrupted if self.interruptions < 3 => Next::TryAgainAfter(backoff),
            FailureKind::Busy(_) | FailureKind::Interrupted => Next::GiveUp {
                needs_person: false,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of tries, and the seconds between the first and the last.
    fn sat_out(kind: FailureKind, patience: u64) -> (u32, u64) {
        let mut failures = Failures::default();
        let mut waited = Duration::ZERO;
        let patience = Duration::from_secs(patience);
        while let Next::TryAgainAfter(wait) = failures.add(&kind, Duration::ZERO, patience) {
            waited += wait;
        }
        (failures.count + 1, waited.as_secs())
    }

    #[test]
    fn an_outage_is_sat_out_for_the_patience_but_billed_tries_stay_few() {
        let at_once = FailureKind::Busy(Some(Duration::ZERO));
        for outage in [FailureKind::Busy(None), at_once, FailureKind::Unreachable] {
            assert!(sat_out(outage.clone(), 0).0 <= 6);
            let (tries, seconds) = sat_out(outage, 600);
            assert!((595..615).contains(&seconds) && tries < 100);
        }
        assert_eq!(sat_out(FailureKind::Interrupted, 600).0, 4);
        assert_eq!(sat_out(FailureKind::Rejected, 600).0, 1);
        let limit = |seconds| FailureKind::UsageLimit(Some(Duration::from_secs(seconds)));
        assert_eq!(sat_out(limit(400), 600), (2, 400));
        assert_eq!(sat_out(limit(4000), 600), (1, 0));
    }
}
