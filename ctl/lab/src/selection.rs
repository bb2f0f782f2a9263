//! How a new strategy is chosen. Candidates compete on the training goals, and only the best one
//! meets the current strategy on the held-out goals, once.

use agentloop_proto::v1::TrialResult;
use agentloop_proto::{Error, Result};
use agentloop_report::benchmark::Comparison;
use agentloop_spec::Split;

/// With fewer goals, even a clear gain is too often put down to chance.
const LEAST_GOALS: u32 = 8;
/// Held-out jobs for each strategy, with which a gain of 25 points is found at least four times in
/// five.
const LEAST_JOBS: u32 = 96;
pub const TRAINING_REPEATS: u32 = 3;

/// Where strategies, which are known by their versions, are tried.
pub trait Arena {
    async fn run(&mut self, strategy: u32, split: Split, repeat: u32) -> Result<Vec<TrialResult>>;
    /// Returns the versions of new strategies.
    async fn propose(&mut self, training: &[TrialResult]) -> Result<Vec<u32>>;
    /// Counts one use of the held-out goals, which two strategies are about to run `repeat` times.
    async fn spend_held_out(&mut self, repeat: u32) -> Result<()>;
}

pub struct Finding {
    pub candidate: u32,
    pub held_out: Comparison,
}

impl Finding {
    pub fn is_promoted(&self) -> bool {
        self.held_out.is_gain() || self.held_out.is_saving()
    }
}

/// How often to run each held-out goal, unless the suite is too small to tell.
pub fn held_out_repeats(
    training_goals: u32,
    held_out_goals: u32,
    asked: Option<u32>,
) -> Result<u32> {
    if training_goals == 0 || held_out_goals < LEAST_GOALS {
        return Err(Error::refused(format!(
            "the suite is too small to tell a gain from luck: it has {training_goals} training \
             and {held_out_goals} held-out goals, and needs at least 1 and {LEAST_GOALS}. \
             Nothing was spent"
        )));
    }
    let needed = LEAST_JOBS.div_ceil(held_out_goals);
    let repeat = asked.unwrap_or(needed);
    if repeat < needed {
        return Err(Error::refused(format!(
            "{held_out_goals} held-out goals are too few to tell with --repeat below {needed}. \
             Nothing was spent"
        )));
    }
    Ok(repeat)
}

/// How a candidate did in training. More right results win, and among equals the lower cost.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Merit {
    /// Rounded, so that equal gains compare as equal.
    gain_in_millionths: i64,
    negated_cost_ratio: f64,
}

impl Merit {
    const OF_CURRENT: Self = Self {
        gain_in_millionths: 0,
        negated_cost_ratio: -1.0,
    };

    fn of(training: &Comparison) -> Self {
        Self {
            gain_in_millionths: (training.gain * 1e6).round() as i64,
            negated_cost_ratio: -training.cost_ratio,
        }
    }
}

/// `None` if no candidate looked better even in training.
pub async fn challenge(
    arena: &mut impl Arena,
    current: u32,
    repeat: u32,
) -> Result<Option<Finding>> {
    let baseline = arena.run(current, Split::Train, TRAINING_REPEATS).await?;
    let mut best = None;
    let mut best_merit = Merit::OF_CURRENT;
    for candidate in arena.propose(&baseline).await? {
        let trials = arena.run(candidate, Split::Train, TRAINING_REPEATS).await?;
        let merit = Merit::of(&Comparison::of(&baseline, &trials));
        if merit > best_merit {
            best = Some(candidate);
            best_merit = merit;
        }
    }
    let Some(candidate) = best else {
        return Ok(None);
    };
    arena.spend_held_out(repeat).await?;
    let before = arena.run(current, Split::HeldOut, repeat).await?;
    let after = arena.run(candidate, Split::HeldOut, repeat).await?;
    Ok(Some(Finding {
        candidate,
        held_out: Comparison::of(&before, &after),
    }))
}
