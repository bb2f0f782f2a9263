//! Telling a reply that has stalled from one that is slow.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::assembly::{Phase, Progress};
use crate::options::{Effort, ModelOptions};

const MINUTE: Duration = Duration::from_secs(60);
const WAIT_FOR_COUNTS: Duration = Duration::from_secs(15);

/// How long a reply may make no progress, in each [`Phase`].
#[derive(Debug, Clone, Copy)]
pub struct Patience {
    unseen: Duration,
    writing: Duration,
}

impl Patience {
    pub fn new(options: &ModelOptions) -> Self {
        let unseen = match options.effort {
            Some(Effort::Xhigh | Effort::Max) => 30 * MINUTE,
            _ => 10 * MINUTE,
        };
        Self {
            unseen: options.stall.unwrap_or(unseen),
            writing: options.stall.unwrap_or(3 * MINUTE),
        }
    }

    fn in_phase(&self, phase: Phase) -> Duration {
        match phase {
            Phase::Unseen => self.unseen,
            Phase::Writing => self.writing,
            Phase::Ended => self.writing.min(WAIT_FOR_COUNTS),
        }
    }
}

/// The clock on one reply.
pub struct Watch {
    patience: Patience,
    progress: Progress,
    since: Instant,
}

impl Watch {
    pub fn start(patience: Patience) -> Self {
        Self {
            patience,
            progress: Progress::default(),
            since: Instant::now(),
        }
    }

    pub fn note(&mut self, progress: Progress) {
        if progress != self.progress {
            self.progress = progress;
            self.since = Instant::now();
        }
    }

    /// `None` if the reply has stalled.
    pub async fn wait_for<T>(&self, next: impl Future<Output = T>) -> Option<T> {
        let deadline = self.since + self.patience.in_phase(self.progress.phase);
        // A timeout never ends what is ready at once, as in a flood of keep-alives.
        if Instant::now() > deadline {
            return None;
        }
        timeout_at(deadline, next).await.ok()
    }

    /// For a reply that has stalled.
    pub fn complaint(&self) -> String {
        let seconds = self.patience.in_phase(self.progress.phase).as_secs_f64();
        format!("it stalled for {seconds} s (for a model that is so slow, raise --stall-seconds)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_that_may_be_thinking_gets_longer() {
        let minutes = |effort, phase| {
            let options = ModelOptions {
                effort,
                ..ModelOptions::default()
            };
            Patience::new(&options).in_phase(phase).as_secs() / 60
        };
        assert_eq!(minutes(None, Phase::Writing), 3);
        assert_eq!(minutes(None, Phase::Unseen), 10);
        assert_eq!(minutes(Some(Effort::Max), Phase::Writing), 3);
        assert_eq!(minutes(Some(Effort::Max), Phase::Unseen), 30);
    }
}
