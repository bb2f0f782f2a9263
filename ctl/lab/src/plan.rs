//! What `evolve` will run, checked before anything is spent.

use std::collections::BTreeSet;

use agentloop_proto::{Error, Result};

use crate::selection::{TRAINING_REPEATS, held_out_repeats};
use crate::suite::Goal;

pub struct Plan {
    pub training: Vec<Goal>,
    pub held_out: Vec<Goal>,
    /// How many strategies to ask for.
    pub candidates: u32,
    /// How often to run each held-out goal.
    pub repeat: u32,
    /// The most model calls to make in all.
    pub budget: u32,
}

impl Plan {
    pub fn new(
        goals: Vec<Goal>,
        candidates: u32,
        repeat: Option<u32>,
        budget: u32,
    ) -> Result<Self> {
        let (held_out, training): (Vec<_>, Vec<_>) = goals.into_iter().partition(Goal::is_held_out);
        let sealed: BTreeSet<_> = held_out.iter().map(Goal::fingerprint).collect();
        if let Some(twin) = training
            .iter()
            .find(|goal| sealed.contains(&goal.fingerprint()))
        {
            return Err(Error::bad_input(format!(
                "the training goal {} is also a held-out one. Keep one of them",
                twin.name
            )));
        }
        let repeat = held_out_repeats(training.len() as u32, held_out.len() as u32, repeat)?;
        let plan = Self {
            training,
            held_out,
            candidates,
            repeat,
            budget,
        };
        let jobs = plan.most_jobs();
        if budget < jobs {
            return Err(Error::refused(format!(
                "this takes {jobs} jobs, and each makes at least one call. \
                 Give --budget two or three times that. Nothing was spent"
            )));
        }
        Ok(plan)
    }

    pub fn most_jobs(&self) -> u32 {
        let strategies = 1 + self.candidates;
        let training = self.training.len() as u32 * TRAINING_REPEATS * strategies;
        let proposing = 1;
        training + proposing + self.held_out_jobs(self.repeat)
    }

    /// For the current strategy and its one challenger together.
    pub(crate) fn held_out_jobs(&self, repeat: u32) -> u32 {
        self.held_out.len() as u32 * repeat * 2
    }
}
