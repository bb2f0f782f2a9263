//! Submitting a run's jobs, within a budget.
//!
//! A run's key follows from its goals and settings, and each job's key from the run. So the same
//! command finds a run that was interrupted, and submitting its jobs again adds only the missing.

use std::collections::VecDeque;

use agentloop_proto::link::Link;
use agentloop_proto::v1::{OpenRunRequest, Run, SubmitJobRequest, Trial};
use agentloop_proto::{Error, Result, digest};
use agentloop_spec::Split;

use crate::lab::Lab;
use crate::suite::Goal;
use crate::waiting::Waiter;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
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

pub struct Runner<'a> {
    lab: &'a Lab,
    calls_left: Option<u32>,
}

impl<'a> Runner<'a> {
    pub fn new(lab: &'a Lab) -> Self {
        Self {
            lab,
            calls_left: None,
        }
    }

    pub(crate) fn with_budget(lab: &'a Lab, calls: u32) -> Self {
        Self {
            lab,
            calls_left: Some(calls),
        }
    }

    /// The model calls that may still be made, if there is a budget.
    pub(crate) fn calls_left(&self) -> Option<u32> {
        self.calls_left
    }

    /// Runs each goal `repeat` times, under the strategy in use unless one is given.
    pub async fn run(
        &mut self,
        purpose: Purpose,
        goals: &[Goal],
        repeat: u32,
        strategy: Option<u32>,
    ) -> Result<Run> {
        let mut ready = Vec::new();
        for goal in goals {
            ready.push(self.upload(goal, purpose).await?);
        }
        let wanted = Run {
            label: format!("{}{}", self.lab.label, purpose.label_suffix()),
            strategy: strategy.unwrap_or(0),
            size: goals.len() as u32 * repeat,
            ..Run::default()
        };
        let run_id = self.open(wanted, &ready).await?;
        let mut pending = VecDeque::new();
        for repeat in 1..=repeat {
            pending.extend(ready.iter().map(|goal| PendingJob { goal, repeat }));
        }

        let mut run = self.lab.read_run(run_id).await?;
        let mut waiter = Waiter::new(self.lab, &run);
        while !pending.is_empty() {
            let calls_before = calls_made(&run);
            let wave = self.next_wave_size(&pending)?;
            tracing::debug!(run_id, jobs = wave, self.calls_left, "submitting a wave");
            for job in pending.drain(..wave) {
                submit(&self.lab.link, run_id, job).await?;
            }
            run = waiter.wait_for_submitted_jobs().await?;
            if let Some(left) = &mut self.calls_left {
                *left = left.saturating_sub(calls_made(&run) - calls_before);
            }
        }
        Ok(run)
    }

    async fn upload(&self, goal: &Goal, purpose: Purpose) -> Result<ReadyGoal> {
        let submission = goal.submission.clone().skipping(self.lab.root.path())?;
        let spec_json = submission.json().to_owned();
        let most_calls = submission.spec.limits().max_llm_calls;
        let uploaded = submission.upload(&self.lab.link, "").await?;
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

    async fn open(&self, run: Run, goals: &[ReadyGoal]) -> Result<u32> {
        // The key is stored, so a run that a release left unfinished is found only by this form.
        let goals: Vec<_> = goals
            .iter()
            .map(|goal| (&goal.request, goal.most_calls))
            .collect();
        let request = OpenRunRequest {
            key: digest(format!("{goals:?} {run:?}")),
            run: Some(run),
        };
        let reply = self.lab.link.lab().open_run(request).await?;
        Ok(reply.into_inner().run_id)
    }

    /// A wave is as many jobs as fit the budget even if each makes every call that it may.
    fn next_wave_size(&self, pending: &VecDeque<PendingJob>) -> Result<usize> {
        let Some(mut room) = self.calls_left else {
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
                "the budget has {room} calls left, too few for the next job. Nothing was promoted"
            )));
        }
        Ok(size)
    }
}

async fn submit(link: &Link, run_id: u32, job: PendingJob<'_>) -> Result<()> {
    let mut request = job.goal.request.clone();
    request.request_key = format!("run {run_id} {} {}", request.default_id, job.repeat);
    let trial = request.trial.get_or_insert_default();
    trial.run_id = run_id;
    trial.repeat = job.repeat;
    let call = || async { link.jobs().submit_job(request.clone()).await };
    link.persist(Link::BRIEFLY, call).await?;
    Ok(())
}

fn calls_made(run: &Run) -> u32 {
    run.trials.iter().map(|trial| trial.llm_calls).sum()
}
