//! A job's active time.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::{Instant, sleep};

pub struct Clock {
    started: Instant,
    /// Under earlier leases.
    earlier: Duration,
    /// Time spent waiting on the coordinator, which is not the job's.
    waited: Cell<Duration>,
}

impl Clock {
    pub fn new(earlier_seconds: f64) -> Self {
        Self {
            started: Instant::now(),
            // A time that makes no sense counts as none.
            earlier: Duration::try_from_secs_f64(earlier_seconds).unwrap_or_default(),
            waited: Cell::default(),
        }
    }

    pub fn active_time(&self) -> Duration {
        (self.earlier + self.started.elapsed()).saturating_sub(self.waited.get())
    }

    pub fn leave_out(&self, waited: Duration) {
        self.waited.set(self.waited.get() + waited);
    }

    /// Ends when the job has used up this much.
    pub async fn runs_out(&self, max_seconds: f64) {
        let limit = Duration::from_secs_f64(max_seconds);
        while let Some(left) = limit.checked_sub(self.active_time()) {
            sleep(left + Duration::from_millis(1)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn earlier_leases_count_and_waiting_does_not() {
        let clock = Clock::new(4.0);
        let started = Instant::now();
        let waiting = async {
            sleep(Duration::from_secs(5)).await;
            clock.leave_out(Duration::from_secs(3));
        };
        tokio::join!(clock.runs_out(10.0), waiting);
        assert_eq!(started.elapsed().as_secs(), 9);
    }
}
