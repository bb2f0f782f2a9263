//! Getting a run's jobs done: by the root's fleet if it has one, else by a worker in this process.

use std::collections::BTreeSet;
use std::time::Duration;

use agentloop_coordinator::Mode;
use agentloop_disk::Lock;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{
    GetJobRequest, ListRunsRequest, ListWorkersRequest, OpenRunRequest, Run, Status,
    SubmitJobRequest, Trial,
};
use agentloop_proto::{Error, Result, digest};
use agentloop_report::benchmark::Scored;
use agentloop_root::Root;
use agentloop_worker::{Host, Models, Worker};
use tokio_util::sync::CancellationToken;

use super::suite::Goal;
use crate::args::LabArgs;
use crate::connection::{Connection, host_or_attach};
use crate::settings::{Settings, data_folder};
use crate::{render, signals};

pub struct Runner {
    connection: Connection,
    pub root: Root,
    /// With the root's worker lock.
    own_worker: Option<(Worker, Lock)>,
    label: String,
    interrupted: CancellationToken,
    /// The model calls that may still be made, if there is a budget.
    pub calls_left: Option<u32>,
}

impl Runner {
    pub async fn start(args: LabArgs, settings: &Settings) -> Result<Self> {
        let root = Root::new(
            &args
                .root
                .clone()
                .unwrap_or_else(|| data_folder().join("bench")),
        )?;
        let interrupted = CancellationToken::new();
        signals::on_each(vec![(
            "stopping; run the same command again to go on",
            interrupted.clone(),
        )])?;
        let mut config = settings.coordinator(&root, Mode::Service, Some(&args.policy));
        config.takes_inbox = false;
        let connection = host_or_attach(&config).await?;
        let workers = connection
            .link
            .admin()
            .list_workers(ListWorkersRequest {})
            .await?
            .into_inner()
            .workers;
        let has_fleet =
            connection.hosted.is_none() && workers.iter().any(|worker| worker.state != "offline");
        let (mut own_worker, mut by) = (None, "the fleet".to_owned());
        if let Some(lock) = Lock::try_take(&root.worker_lock())?.filter(|_| !has_fleet) {
            let (models, host) = (
                Models::new(&args.model.into())?,
                Host::examine(&args.host.clone().into()).await?,
            );
            by = models
                .first
                .iter()
                .chain([&models.main])
                .cloned()
                .collect::<Vec<_>>()
                .join(" then ");
            let mut worker = Worker::new(connection.link.clone(), root.clone(), host, models);
            (worker.slots, worker.labels, worker.stop_when_idle) =
                (args.slots.into(), args.host.label, true);
            worker.abort = interrupted.clone();
            own_worker = Some((worker, lock));
        }
        let suite = agentloop_disk::absolute(&args.dir)?
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Ok(Self {
            connection,
            root,
            own_worker,
            label: format!("{suite} by {by}"),
            interrupted,
            calls_left: None,
        })
    }

    pub fn link(&self) -> &Link {
        &self.connection.link
    }

    pub async fn close(self) {
        self.connection.close().await;
    }

    /// Runs each goal `repeat` times, or what is left of that from an interrupted run. Strategy 0 is the current one.
    pub async fn run(
        &mut self,
        purpose: &str,
        goals: &[Goal],
        repeat: u32,
        strategy: u32,
        for_advisor: bool,
    ) -> Result<Run> {
        let (link, label) = (self.link().clone(), format!("{}{purpose}", self.label));
        let mut requests = Vec::new();
        for goal in goals {
            let submission = goal.submission.clone().skipping(self.root.path())?;
            let (spec_json, most_calls) = (
                submission.json().to_owned(),
                submission.spec.limits().max_llm_calls,
            );
            let trial = Some(Trial {
                goal: goal.name.clone(),
                unsolvable: !goal.is_solvable(),
                for_advisor,
                ..Trial::default()
            });
            let sources = Some(submission.upload(&link, "").await?.sources);
            requests.push((
                SubmitJobRequest {
                    spec_json,
                    default_id: goal.name.clone(),
                    sources,
                    trial,
                    ..SubmitJobRequest::default()
                },
                most_calls,
            ));
        }
        let run = Run {
            label,
            strategy,
            size: goals.len() as u32 * repeat,
            ..Run::default()
        };
        let key = digest(format!("{requests:?} {run:?}"));
        let run_id = link
            .lab()
            .open_run(OpenRunRequest {
                key,
                run: Some(run),
            })
            .await?
            .into_inner()
            .run_id;
        let mut jobs = (1..=repeat)
            .flat_map(|number| {
                requests
                    .iter()
                    .map(move |(request, most_calls)| (number, request.clone(), *most_calls))
            })
            .peekable();
        let mut run = self.read(run_id).await?;
        let mut shown: BTreeSet<_> = run
            .trials
            .iter()
            .filter(|trial| trial.status().has_ended())
            .map(|trial| trial.job_id.clone())
            .collect();
        let calls_of = |run: &Run| run.trials.iter().map(|trial| trial.llm_calls).sum::<u32>();
        while jobs.peek().is_some() {
            // A wave is as many jobs as fit the budget even if each makes every call that it may.
            let (mut room, calls_before) = (self.calls_left.unwrap_or(u32::MAX), calls_of(&run));
            let wave: Vec<_> = std::iter::from_fn(|| {
                jobs.next_if(|job| {
                    self.calls_left.is_none()
                        || room.checked_sub(job.2).map(|left| room = left).is_some()
                })
            })
            .collect();
            if wave.is_empty() {
                return Err(Error::refused(format!(
                    "the budget has {room} calls left, too few for the next job. Nothing was promoted"
                )));
            }
            for (number, mut request, _) in wave {
                request
                    .trial
                    .iter_mut()
                    .for_each(|trial| (trial.run_id, trial.repeat) = (run_id, number));
                request.request_key = format!("run {run_id} {} {number}", request.default_id);
                link.persist(Link::BRIEFLY, || async {
                    link.jobs().submit_job(request.clone()).await
                })
                .await?;
            }
            run = self.finish(run_id, &mut shown).await?;
            self.calls_left = self
                .calls_left
                .map(|left| left.saturating_sub(calls_of(&run) - calls_before));
        }
        Ok(run)
    }

    async fn read(&self, run_id: u32) -> Result<Run> {
        let link = self.link();
        let reply = link
            .persist(Duration::from_secs(600), || async {
                link.lab().list_runs(ListRunsRequest { run_id }).await
            })
            .await?;
        Ok(reply.runs.into_iter().next().unwrap_or_default())
    }

    /// Waits for the jobs that have been submitted, and shows each as it ends.
    async fn finish(&self, run_id: u32, shown: &mut BTreeSet<String>) -> Result<Run> {
        let own = self.own_worker.as_ref().map(|(worker, _)| Worker {
            only_run: run_id,
            drain: CancellationToken::new(),
            ..worker.clone()
        });
        let mut working = own.map(|worker| tokio::spawn(worker.serve()));
        let (mut has_stopped, mut last_reason) = (false, String::new());
        loop {
            let run = self.read(run_id).await?;
            for trial in run.trials.iter().filter(|trial| trial.status().has_ended()) {
                if shown.insert(trial.job_id.clone()) {
                    render::note(format!(
                        "[{}/{}] {} {} ({})",
                        shown.len(),
                        run.size,
                        trial.goal(),
                        trial.outcome().name(),
                        trial.job_id
                    ));
                }
            }
            let open: Vec<_> = run
                .trials
                .iter()
                .filter(|trial| !trial.status().has_ended())
                .collect();
            if open.is_empty() && working.is_none() {
                return Ok(run);
            }
            if let Some(waiting) = open.first().filter(|_| {
                has_stopped
                    || working.is_none()
                        && open.iter().all(|trial| trial.status() != Status::Running)
            }) {
                let job = self
                    .link()
                    .jobs()
                    .get_job(GetJobRequest {
                        job_id: waiting.job_id.clone(),
                    })
                    .await?
                    .into_inner()
                    .job
                    .unwrap_or_default();
                let why = if self.interrupted.is_cancelled() {
                    "interrupted".into()
                } else {
                    format!("{} is {}: {}", job.job_id, job.status().name(), job.reason)
                };
                if has_stopped {
                    return Err(Error::refused(format!(
                        "{why}. {} of {} jobs have ended; the same command goes on from there",
                        shown.len(),
                        run.size
                    )));
                }
                if !job.reason.is_empty()
                    && std::mem::replace(&mut last_reason, job.reason.clone()) != job.reason
                {
                    render::note(why);
                }
            }
            let pause = Duration::from_millis(250);
            match &mut working {
                Some(worker) => {
                    if let Ok(stopped) = tokio::time::timeout(pause, worker).await {
                        stopped??;
                        (working, has_stopped) = (None, true);
                    }
                }
                None => {
                    has_stopped = tokio::time::timeout(pause, self.interrupted.cancelled())
                        .await
                        .is_ok()
                }
            }
        }
    }
}
