//! Scoring and comparing benchmark runs. Repeats of one goal are not independent, so the goal is the unit throughout.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use agentloop_proto::v1::{Outcome, TrialResult, Usage};

/// Together these keep the chance of promoting an equal strategy at 5% or less.
const GAIN_LEVEL: f64 = 0.04;
const SAVING_LEVEL: f64 = 0.01;
/// A saving is clear if the cost is at most this share.
const CLEAR_SAVING: f64 = 0.8;

/// What all solvable jobs used, the failed ones included, for each that passed.
#[derive(Debug, Serialize)]
pub struct PerSolved {
    pub calls: f64,
    pub tokens: f64,
    pub cost_usd: Option<f64>,
    pub seconds: f64,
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
        let (solvable, others): (Vec<_>, Vec<_>) = trials
            .iter()
            .filter(|trial| trial.status().has_ended())
            .partition(|trial| trial.is_solvable());
        let count = |trials: &[&TrialResult], outcome| {
            trials
                .iter()
                .filter(|trial| trial.outcome() == outcome)
                .count()
        };
        let passed = count(&solvable, Outcome::Passed);
        let share = |amount: fn(&TrialResult) -> f64| {
            solvable.iter().map(|trial| amount(trial)).sum::<f64>() / passed as f64
        };
        let cost = solvable
            .iter()
            .filter_map(|trial| trial.usage)
            .fold(Usage::FREE, |sum, usage| sum + usage)
            .cost_usd;
        let goals = solvable
            .iter()
            .map(|trial| trial.goal())
            .collect::<std::collections::BTreeSet<_>>()
            .len();
        Self {
            passed,
            total: solvable.len(),
            interval: if goals == 0 {
                [0.0, 1.0]
            } else {
                wilson(passed as f64 / solvable.len() as f64, goals as f64)
            },
            per_solved: (passed > 0).then(|| PerSolved {
                calls: share(|trial| trial.llm_calls.into()),
                tokens: share(TrialResult::tokens),
                cost_usd: cost.map(|cost| cost / passed as f64),
                seconds: share(|trial| trial.seconds),
            }),
            unsolvable_total: others.len(),
            unsolvable_gave_up: count(&others, Outcome::GaveUp),
            unsolvable_passed: count(&others, Outcome::Passed),
        }
    }
}

impl fmt::Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [low, high] = self.interval.map(|rate| rate * 100.0);
        write!(
            formatter,
            "{} of {} passed (95% interval {low:.0}% to {high:.0}%)",
            self.passed, self.total
        )?;
        if let Some(PerSolved {
            calls,
            tokens,
            cost_usd,
            seconds,
        }) = self.per_solved
        {
            let cost = Usage {
                cost_usd,
                ..Usage::FREE
            };
            write!(
                formatter,
                "\nper solved job: {calls:.1} calls, {tokens:.0} tokens, {cost}, {seconds:.1} s"
            )?;
        }
        match (
            self.unsolvable_total,
            self.unsolvable_gave_up,
            self.unsolvable_passed,
        ) {
            (0, ..) => Ok(()),
            (total, gave_up, passed) => write!(
                formatter,
                "\nunsolvable goals: rightly gave up on {gave_up} of {total}; wrongly passed {passed}"
            ),
        }
    }
}

fn wilson(rate: f64, count: f64) -> [f64; 2] {
    let z = 1.96f64;
    let spread = z * (rate * (1.0 - rate) / count + z * z / (4.0 * count * count)).sqrt();
    [-spread, spread]
        .map(|side| ((rate + z * z / (2.0 * count) + side) / (1.0 + z * z / count)).clamp(0.0, 1.0))
}

/// One goal under one run.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub right: u32,
    pub jobs: u32,
    /// For one job, in the comparison's `cost_unit`.
    pub cost: f64,
}

impl Tally {
    fn rate(self) -> f64 {
        f64::from(self.right) / f64::from(self.jobs)
    }
}

/// A second run against a first, on the goals that both have.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub goals: BTreeMap<String, [Tally; 2]>,
    /// In the share of right results.
    pub gain: f64,
    /// The chance of so large a gain, or loss, between equals.
    pub gain_p: f64,
    pub loss_p: f64,
    /// "dollars", or "tokens" if a price is unknown.
    pub cost_unit: &'static str,
    pub cost_ratio: f64,
    pub saving_p: f64,
}

impl Comparison {
    pub fn of(first: &[TrialResult], second: &[TrialResult]) -> Self {
        let dollars = |trial: &TrialResult| trial.usage.and_then(|usage| usage.cost_usd);
        let in_dollars = first
            .iter()
            .chain(second)
            .all(|trial| dollars(trial).is_some());
        let mut goals = BTreeMap::<String, [Tally; 2]>::new();
        for (side, trials) in [first, second].into_iter().enumerate() {
            for trial in trials
                .iter()
                .filter(|trial| trial.outcome() != Outcome::Unspecified)
            {
                let tally = &mut goals.entry(trial.goal().into()).or_default()[side];
                (tally.right, tally.jobs) =
                    (tally.right + u32::from(trial.is_right()), tally.jobs + 1);
                tally.cost += (dollars(trial)
                    .filter(|_| in_dollars)
                    .unwrap_or(trial.tokens())
                    - tally.cost)
                    / f64::from(tally.jobs);
            }
        }
        goals.retain(|_, [a, b]| a.jobs > 0 && b.jobs > 0);
        let gains: Vec<_> = goals.values().map(|[a, b]| b.rate() - a.rate()).collect();
        let [cost_before, cost_after] =
            [0, 1].map(|side| goals.values().map(|pair| pair[side].cost).sum::<f64>());
        Self {
            gain: gains.iter().sum::<f64>() / gains.len().max(1) as f64,
            gain_p: sign_flip_p(&gains),
            loss_p: sign_flip_p(&gains.iter().map(|gain| -gain).collect::<Vec<_>>()),
            cost_unit: if in_dollars { "dollars" } else { "tokens" },
            cost_ratio: if cost_before > 0.0 {
                cost_after / cost_before
            } else {
                1.0
            },
            saving_p: sign_flip_p(
                &goals
                    .values()
                    .map(|[a, b]| a.cost - b.cost)
                    .collect::<Vec<_>>(),
            ),
            goals,
        }
    }

    pub fn is_gain(&self) -> bool {
        self.gain_p <= GAIN_LEVEL
    }

    pub fn is_saving(&self) -> bool {
        self.gain > -1e-9 && self.cost_ratio <= CLEAR_SAVING && self.saving_p <= SAVING_LEVEL
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let verdict = match () {
            () if self.is_gain() => "The second is better",
            () if self.is_saving() => "The second does as well, and costs clearly less",
            () if self.loss_p <= GAIN_LEVEL => "The second is worse",
            () => "No clear difference",
        };
        let (points, p, goals) = (
            self.gain * 100.0,
            self.gain_p.min(self.loss_p),
            agentloop_text::count(self.goals.len(), "goal"),
        );
        write!(
            formatter,
            "{verdict}: {points:+.0} points over {goals} (one-sided p = {p:.3}), for {:.2} times the {}.",
            self.cost_ratio, self.cost_unit
        )
    }
}

/// The exact paired permutation test: the chance of a sum this high if each difference were as likely to be negated.
fn sign_flip_p(differences: &[f64]) -> f64 {
    let largest = differences.iter().fold(1e-9, |largest: f64, difference| {
        largest.max(difference.abs())
    });
    // Whole steps let the chances be counted by sum. 840 keeps ties exact for up to 8 repeats.
    let scale = if differences.len() <= 100 {
        840.0
    } else {
        60.0
    };
    let steps: Vec<_> = differences
        .iter()
        .map(|difference| (difference / largest * scale).round() as i64)
        .collect();
    let mut chances = vec![1.0];
    for size in steps.iter().map(|step| step.unsigned_abs() as usize) {
        let chance_of = |sum: usize| {
            chances.get(sum).unwrap_or(&0.0)
                + sum.checked_sub(size).map_or(0.0, |rest| chances[rest])
        };
        chances = (0..chances.len() + size)
            .map(|sum| chance_of(sum) / 2.0)
            .collect();
    }
    chances[steps.iter().filter(|step| **step > 0).sum::<i64>() as usize..]
        .iter()
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_statistics_match_values_worked_by_hand() {
        assert_eq!(
            [&[1.0; 5][..], &[2.0, 1.0, -1.0], &[0.0; 4], &[]].map(sign_flip_p),
            [1.0 / 32.0, 3.0 / 8.0, 1.0, 1.0]
        );
        assert_eq!(
            wilson(0.5, 10.0).map(|bound| (bound * 1000.0).round()),
            [237.0, 763.0]
        );
    }
}
