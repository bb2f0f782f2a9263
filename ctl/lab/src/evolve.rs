//! One attempt to better the current strategy, with real jobs.

use agentloop_proto::v1::{SpendHeldOutRequest, Strategy, TrialResult, UseStrategyRequest};
use agentloop_proto::{Error, Result};
use agentloop_report::benchmark::Score;
use agentloop_spec::Split;

use crate::lab::Lab;
use crate::plan::Plan;
use crate::proposer;
use crate::runner::{Purpose, Runner};
use crate::selection::{self, Arena, Finding};
use crate::suite::Goal;

pub struct Evolution<'a> {
    lab: &'a Lab,
    runner: Runner<'a>,
    plan: Plan,
    current: Strategy,
}

impl<'a> Evolution<'a> {
    /// Begins an attempt, or takes up the same one where it stopped. The budget may differ.
    pub async fn open(lab: &'a Lab, plan: Plan) -> Result<Self> {
        let current = lab.current_strategy().await?;
        let goals = [&*plan.training, &*plan.held_out].concat();
        let settings = format!(
            "evolve from strategy {}, {} candidates, {} times",
            current.version, plan.candidates, plan.repeat
        );
        Ok(Self {
            lab,
            runner: Runner::open(lab, &goals, &settings, Some(plan.budget)).await?,
            plan,
            current,
        })
    }

    /// Tries new strategies against the current one. `None` if none did better in training.
    pub async fn challenge(&mut self) -> Result<Option<Finding>> {
        // Training is not worth its cost if no use is left to judge it by.
        let request = SpendHeldOutRequest {
            only_ask: true,
            ..self.held_out_use()
        };
        self.ask_for(request).await?;
        selection::challenge(self, self.current.version, self.plan.repeat).await
    }

    /// Ends the attempt. If there is a winner, new jobs get its candidate.
    pub async fn conclude(&self, winner: Option<&Finding>) -> Result<()> {
        let promotion = winner.map(|finding| UseStrategyRequest {
            version: finding.candidate,
            reason: finding.held_out.to_string(),
        });
        self.runner.close(promotion).await
    }

    /// The strategy that was in use when it was challenged.
    pub fn challenged_version(&self) -> u32 {
        self.current.version
    }

    pub fn calls_used(&self) -> u32 {
        self.runner.calls_used()
    }

    /// However often an attempt asks, it is one use.
    fn held_out_use(&self) -> SpendHeldOutRequest {
        SpendHeldOutRequest {
            goals: self.plan.held_out.iter().map(Goal::fingerprint).collect(),
            request_key: self.runner.attempt_id().into(),
            only_ask: false,
        }
    }

    /// Returns how many uses are left.
    async fn ask_for(&self, request: SpendHeldOutRequest) -> Result<u32> {
        let call = || async { self.lab.link.lab().spend_held_out(request.clone()).await };
        Ok(self.lab.ask(call).await?.uses_left)
    }
}

impl Arena for Evolution<'_> {
    async fn run(&mut self, strategy: u32, split: Split, repeat: u32) -> Result<Vec<TrialResult>> {
        let goals = match split {
            Split::Train => &self.plan.training,
            Split::HeldOut => &self.plan.held_out,
        };
        let purpose = Purpose::Selection(split);
        let run = self
            .runner
            .run(purpose, goals, repeat, Some(strategy))
            .await?;
        self.lab.say(format!(
            "run {}, strategy {strategy}{}: {}",
            run.run_id,
            purpose.label_suffix(),
            Score::of(&run.trials)
        ));
        Ok(run.trials)
    }

    async fn propose(&mut self, training: &[TrialResult]) -> Result<Vec<u32>> {
        let count = self.plan.candidates;
        proposer::propose(self.lab, &mut self.runner, &self.current, training, count).await
    }

    async fn spend_held_out(&mut self, repeat: u32) -> Result<()> {
        // A use is not spent on a comparison that could not be finished.
        if self.runner.calls_left() < Some(self.plan.held_out_jobs(repeat)) {
            return Err(Error::refused(
                "the rest of the budget cannot cover the held-out goals. \
                 Nothing was promoted; with a larger --budget it goes on from here",
            ));
        }
        let uses_left = self.ask_for(self.held_out_use()).await?;
        self.lab.say(format!(
            "after this, the held-out goals can be used {uses_left} more times"
        ));
        Ok(())
    }
}
