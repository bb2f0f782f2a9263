use agentloop_proto::v1::{
    ListStrategiesRequest, SpendHeldOutRequest, Strategy, TrialResult, UseStrategyRequest,
};
use agentloop_proto::{Error, Result, random_secret};
use agentloop_report::benchmark::Score;
use agentloop_spec::Split;

use super::runner::Runner;
use super::selection::{Arena, TRAINING_REPEATS};
use super::suite::Goal;
use super::{proposer, selection, suite};
use crate::args::Evolve;
use crate::render;
use crate::settings::Settings;

struct Queue {
    runner: Runner,
    training: Vec<Goal>,
    held_out: Vec<Goal>,
    current: Strategy,
    candidates: u32,
}

impl Queue {
    /// An empty key only asks whether a use is left.
    async fn charge(&self, request_key: String) -> Result<u32> {
        let request = SpendHeldOutRequest {
            goals: self.held_out.iter().map(Goal::fingerprint).collect(),
            request_key,
        };
        Ok(self
            .runner
            .link()
            .lab()
            .spend_held_out(request)
            .await?
            .into_inner()
            .uses_left)
    }

    async fn evolve(&mut self, repeat: u32) -> Result<()> {
        self.charge(String::new()).await?;
        let listed = self
            .runner
            .link()
            .lab()
            .list_strategies(ListStrategiesRequest {})
            .await?
            .into_inner();
        self.current = listed
            .strategies
            .into_iter()
            .find(|strategy| strategy.version == listed.current)
            .unwrap_or_default();
        let Some(finding) = selection::challenge(self, listed.current, repeat).await? else {
            render::line(format!(
                "Strategy {} stays: no candidate did better in training, so the held-out goals were not used.",
                listed.current
            ));
            return Ok(());
        };
        let (version, reason) = (finding.candidate, finding.held_out.to_string());
        render::line(format!(
            "Strategy {} against strategy {version} on the held-out goals. {reason}",
            listed.current
        ));
        if finding.is_promoted() {
            self.runner
                .link()
                .lab()
                .use_strategy(UseStrategyRequest { version, reason })
                .await?;
            render::line(format!(
                "Strategy {version} is promoted. `ctl strategy use {}` goes back.",
                listed.current
            ));
        } else {
            render::line(format!("Strategy {} stays.", listed.current));
        }
        Ok(())
    }
}

impl Arena for Queue {
    async fn run(&mut self, strategy: u32, split: Split, repeat: u32) -> Result<Vec<TrialResult>> {
        let (purpose, goals) = if split == Split::Train {
            (", training", &self.training)
        } else {
            (", held out", &self.held_out)
        };
        let run = self
            .runner
            .run(purpose, goals, repeat, strategy, false)
            .await?;
        render::note(format!(
            "run {}, strategy {strategy}{purpose}: {}",
            run.run_id,
            Score::of(&run.trials)
        ));
        Ok(run.trials)
    }

    async fn propose(&mut self, training: &[TrialResult]) -> Result<Vec<u32>> {
        proposer::propose(&mut self.runner, &self.current, training, self.candidates).await
    }

    async fn spend_held_out(&mut self) -> Result<()> {
        // A use is not spent on a comparison that could not be finished.
        let needed = self.held_out.len() as u32 * 2;
        if self.runner.calls_left.is_some_and(|left| {
            left < needed * selection::held_out_repeats(1, needed / 2, None).unwrap_or(1)
        }) {
            return Err(Error::refused(
                "the rest of the budget cannot cover the held-out goals. Nothing was promoted",
            ));
        }
        render::note(format!(
            "after this, the held-out goals can be used {} more times",
            self.charge(random_secret()).await?
        ));
        Ok(())
    }
}

pub async fn run(args: Evolve, settings: &Settings) -> Result<()> {
    let (held_out, training): (Vec<_>, Vec<_>) = suite::read(&args.lab.dir)?
        .into_iter()
        .partition(Goal::is_held_out);
    if let Some(twin) = training.iter().find(|goal| {
        held_out
            .iter()
            .any(|other| other.fingerprint() == goal.fingerprint())
    }) {
        return Err(Error::bad_input(format!(
            "the training goal {} is also a held-out one. Keep one of them",
            twin.name
        )));
    }
    let repeat =
        selection::held_out_repeats(training.len() as u32, held_out.len() as u32, args.repeat)?;
    let jobs = training.len() as u32 * TRAINING_REPEATS * (1 + args.candidates)
        + held_out.len() as u32 * repeat * 2
        + 1;
    if args.budget < jobs {
        return Err(Error::refused(format!(
            "this takes {jobs} jobs, and each makes at least one call. Give --budget two or three times that. Nothing was spent"
        )));
    }
    render::note(format!(
        "{} training and {} held-out goals: up to {jobs} jobs, within {} calls",
        training.len(),
        held_out.len(),
        args.budget
    ));
    let mut runner = Runner::start(args.lab, settings).await?;
    runner.calls_left = Some(args.budget);
    let mut queue = Queue {
        runner,
        training,
        held_out,
        current: Strategy::default(),
        candidates: args.candidates,
    };
    let evolved = queue.evolve(repeat).await;
    render::note(format!(
        "{} calls were used; the strategies are in {}",
        args.budget - queue.runner.calls_left.unwrap_or(0),
        queue.runner.root.path().display()
    ));
    queue.runner.close().await;
    evolved
}
