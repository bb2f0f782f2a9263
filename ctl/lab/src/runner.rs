//! Submitting a run's jobs, within a budget.
//!
//! A runner works within an attempt, whose key follows from the command's goals and settings. The
//! coordinator keeps each step's run until the attempt is closed. So the same command, started
//! again, takes the same steps, finds their results, and submits only the jobs that are missing.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use agentloop_proto::v1::{
    Attempt, CloseAttemptRequest, OpenAttemptRequest, OpenRunRequest, Run, SubmitJobRequest, Trial,
    UseStrategyRequest,
};
use agentloop_proto::{Error, Result, digest};
use agentloop_spec::Split;

use crate::lab::Lab;
use crate::suite::Goal;
use crate::waiting::Waiter;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Benchmark,
    Selection(Split),
    /// The advisor writes new strategies.
    Proposing,
}

impl Purpose {
    pub(crate) fn label_suffix(self) -> &'static str {
        match self {
            Self::Benchmark => "",
            Self::Selection(Split::Train) => ", training",
            Self::Selection(Split::HeldOut) => ", held out",
            Self::Proposing => ", proposing",
        }
    }
}

/// A goal whose files the coordinator has.
struct ReadyGoal {
    request: SubmitJobRequest,
    most_calls: u32,
}

struct PendingJob<'a> {
    goal: &'a ReadyGoal,
    /// Counts from 1.
    repeat: u32,
}

pub(crate) struct Runner<'a> {
    lab: &'a Lab,
    attempt: Attempt,
    /// The most model calls that the whole attempt may make.
    budget: Option<u32>,
    calls_by_run: BTreeMap<u32, u32>,
}

impl<'a> Runner<'a> {
    /// `settings` are whatever else makes one attempt differ from another on the same goals.
    pub(crate) async fn open(
        lab: &'a Lab,
        goals: &[Goal],
        settings: &str,
        budget: Option<u32>,
    ) -> Result<Self> {
        let ready = upload_all(lab, goals, Purpose::Benchmark).await?;
        let key = digest(format!("{} {settings} {}", lab.label, describe(&ready)));
        let request = OpenAttemptRequest { key };
        let call = || async { lab.link.lab().open_attempt(request.clone()).await };
        let opened = lab.ask(call).await?;
        if opened.has_begun {
            lab.say("going on from where this command stopped".into());
        }
        Ok(Self {
            lab,
            attempt: opened.attempt.unwrap_or_default(),
            budget,
            calls_by_run: BTreeMap::new(),
        })
    }

    /// After this, the same command starts afresh.
    pub(crate) async fn close(&self, promotion: Option<UseStrategyRequest>) -> Result<()> {
        let request = CloseAttemptRequest {
            attempt: Some(self.attempt.clone()),
            promotion,
        };
        let call = || async { self.lab.link.lab().close_attempt(request.clone()).await };
        self.lab.ask(call).await?;
        Ok(())
    }

    pub(crate) fn attempt_id(&self) -> &str {
        &self.attempt.id
    }

    /// Those of the steps so far, whether they were made now or before an interruption.
    pub(crate) fn calls_used(&self) -> u32 {
        self.calls_by_run.values().sum()
    }

    /// The model calls that may still be made, if there is a budget.
    pub(crate) fn calls_left(&self) -> Option<u32> {
        Some(self.budget?.saturating_sub(self.calls_used()))
    }

    /// Runs each goal `repeat` times, under the strategy in use unless one is given.
    pub(crate) async fn run(
        &mut self,
        purpose: Purpose,
        goals: &[Goal],
        repeat: u32,
        strategy: Option<u32>,
    ) -> Result<Run> {
        let ready = upload_all(self.lab, goals, purpose).await?;
        let wanted = Run {
            label: format!("{}{}", self.lab.label, purpose.label_suffix()),
            strategy: strategy.unwrap_or(0),
            size: goals.len() as u32 * repeat,
            ..Run::default()
        };
        let run_id = self.open_run(wanted, &ready).await?;
        let so_far = self.lab.read_run(run_id).await?;
        let mut pending = missing_jobs(&so_far, &ready, repeat);
        let mut waiter = Waiter::new(self.lab, &so_far);
        loop {
            let run = waiter.wait_for_submitted_jobs().await?;
            self.calls_by_run.insert(run_id, calls_made(&run));
            waiter.require_ended(&run).await?;
            if pending.is_empty() {
                return Ok(run);
            }
            if self.lab.interrupted.is_cancelled() {
                let message = "interrupted; the same command goes on from there";
                return Err(Error::refused(message));
            }
            let wave = self.next_wave_size(&pending)?;
            tracing::debug!(run_id, jobs = wave, "submitting a wave");
            for job in pending.drain(..wave) {
                submit(self.lab, run_id, job).await?;
            }
        }
    }

    async fn open_run(&self, run: Run, goals: &[ReadyGoal]) -> Result<u32> {
        let request = OpenRunRequest {
            key: digest(format!("{} {run:?}", describe(goals))),
            attempt: Some(self.attempt.clone()),
            step: format!("{}, strategy {}", run.label, run.strategy),
            run: Some(run),
        };
        let call = || async { self.lab.link.lab().open_run(request.clone()).await };
        Ok(self.lab.ask(call).await?.run_id)
    }

    /// A wave is as many jobs as fit the budget even if each makes every call that it may.
    fn next_wave_size(&self, pending: &VecDeque<PendingJob>) -> Result<usize> {
        let Some(mut room) = self.calls_left() else {
            return Ok(pending.len());
        };
        let mut size = 0;
        for job in pending {
            if job.goal.most_calls > room {
                break;
            }
            room -= job.goal.most_calls;
            size += 1;
        }
        if size == 0 {
            return Err(Error::refused(format!(
                "the budget has {room} calls left, too few for the next job. \
                 Nothing was promoted; with a larger --budget it goes on from here"
            )));
        }
        Ok(size)
    }
}

async fn upload_all(lab: &Lab, goals: &[Goal], purpose: Purpose) -> Result<Vec<ReadyGoal>> {
    let mut ready = Vec::new();
    for goal in goals {
        ready.push(upload(lab, goal, purpose).await?);
    }
    Ok(ready)
}

async fn upload(lab: &Lab, goal: &Goal, purpose: Purpose) -> Result<ReadyGoal> {
    let submission = goal.submission.clone().skipping(lab.root.path())?;
    let spec_json = submission.json().to_owned();
    let most_calls = submission.spec.limits().max_llm_calls;
    let uploaded = submission.upload(&lab.link, "").await?;
    let trial = Trial {
        goal: goal.name.clone(),
        unsolvable: !goal.is_solvable(),
        for_advisor: purpose == Purpose::Proposing,
        ..Trial::default()
    };
    let request = SubmitJobRequest {
        spec_json,
        default_id: goal.name.clone(),
        sources: Some(uploaded.sources),
        trial: Some(trial),
        ..SubmitJobRequest::default()
    };
    Ok(ReadyGoal {
        request,
        most_calls,
    })
}

/// Differs if a goal's spec or files do.
fn describe(goals: &[ReadyGoal]) -> String {
    let goals: Vec<_> = goals
        .iter()
        .map(|goal| (&goal.request, goal.most_calls))
        .collect();
    format!("{goals:?}")
}

fn missing_jobs<'a>(run: &Run, goals: &'a [ReadyGoal], repeats: u32) -> VecDeque<PendingJob<'a>> {
    let trials = run.trials.iter().filter_map(|result| result.trial.as_ref());
    let submitted: BTreeSet<_> = trials.map(|trial| (&trial.goal, trial.repeat)).collect();
    let mut missing = VecDeque::new();
    for repeat in 1..=repeats {
        for goal in goals {
            if !submitted.contains(&(&goal.request.default_id, repeat)) {
                missing.push_back(PendingJob { goal, repeat });
            }
        }
    }
    missing
}

async fn submit(lab: &Lab, run_id: u32, job: PendingJob<'_>) -> Result<()> {
    let mut request = job.goal.request.clone();
    request.request_key = format!("run {run_id} {} {}", request.default_id, job.repeat);
    let trial = request.trial.get_or_insert_default();
    trial.run_id = run_id;
    trial.repeat = job.repeat;
    let call = || async { lab.link.jobs().submit_job(request.clone()).await };
    lab.ask(call).await?;
    Ok(())
}

fn calls_made(run: &Run) -> u32 {
    run.trials.iter().map(|trial| trial.llm_calls).sum()
}
