//! Who has taken a disk's space, or its room for files: the arithmetic alone.

use std::time::Duration;

use super::amounts::MB;

/// How long it is safe not to look, with this many bytes left.
pub fn pause_for(bytes_left: u64) -> Duration {
    const FASTEST_BYTES_A_SECOND: f64 = 8e9;
    let pause = Duration::from_secs_f64(bytes_left as f64 / FASTEST_BYTES_A_SECOND);
    pause.clamp(Duration::from_millis(2), Duration::from_millis(100))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Bytes,
    Files,
}

#[derive(Debug, Clone, Copy)]
pub struct Space {
    pub total: u64,
    pub free: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    OverLimit,
    /// The disk is nearly full, and mostly by this command's doing.
    FilledIt,
    /// The disk is nearly full by others' doing, and this command would take the rest.
    NoRoom,
}

/// One disk, from a command's start.
#[derive(Debug, Clone, Copy)]
pub struct Gauge {
    pub unit: Unit,
    pub limit: u64,
    /// What is kept free for the queue's database and for other jobs.
    reserve: u64,
    /// Below this, even a command that is not to blame is stopped if it goes on writing.
    last: u64,
    /// An amount that any command may take.
    trifle: u64,
    most_free: u64,
    free: u64,
}

impl Gauge {
    pub fn new(unit: Unit, space: Space, limit: Option<u64>) -> Self {
        let (ample, trifle) = match unit {
            Unit::Bytes => (1024 * MB, MB),
            Unit::Files => (64_000, 64),
        };
        let reserve = ample.min(space.total / 4);
        Self {
            unit,
            limit: limit.unwrap_or(space.total / 2),
            reserve,
            last: (reserve / 4).min(ample / 16).min(space.free / 2),
            trifle,
            most_free: space.free,
            free: space.free,
        }
    }

    pub fn update(&mut self, free: u64) {
        self.free = free;
        self.most_free = self.most_free.max(free);
    }

    /// What everyone on the machine has taken since the start.
    pub fn fall(&self) -> u64 {
        self.most_free - self.free
    }

    pub fn is_full(&self) -> bool {
        self.free < self.trifle
    }

    /// `written` is what the command is known to have written, which it may have removed since.
    pub fn verdict(&self, written: u64) -> Option<Verdict> {
        let taken = written.min(self.fall());
        if taken > self.limit {
            return Some(Verdict::OverLimit);
        }
        let is_to_blame = taken >= self.reserve && taken >= self.fall() / 3;
        if self.free < self.reserve && is_to_blame {
            return Some(Verdict::FilledIt);
        }
        (self.free < self.last && taken > self.trifle).then_some(Verdict::NoRoom)
    }

    /// How much more can go before a verdict might be due.
    pub fn headroom(&self) -> u64 {
        let line = if self.free > self.reserve {
            self.reserve
        } else {
            self.last
        };
        let to_limit = self.limit.checked_sub(self.fall()).unwrap_or(u64::MAX);
        self.free.saturating_sub(line).min(to_limit)
    }

    /// A disk this small can be filled between two looks, so there the system is to refuse a file
    /// that is larger than this. Elsewhere that would hurt those who use huge sparse files.
    pub fn largest_file(&self) -> Option<u64> {
        let is_small = self.free < 256 * MB && self.free >= 2 * self.reserve;
        is_small.then(|| self.headroom() + 2 * self.trifle)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All in MB. The verdict when the disk has `free` left and the command has written `own`.
    fn verdict(total: u64, at_start: u64, free: u64, own: u64) -> Option<Verdict> {
        let space = Space {
            total: total * MB,
            free: at_start * MB,
        };
        let mut gauge = Gauge::new(Unit::Bytes, space, None);
        gauge.update(free * MB);
        gauge.verdict(own * MB)
    }

    #[test]
    fn a_command_is_blamed_only_for_what_it_took() {
        assert_eq!(verdict(80, 78, 37, 41), Some(Verdict::OverLimit));
        assert_eq!(verdict(80, 50, 19, 31), Some(Verdict::FilledIt));
        assert_eq!(verdict(250_000, 9000, 1000, 8000), Some(Verdict::FilledIt));
        // Another takes the room, beside a large build or a quiet test.
        assert_eq!(verdict(250_000, 60_000, 1000, 2000), None);
        assert_eq!(verdict(80, 78, 0, 0), None);
        assert_eq!(verdict(80, 78, 1, 3), Some(Verdict::NoRoom));
        // Another has taken it before.
        assert_eq!(verdict(80, 10, 7, 3), None);
        assert_eq!(verdict(80, 10, 4, 6), Some(Verdict::NoRoom));
        // What it has written and removed again is not held against it.
        assert_eq!(verdict(80, 78, 77, 5000), None);
    }

    #[test]
    fn an_endless_writer_is_stopped_before_the_last_of_any_disk() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let total = random.u64(40..20_000);
            let at_start = random.u64(8..=total);
            let mut steps = (0..at_start).map(|own| verdict(total, at_start, at_start - own, own));
            let stop = steps.find_map(|verdict| verdict);
            let had_fair_room = at_start >= (total / 2).min(2048);
            match stop {
                None => panic!("not stopped with {at_start} of {total} free"),
                Some(Verdict::NoRoom) => assert!(!had_fair_room, "{at_start} of {total}"),
                Some(Verdict::OverLimit | Verdict::FilledIt) => {}
            }
        }
    }
}
