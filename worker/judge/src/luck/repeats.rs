//! How often a test is run again.

use std::time::{Duration, Instant};

/// How often to run something: `least` times, and up to `most` while there is time.
#[derive(Clone, Copy)]
pub struct Repeats {
    least: u32,
    most: u32,
    seconds: f64,
}

pub const OF_FIXED_TESTS: Repeats = Repeats {
    least: 1,
    most: 10,
    seconds: 2.0,
};
pub const OF_TESTS_IN_THE_GOAL: Repeats = Repeats {
    least: 2,
    most: 30,
    seconds: 10.0,
};
pub const OF_OTHER_CHECKS: Repeats = Repeats {
    least: 1,
    most: 5,
    seconds: 1.0,
};
pub const OF_NEW_FAILURES: Repeats = Repeats {
    least: 1,
    most: 6,
    seconds: 2.0,
};
pub const ON_THE_BASE: Repeats = Repeats {
    least: 3,
    most: 30,
    seconds: 20.0,
};

impl Repeats {
    pub fn and_once_more(self) -> Self {
        Self {
            least: self.least + 1,
            ..self
        }
    }

    /// What is left when one has been made already, and took this long.
    pub fn after_one_of(self, seconds: f64) -> Self {
        Self {
            least: self.least.saturating_sub(1),
            most: self.most.saturating_sub(1),
            seconds: (self.seconds - seconds).max(0.0),
        }
    }

    pub fn start(self) -> impl Iterator<Item = u32> {
        let deadline = Instant::now() + Duration::from_secs_f64(self.seconds);
        (0..self.most).take_while(move |done| *done < self.least || Instant::now() < deadline)
    }
}
