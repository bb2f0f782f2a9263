//! A job's working time.

use std::cell::Cell;
use std::time::Duration;

use agentloop_exec::awake;

pub struct Clock {
    /// Up to `running_since`, with earlier leases.
    counted: Cell<Duration>,
    /// `None` while it stands still.
    running_since: Cell<Option<Duration>>,
}

/// Starts the clock again when it is dropped, unless it stood still before.
struct Stopped<'a> {
    clock: &'a Clock,
    was_running: bool,
}

impl Drop for Stopped<'_> {
    fn drop(&mut self) {
        if self.was_running {
            self.clock.running_since.set(Some(awake::now()));
        }
    }
}

impl Clock {
    pub fn new(earlier_seconds: f64) -> Self {
        // A time that makes no sense counts as none.
        let earlier = Duration::try_from_secs_f64(earlier_seconds).unwrap_or_default();
        Self {
            counted: Cell::new(earlier),
            running_since: Cell::new(Some(awake::now())),
        }
    }

    pub fn active_time(&self) -> Duration {
        match self.running_since.get() {
            Some(since) => self.counted.get() + (awake::now() - since),
            None => self.counted.get(),
        }
    }

    fn stop(&self) -> Stopped<'_> {
        self.counted.set(self.active_time());
        Stopped {
            clock: self,
            was_running: self.running_since.take().is_some(),
        }
    }

    /// For a wait that is not the job's.
    pub async fn stopped_for<T>(&self, wait: impl Future<Output = T>) -> T {
        let _stopped = self.stop();
        wait.await
    }

    /// For time that has proved not to be the job's.
    pub fn leave_out(&self, time: Duration) {
        let _stopped = self.stop();
        self.counted.set(self.counted.get().saturating_sub(time));
    }

    /// Ends when the job has used up this much.
    pub async fn runs_out(&self, max_seconds: f64) {
        let limit = Duration::from_secs_f64(max_seconds);
        while let Some(left) = limit.checked_sub(self.active_time()) {
            // It may stand still just short of the limit.
            tokio::time::sleep(left.max(Duration::from_millis(20))).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn earlier_leases_count_and_waiting_does_not() {
        let clock = Clock::new(4000.0);
        clock.runs_out(3999.0).await;
        let waiting = async {
            let before = clock.active_time();
            clock.leave_out(Duration::from_secs(1000));
            clock.stopped_for(tokio::task::yield_now()).await;
            assert_eq!(clock.active_time(), before - Duration::from_secs(1000));
        };
        clock.stopped_for(waiting).await;
        assert!(clock.running_since.get().is_some());
    }
}
