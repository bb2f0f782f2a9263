//! The choice of strategies, against seeded models whose true pass rates are known.

use agentloop_proto::Result;
use agentloop_proto::v1::{Outcome, Tokens, Trial, TrialResult, Usage};
use agentloop_spec::Split;

use crate::selection::{Arena, challenge, held_out_repeats};

/// As in `goals/suite`.
const GOALS_IN_EACH_SPLIT: u32 = 14;
const TRIALS: u64 = 200;

#[derive(Clone, Copy)]
struct Candidate {
    training_gain: f64,
    held_out_gain: f64,
    cost: f64,
}

const EQUAL: Candidate = Candidate {
    training_gain: 0.0,
    held_out_gain: 0.0,
    cost: 1.0,
};

struct Simulated {
    random: fastrand::Rng,
    /// The chance that each goal passes under strategy 1.
    training_chances: Vec<f64>,
    held_out_chances: Vec<f64>,
    /// Strategies 2 and up.
    candidates: Vec<Candidate>,
    held_out_runs: u32,
}

impl Simulated {
    fn new(seed: u64, candidates: &[Candidate]) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let training_chances = draw_chances(&mut random);
        let held_out_chances = draw_chances(&mut random);
        Self {
            random,
            training_chances,
            held_out_chances,
            candidates: candidates.into(),
            held_out_runs: 0,
        }
    }
}

fn draw_chances(random: &mut fastrand::Rng) -> Vec<f64> {
    (0..GOALS_IN_EACH_SPLIT)
        .map(|_| 0.05 + random.f64() * 0.7)
        .collect()
}

fn draw_job(random: &mut fastrand::Rng, goal: usize, chance: f64, cost: f64) -> TrialResult {
    let outcome = if random.f64() < chance {
        Outcome::Passed
    } else {
        Outcome::MaxRounds
    };
    let tokens = Tokens {
        input: ((2000.0 + random.f64() * 8000.0) * cost) as u64,
        ..Tokens::default()
    };
    TrialResult {
        trial: Some(Trial {
            goal: goal.to_string(),
            ..Trial::default()
        }),
        outcome: outcome.into(),
        usage: Some(Usage {
            tokens: Some(tokens),
            ..Usage::default()
        }),
        ..TrialResult::default()
    }
}

impl Arena for Simulated {
    async fn run(&mut self, strategy: u32, split: Split, repeat: u32) -> Result<Vec<TrialResult>> {
        let candidate = match strategy {
            1 => EQUAL,
            later => self.candidates[later as usize - 2],
        };
        let mut chances = &self.training_chances;
        let mut gain = candidate.training_gain;
        if split == Split::HeldOut {
            chances = &self.held_out_chances;
            gain = candidate.held_out_gain;
            self.held_out_runs += 1;
        }
        let mut results = Vec::new();
        for (goal, chance) in chances.iter().enumerate() {
            for _ in 0..repeat {
                results.push(draw_job(
                    &mut self.random,
                    goal,
                    chance + gain,
                    candidate.cost,
                ));
            }
        }
        Ok(results)
    }

    async fn propose(&mut self, _: &[TrialResult]) -> Result<Vec<u32>> {
        Ok((2..).take(self.candidates.len()).collect())
    }

    async fn spend_held_out(&mut self, _: u32) -> Result<()> {
        Ok(())
    }
}

async fn promotions(candidates: &[Candidate]) -> u64 {
    let repeat = held_out_repeats(GOALS_IN_EACH_SPLIT, GOALS_IN_EACH_SPLIT, None).unwrap();
    let mut promoted = 0;
    for seed in 0..TRIALS {
        let mut arena = Simulated::new(seed, candidates);
        let finding = challenge(&mut arena, 1, repeat).await.unwrap();
        assert!(arena.held_out_runs <= 2);
        promoted += u64::from(finding.is_some_and(|finding| finding.is_promoted()));
    }
    println!("measured: {promoted} of {TRIALS} promoted");
    promoted
}

#[tokio::test]
async fn the_best_of_three_equal_candidates_is_rarely_promoted() {
    assert!(promotions(&[EQUAL; 3]).await <= TRIALS / 20);
}

#[tokio::test]
async fn one_that_only_fits_the_training_goals_does_no_better() {
    let overfitted = Candidate {
        training_gain: 1.0,
        ..EQUAL
    };
    assert!(promotions(&[overfitted]).await <= TRIALS / 20);
}

#[tokio::test]
async fn one_that_is_25_points_better_is_found_among_equals() {
    let better = Candidate {
        training_gain: 0.25,
        held_out_gain: 0.25,
        cost: 1.0,
    };
    assert!(promotions(&[EQUAL, better, EQUAL]).await >= TRIALS * 4 / 5);
}

#[tokio::test]
async fn half_the_cost_counts_only_if_passes_hold_up() {
    let cheaper = Candidate { cost: 0.5, ..EQUAL };
    assert!(promotions(&[cheaper]).await >= TRIALS / 5);
    let cheaper_but_worse = Candidate {
        cost: 0.5,
        training_gain: 0.1,
        held_out_gain: -0.2,
    };
    assert!(promotions(&[cheaper_but_worse]).await <= TRIALS / 20);
}
