//! One attempt to better the current strategy, with real jobs.

use agentloop_proto::link::Link;
use agentloop_proto::v1::{
    ListStrategiesRequest, SpendHeldOutRequest, Strategy, TrialResult, UseStrategyRequest,
};
use agentloop_proto::{Error, Result, random_secret};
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
    pub fn new(lab: &'a Lab, plan: Plan) -> Self {
        Self {
            lab,
            runner: Runner::with_budget(lab, plan.budget),
            plan,
            current: Strategy::default(),
        }
    }

    /// Tries new strategies against the current one. `None` if none did better in training.
    pub async fn challenge(&mut self) -> Result<Option<Finding>> {
        // An empty key only asks. Training is not worth its cost if no use is left to judge it by.
        self.count_held_out_use(String::new()).await?;
        self.current = current_strategy(&self.lab.link).await?;
        selection::challenge(self, self.current.version, self.plan.repeat).await
    }

    /// Gives new jobs the finding's candidate.
    pub async fn promote(&self, finding: &Finding) -> Result<()> {
        let request = UseStrategyRequest {
            version: finding.candidate,
            reason: finding.held_out.to_string(),
        };
        self.lab.link.lab().use_strategy(request).await?;
        Ok(())
    }

    /// The strategy that was in use when it was challenged.
    pub fn challenged_version(&self) -> u32 {
        self.current.version
    }

    pub fn calls_used(&self) -> u32 {
        self.plan.budget - self.calls_left()
    }

    fn calls_left(&self) -> u32 {
        self.runner.calls_left().unwrap_or(self.plan.budget)
    }

    /// Returns how many uses are left.
    async fn count_held_out_use(&self, request_key: String) -> Result<u32> {
        let request = SpendHeldOutRequest {
            goals: self.plan.held_out.iter().map(Goal::fingerprint).collect(),
            request_key,
        };
        let reply = self.lab.link.lab().spend_held_out(request).await?;
        Ok(reply.into_inner().uses_left)
    }
}

async fn current_strategy(link: &Link) -> Result<Strategy> {
    let reply = link.lab().list_strategies(ListStrategiesRequest {}).await?;
    let listed = reply.into_inner();
    let version = listed.current;
    let found = listed
        .strategies
        .into_iter()
        .find(|strategy| strategy.version == version);
    Ok(found.unwrap_or(Strategy {
        version,
        ..Strategy::default()
    }))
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
        if self.calls_left() < self.plan.held_out_jobs(repeat) {
            return Err(Error::refused(
                "the rest of the budget cannot cover the held-out goals. Nothing was promoted",
            ));
        }
        let uses_left = self.count_held_out_use(random_secret()).await?;
        self.lab.say(format!(
            "after this, the held-out goals can be used {uses_left} more times"
        ));
        Ok(())
    }
}
