//! Time in which this process could run.
//!
//! The system's steady clock also runs while Windows sleeps, a virtual machine is paused or a
//! process is frozen, and then every limit would be over at once on waking. So a thread looks at
//! that clock twice a second, and a long gap between two looks does not count.

use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(500);
const LONGEST_GAP: Duration = Duration::from_secs(2);

struct Tally {
    last_look: Instant,
    awake: Duration,
}

impl Tally {
    fn look(&mut self, now: Instant) -> Duration {
        let gap = now - self.last_look;
        self.last_look = now;
        self.awake += if gap > LONGEST_GAP { TICK } else { gap };
        self.awake
    }
}

static TALLY: LazyLock<Mutex<Tally>> = LazyLock::new(|| {
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(TICK);
            now();
        }
    });
    Mutex::new(Tally {
        last_look: Instant::now(),
        awake: Duration::ZERO,
    })
});

/// Since the first call. Only differences mean anything.
pub fn now() -> Duration {
    let mut tally = TALLY.lock().expect("no thread panics with the lock");
    tally.look(Instant::now())
}

pub async fn sleep(time: Duration) {
    let end = now().saturating_add(time);
    while let Some(left) = end.checked_sub(now()) {
        tokio::time::sleep(left + Duration::from_millis(1)).await;
    }
}

/// `None` if the time ran out first.
pub async fn timeout<T>(time: Duration, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        done = work => Some(done),
        () = sleep(time) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_night_asleep_counts_as_one_tick() {
        let start = Instant::now();
        let mut tally = Tally {
            last_look: start,
            awake: Duration::ZERO,
        };
        let looks = [1, 2, 30_002, 30_003].map(Duration::from_secs);
        let awake = looks.map(|time| tally.look(start + time).as_secs_f64());
        assert_eq!(awake, [1.0, 2.0, 2.5, 3.5]);
    }
}
