//! How long a worker that cannot work stays away. It goes by the wall clock, which also runs while
//! a laptop sleeps.

use std::time::Duration;

use agentloop_agent::{Owner, Pause};
use agentloop_proto::Backoff;
use jiff::Timestamp;

const BACKOFF: Backoff = Backoff::seconds(15, 600);

#[derive(Default)]
pub struct Pauses {
    current: Option<Pause>,
    ends_at: Timestamp,
    in_a_row: u32,
}

impl Pauses {
    pub fn current(&self) -> Option<&Pause> {
        self.current.as_ref()
    }

    /// Returns its length. Several slots that fail at once make one pause, not a longer one.
    pub fn begin(&mut self, pause: Pause, now: Timestamp) -> Duration {
        if self.current.is_none() {
            self.in_a_row += 1;
        }
        let length = pause.length.unwrap_or(BACKOFF.after(self.in_a_row));
        self.ends_at = now.checked_add(length).unwrap_or(Timestamp::MAX);
        self.current = Some(Pause {
            reason: pause.describe(),
            length: None,
            ..pause
        });
        length
    }

    /// Says whether a pause has just ended. Only a call can try the provider, but the worker can
    /// try itself at no cost, so its own pause lasts just as long as it is unfit.
    pub fn end_if_due(&mut self, now: Timestamp, is_fit: impl FnOnce() -> bool) -> bool {
        let is_due = |pause: &mut Pause| match pause.owner {
            Owner::Provider => self.ends_at <= now,
            Owner::Worker => is_fit(),
        };
        self.current.take_if(is_due).is_some()
    }

    /// A job got through, so the next pause is a first one.
    pub fn note_success(&mut self) {
        self.in_a_row = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause(length: Option<Duration>) -> Pause {
        Pause {
            reason: "busy".into(),
            length,
            needs_person: false,
            owner: Owner::Provider,
        }
    }

    fn sit_out(pauses: &mut Pauses, length: Option<Duration>) -> u64 {
        let now = Timestamp::UNIX_EPOCH;
        let length = pauses.begin(pause(length), now);
        assert!(!pauses.end_if_due(now + length / 2, || true) && pauses.current().is_some());
        assert!(pauses.end_if_due(now + length, || true) && pauses.current().is_none());
        length.as_secs()
    }

    #[test]
    fn pauses_double_up_to_ten_minutes_until_a_job_gets_through() {
        let mut pauses = Pauses::default();
        let lengths = [(); 8].map(|()| sit_out(&mut pauses, None));
        assert_eq!(lengths, [15, 30, 60, 120, 240, 480, 600, 600]);
        assert_eq!(sit_out(&mut pauses, Some(Duration::from_secs(7200))), 7200);
        pauses.note_success();
        assert_eq!(sit_out(&mut pauses, None), 15);
    }

    #[test]
    fn slots_that_fail_together_pause_once() {
        let mut pauses = Pauses::default();
        for _slot in 0..8 {
            assert_eq!(
                pauses.begin(pause(None), Timestamp::UNIX_EPOCH),
                BACKOFF.first
            );
        }
    }
}
