//! The choice of strategies, against seeded models whose true pass rates are known.

use agentloop_proto::Result;
use agentloop_proto::v1::{Outcome, Tokens, Trial, TrialResult, Usage};
use agentloop_spec::Split;

use super::selection::{Arena, challenge, held_out_repeats};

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
    /// The chance that each goal passes under strategy 1, for each split.
    chances: [Vec<f64>; 2],
    /// Strategies 2 and up.
    candidates: Vec<Candidate>,
    held_out_runs: u32,
}

impl Arena for Simulated {
    async fn run(&mut self, strategy: u32, split: Split, repeat: u32) -> Result<Vec<TrialResult>> {
        let Candidate {
            training_gain,
            held_out_gain,
            cost,
        } = strategy
            .checked_sub(2)
            .map_or(EQUAL, |index| self.candidates[index as usize]);
        let is_held_out = split == Split::HeldOut;
        self.held_out_runs += u32::from(is_held_out);
        let mut results = Vec::new();
        for (goal, chance) in self.chances[usize::from(is_held_out)]
            .iter()
            .enumerate()
            .flat_map(|goal| (0..repeat).map(move |_| goal))
        {
            let passes = self.random.f64()
                < chance
                    + if is_held_out {
                        held_out_gain
                    } else {
                        training_gain
                    };
            let tokens = Some(Tokens {
                input: ((2000.0 + self.random.f64() * 8000.0) * cost) as u64,
                ..Tokens::default()
            });
            results.push(TrialResult {
                trial: Some(Trial {
                    goal: goal.to_string(),
                    ..Trial::default()
                }),
                outcome: if passes {
                    Outcome::Passed
                } else {
                    Outcome::MaxRounds
                }
                .into(),
                usage: Some(Usage {
                    tokens,
                    ..Usage::default()
                }),
                ..TrialResult::default()
            });
        }
        Ok(results)
    }

    async fn propose(&mut self, _: &[TrialResult]) -> Result<Vec<u32>> {
        Ok((2..).take(self.candidates.len()).collect())
    }

    async fn spend_held_out(&mut self) -> Result<()> {
        Ok(())
    }
}

async fn promotions(candidates: &[Candidate]) -> u64 {
    let mut promoted = 0;
    for seed in 0..TRIALS {
        let mut random = fastrand::Rng::with_seed(seed);
        let chances = [(); 2].map(|()| {
            (0..GOALS_IN_EACH_SPLIT)
                .map(|_| 0.05 + random.f64() * 0.7)
                .collect()
        });
        let mut arena = Simulated {
            random,
            chances,
            candidates: candidates.into(),
            held_out_runs: 0,
        };
        let finding = challenge(
            &mut arena,
            1,
            held_out_repeats(GOALS_IN_EACH_SPLIT, GOALS_IN_EACH_SPLIT, None).unwrap(),
        )
        .await
        .unwrap();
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
    assert!(
        promotions(&[Candidate {
            training_gain: 1.0,
            ..EQUAL
        }])
        .await
            <= TRIALS / 20
    );
}

#[tokio::test]
async fn one_that_is_25_points_better_is_found_among_equals() {
    assert!(
        promotions(&[
            EQUAL,
            Candidate {
                training_gain: 0.25,
                held_out_gain: 0.25,
                cost: 1.0
            },
            EQUAL
        ])
        .await
            >= TRIALS * 4 / 5
    );
}

#[tokio::test]
async fn half_the_cost_counts_only_if_passes_hold_up() {
    assert!(promotions(&[Candidate { cost: 0.5, ..EQUAL }]).await >= TRIALS / 5);
    assert!(
        promotions(&[Candidate {
            cost: 0.5,
            training_gain: 0.1,
            held_out_gain: -0.2
        }])
        .await
            <= TRIALS / 20
    );
}
