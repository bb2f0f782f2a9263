//! Whether a second run did better than a first.

use std::collections::BTreeMap;
use std::fmt;

use agentloop_proto::v1::{Outcome, TrialResult};
use serde::Serialize;

use crate::benchmark::statistics::sign_flip_p;
use crate::benchmark::trial::Scored;

/// Together these keep the chance of promoting an equal strategy at 5% or less.
const GAIN_LEVEL: f64 = 0.04;
const SAVING_LEVEL: f64 = 0.01;
/// A saving is clear if the cost is at most this share.
const CLEAR_SAVING: f64 = 0.8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CostUnit {
    Dollars,
    /// Used when any price is unknown.
    Tokens,
}

/// One goal under one run.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub right: u32,
    pub jobs: u32,
    /// The mean for one job, in the comparison's `cost_unit`.
    pub cost: f64,
}

impl Tally {
    fn add(&mut self, trial: &TrialResult, unit: CostUnit) {
        let cost = match unit {
            CostUnit::Dollars => trial.dollars().unwrap_or_default(),
            CostUnit::Tokens => trial.tokens(),
        };
        self.right += u32::from(trial.is_right());
        self.jobs += 1;
        self.cost += (cost - self.cost) / f64::from(self.jobs);
    }

    fn rate(self) -> f64 {
        f64::from(self.right) / f64::from(self.jobs)
    }
}

fn tally_by_goal(trials: &[TrialResult], unit: CostUnit) -> BTreeMap<&str, Tally> {
    let mut tallies = BTreeMap::<_, Tally>::new();
    for trial in trials {
        if trial.outcome() != Outcome::Unspecified {
            tallies.entry(trial.goal()).or_default().add(trial, unit);
        }
    }
    tallies
}

/// A second run against a first, on the goals that both have.
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// Each goal under the first run and under the second.
    pub goals: BTreeMap<String, [Tally; 2]>,
    /// In the share of right results.
    pub gain: f64,
    /// The chance of so large a gain, or loss, between equals.
    pub gain_p: f64,
    pub loss_p: f64,
    pub cost_unit: CostUnit,
    pub cost_ratio: f64,
    pub saving_p: f64,
}

impl Comparison {
    pub fn of(first: &[TrialResult], second: &[TrialResult]) -> Self {
        let all_are_priced = first
            .iter()
            .chain(second)
            .all(|trial| trial.dollars().is_some());
        let cost_unit = if all_are_priced {
            CostUnit::Dollars
        } else {
            CostUnit::Tokens
        };
        let second_tallies = tally_by_goal(second, cost_unit);

        let mut goals = BTreeMap::new();
        let mut gains = Vec::new();
        let mut savings = Vec::new();
        let mut cost_before = 0.0;
        let mut cost_after = 0.0;
        for (goal, before) in tally_by_goal(first, cost_unit) {
            let Some(&after) = second_tallies.get(goal) else {
                continue;
            };
            goals.insert(goal.to_owned(), [before, after]);
            gains.push(after.rate() - before.rate());
            savings.push(before.cost - after.cost);
            cost_before += before.cost;
            cost_after += after.cost;
        }

        let losses: Vec<_> = gains.iter().map(|gain| -gain).collect();
        let cost_ratio = if cost_before > 0.0 {
            cost_after / cost_before
        } else {
            1.0
        };
        Self {
            goals,
            gain: gains.iter().sum::<f64>() / gains.len().max(1) as f64,
            gain_p: sign_flip_p(&gains),
            loss_p: sign_flip_p(&losses),
            cost_unit,
            cost_ratio,
            saving_p: sign_flip_p(&savings),
        }
    }

    pub fn is_gain(&self) -> bool {
        self.gain_p <= GAIN_LEVEL
    }

    pub fn is_saving(&self) -> bool {
        self.gain > -1e-9 && self.cost_ratio <= CLEAR_SAVING && self.saving_p <= SAVING_LEVEL
    }

    fn verdict(&self) -> &'static str {
        if self.is_gain() {
            "The second is better"
        } else if self.is_saving() {
            "The second does as well, and costs clearly less"
        } else if self.loss_p <= GAIN_LEVEL {
            "The second is worse"
        } else {
            "No clear difference"
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let verdict = self.verdict();
        let points = self.gain * 100.0;
        let goals = agentloop_text::count(self.goals.len(), "goal");
        let p = self.gain_p.min(self.loss_p);
        write!(
            formatter,
            "{verdict}: {points:+.0} points over {goals} (one-sided p = {p:.3}), \
             for {:.2} times the {}.",
            self.cost_ratio, self.cost_unit
        )
    }
}
