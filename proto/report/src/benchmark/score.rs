//! How one run did.

use std::collections::BTreeSet;
use std::fmt;

use agentloop_proto::v1::{Outcome, TrialResult, Usage};
use serde::Serialize;

use crate::benchmark::statistics::wilson;
use crate::benchmark::trial::Scored;

/// What all solvable jobs used, the failed ones included, for each that passed.
#[derive(Debug, Serialize)]
pub struct PerSolved {
    pub calls: f64,
    pub tokens: f64,
    pub cost_usd: Option<f64>,
    pub seconds: f64,
}

impl PerSolved {
    fn of(solvable: &[&TrialResult], passed: usize) -> Option<Self> {
        if passed == 0 {
            return None;
        }
        let mut calls = 0.0;
        let mut tokens = 0.0;
        let mut seconds = 0.0;
        let mut usage = Usage::FREE;
        for trial in solvable {
            calls += f64::from(trial.llm_calls);
            tokens += trial.tokens();
            seconds += trial.seconds;
            usage = usage + trial.usage.unwrap_or(Usage::FREE);
        }
        let passed = passed as f64;
        Some(Self {
            calls: calls / passed,
            tokens: tokens / passed,
            cost_usd: usage.cost_usd.map(|cost| cost / passed),
            seconds: seconds / passed,
        })
    }
}

impl fmt::Display for PerSolved {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let cost = Usage {
            cost_usd: self.cost_usd,
            ..Usage::FREE
        };
        write!(
            formatter,
            "{:.1} calls, {:.0} tokens, {cost}, {:.1} s",
            self.calls, self.tokens, self.seconds
        )
    }
}

#[derive(Debug, Serialize)]
pub struct Score {
    pub passed: usize,
    pub total: usize,
    /// Wilson's 95% interval for the pass rate.
    pub interval: [f64; 2],
    pub per_solved: Option<PerSolved>,
    pub unsolvable_total: usize,
    pub unsolvable_gave_up: usize,
    pub unsolvable_passed: usize,
}

impl Score {
    pub fn of(trials: &[TrialResult]) -> Self {
        let (solvable, unsolvable): (Vec<_>, Vec<_>) = trials
            .iter()
            .filter(|trial| trial.status().has_ended())
            .partition(|trial| trial.is_solvable());
        let passed = count(&solvable, Outcome::Passed);
        let goals: BTreeSet<_> = solvable.iter().map(|trial| trial.goal()).collect();
        let interval = if goals.is_empty() {
            [0.0, 1.0]
        } else {
            wilson(passed as f64 / solvable.len() as f64, goals.len() as f64)
        };
        Self {
            passed,
            total: solvable.len(),
            interval,
            per_solved: PerSolved::of(&solvable, passed),
            unsolvable_total: unsolvable.len(),
            unsolvable_gave_up: count(&unsolvable, Outcome::GaveUp),
            unsolvable_passed: count(&unsolvable, Outcome::Passed),
        }
    }
}

fn count(trials: &[&TrialResult], outcome: Outcome) -> usize {
    trials
        .iter()
        .filter(|trial| trial.outcome() == outcome)
        .count()
}

impl fmt::Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [low, high] = self.interval.map(|rate| rate * 100.0);
        write!(
            formatter,
            "{} of {} passed (95% interval {low:.0}% to {high:.0}%)",
            self.passed, self.total
        )?;
        if let Some(per_solved) = &self.per_solved {
            write!(formatter, "\nper solved job: {per_solved}")?;
        }
        if self.unsolvable_total > 0 {
            write!(
                formatter,
                "\nunsolvable goals: rightly gave up on {} of {}; wrongly passed {}",
                self.unsolvable_gave_up, self.unsolvable_total, self.unsolvable_passed
            )?;
        }
        Ok(())
    }
}
