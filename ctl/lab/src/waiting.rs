//! Getting a run's submitted jobs done, by the lab's own worker or by the fleet, and showing each
//! as it ends.

use std::collections::BTreeSet;
use std::time::Duration;

use agentloop_proto::v1::{Job, Run, Status, TrialResult};
use agentloop_proto::{Error, Result};
use agentloop_report::benchmark::Scored;
use agentloop_worker::Worker;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::lab::Lab;

const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

pub(crate) struct Waiter<'a> {
    lab: &'a Lab,
    run_id: u32,
    /// The jobs that are known to have ended, and so are not shown again.
    ended: BTreeSet<String>,
}

impl<'a> Waiter<'a> {
    pub fn new(lab: &'a Lab, run: &Run) -> Self {
        let ended = run.trials.iter().filter(|trial| trial.status().has_ended());
        Self {
            lab,
            run_id: run.run_id,
            ended: ended.map(|trial| trial.job_id.clone()).collect(),
        }
    }

    /// Returns the run as it stands when they have ended, or can go no further.
    pub async fn wait_for_submitted_jobs(&mut self) -> Result<Run> {
        let run = self.look().await?;
        if first_open(&run).is_none() {
            return Ok(run);
        }
        match &self.lab.own_worker {
            Some(worker) => self.work_with(worker).await?,
            None => self.watch_fleet().await?,
        }
        self.look().await
    }

    /// The error says why a job has not ended.
    pub async fn require_ended(&self, run: &Run) -> Result<()> {
        let Some(waiting) = first_open(run) else {
            return Ok(());
        };
        let why = if self.lab.interrupted.is_cancelled() {
            "interrupted".into()
        } else {
            standing(&self.read_job(waiting).await?)
        };
        Err(Error::refused(format!(
            "{why}. {} of {} jobs have ended; the same command goes on from there",
            self.ended.len(),
            run.size
        )))
    }

    /// Returns when the worker stops, which it does when none of the run's jobs can start.
    async fn work_with(&mut self, worker: &Worker) -> Result<()> {
        let worker = Worker {
            only_run: self.run_id,
            // An earlier wave's worker may have cancelled its own on the way out.
            drain: CancellationToken::new(),
            ..worker.clone()
        };
        let mut working = tokio::spawn(worker.serve());
        loop {
            self.look().await?;
            if let Ok(stopped) = timeout(BETWEEN_LOOKS, &mut working).await {
                // If it stopped for a pause, the jobs that are left give that as their reason.
                stopped??;
                return Ok(());
            }
        }
    }

    /// Returns when no job is left, or on an interruption. Says why, whenever nothing runs.
    async fn watch_fleet(&mut self) -> Result<()> {
        let mut last_reason = String::new();
        loop {
            let run = self.look().await?;
            let Some(waiting) = first_open(&run) else {
                return Ok(());
            };
            if run
                .trials
                .iter()
                .all(|trial| trial.status() != Status::Running)
            {
                let job = self.read_job(waiting).await?;
                if !job.reason.is_empty() && job.reason != last_reason {
                    self.lab.say(standing(&job));
                    last_reason = job.reason;
                }
            }
            if timeout(BETWEEN_LOOKS, self.lab.interrupted.cancelled())
                .await
                .is_ok()
            {
                return Ok(());
            }
        }
    }

    /// Reads the run, and shows the jobs that have ended since the last look.
    async fn look(&mut self) -> Result<Run> {
        let run = self.lab.read_run(self.run_id).await?;
        for trial in &run.trials {
            if trial.status().has_ended() && self.ended.insert(trial.job_id.clone()) {
                self.lab.say(format!(
                    "[{}/{}] {} {} ({})",
                    self.ended.len(),
                    run.size,
                    trial.goal(),
                    trial.outcome().name(),
                    trial.job_id
                ));
            }
        }
        Ok(run)
    }

    async fn read_job(&self, trial: &TrialResult) -> Result<Job> {
        self.lab.link.job(&trial.job_id).await
    }
}

fn first_open(run: &Run) -> Option<&TrialResult> {
    run.trials.iter().find(|trial| !trial.status().has_ended())
}

fn standing(job: &Job) -> String {
    format!("{} is {}: {}", job.job_id, job.status().name(), job.reason)
}
