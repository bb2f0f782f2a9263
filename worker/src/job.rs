//! One leased job, from its files to its last checkpoint.

use agentloop_agent::{Agent, Brief, Halt, Memory, Pause, Work, read_memory};
use agentloop_disk as disk;
use agentloop_journal::Records;
use agentloop_models::{Models, Transcript};
use agentloop_project::{Project, edit_from_wire};
use agentloop_proto::link::Link;
use agentloop_proto::v1::{self, Limits, Outcome};
use agentloop_proto::{Context, Error, ErrorKind, JobId, LeaseToken, Result};
use agentloop_rules::PathRules;
use agentloop_spec::{Isolation, Spec};
use agentloop_workspace::{Materials, Setting};
use tokio_util::sync::CancellationToken;

use crate::files::Fetcher;
use crate::lease::Lease;
use crate::worker::Worker;
use crate::workshop::LocalWorkshop;

/// What `validate` shows.
pub struct Preview {
    pub checks: Vec<v1::CheckResult>,
    pub tests: Option<v1::TestCounts>,
    pub prompt: String,
    /// What may stand in the way of any pass.
    pub hints: Vec<String>,
    pub may_fail_lines: Vec<String>,
}

/// All of a job that does not change under a lease.
struct LeasedJob<'a> {
    worker: &'a Worker,
    lease: &'a Lease<'a>,
    spec: Spec,
    limits: Limits,
    strategy: v1::Strategy,
    models: Models,
    fetcher: Fetcher,
    materials: Materials,
    rules: PathRules,
    records: Records,
}

/// Runs a job until it ends or is handed back, and says whether the worker should pause.
pub async fn run(
    worker: &Worker,
    mut granted: v1::Lease,
    token: LeaseToken,
    lost: &CancellationToken,
) -> Option<Pause> {
    let checkpoint = granted.checkpoint.take().unwrap_or_default();
    let active_seconds = checkpoint
        .progress
        .as_ref()
        .map_or(0.0, |progress| progress.active_seconds);
    let lease = Lease::new(worker, token, active_seconds);
    let worked = match lost
        .run_until_cancelled(LeasedJob::open(worker, &lease, granted))
        .await
    {
        Some(Ok(job)) => job.work_to_the_end(checkpoint, lost).await,
        Some(Err(error)) => Err(Halt::Failed(error)),
        None => Err(Halt::Release),
    };
    match worked {
        Ok(()) => None,
        Err(Halt::Failed(error)) if error.kind == ErrorKind::LeaseLost => None,
        Err(halt) => hand_back(worker, &lease, halt, lost).await,
    }
}

async fn hand_back(
    worker: &Worker,
    lease: &Lease<'_>,
    halt: Halt,
    lost: &CancellationToken,
) -> Option<Pause> {
    let mut reason = String::new();
    let mut pause = None;
    let mut is_jobs_fault = false;
    match halt {
        Halt::Release | Halt::End(..) => {}
        Halt::StepAside(asked) => {
            reason = asked.describe();
            pause = Some(asked);
        }
        Halt::Failed(error) => {
            tracing::warn!(error = Error::chain(&error), "a job failed on this worker");
            let is_disk_full = disk::is_nearly_full(worker.root.path());
            is_jobs_fault = !is_disk_full && error.kind != ErrorKind::Unavailable;
            reason = if is_disk_full {
                format!("the worker's disk is full; free some space ({error})")
            } else {
                error.message
            };
            if is_disk_full || worker.root.is_for_one_job() {
                pause = Some(Pause {
                    reason: reason.clone(),
                    length: None,
                    needs_person: true,
                    is_about_model: false,
                });
            }
        }
    }
    lease.events.flush().await;
    let out_of_patience =
        async { tokio::join!(lost.cancelled(), tokio::time::sleep(Link::BRIEFLY)) };
    let released = tokio::select! {
        released = lease.release(reason, is_jobs_fault) => released.is_ok(),
        _ = out_of_patience => false,
    };
    if !released {
        tracing::debug!("the job was not handed back, so its lease will run out");
    }
    pause
}

/// Prepares a job as [`run`] does, and stops before the first call.
pub async fn preview(worker: &Worker, granted: v1::Lease, token: LeaseToken) -> Result<Preview> {
    let lease = Lease::new(worker, token, 0.0);
    let job = LeasedJob::open(worker, &lease, granted).await?;
    let prepared = LocalWorkshop::prepare(job.setting(), &job.fetcher).await;
    lease.events.flush().await;
    let mut workshop = prepared?;
    let base = workshop.judge.base_verdict.clone();
    let mut work = job.restore(v1::Checkpoint::default())?;
    work.memory = Memory::starting_from(&work.project, &base);
    let prompt = Agent::new(job.brief(), &mut workshop, &mut work).preview()?;
    Ok(Preview {
        checks: base.checks,
        tests: base.tests,
        prompt,
        hints: workshop.judge.hints,
        may_fail_lines: workshop.judge.may_fail_lines,
    })
}

/// The worker's models, as this job is to use them.
fn models_for(worker: &Worker, granted: &v1::Lease) -> Models {
    let mut models = worker.models.clone();
    if granted.for_advisor {
        models.first = None;
        models.main = models.advisor.clone().unwrap_or(models.main);
    } else if models.first.is_none()
        && let Some(strategy) = &granted.strategy
        && !strategy.first_model.is_empty()
    {
        models.first = Some(strategy.first_model.clone());
    }
    models
}

impl<'a> LeasedJob<'a> {
    async fn open(worker: &'a Worker, lease: &'a Lease<'a>, granted: v1::Lease) -> Result<Self> {
        let models = models_for(worker, &granted);
        let spec = Spec::parse(&granted.spec_json, "the job's spec")?;
        let mut strategy = granted.strategy.unwrap_or_default();
        strategy.lessons.extend(granted.lessons);
        let fetcher = Fetcher {
            link: worker.link.clone(),
            token: lease.token.clone(),
            sources: granted.sources.unwrap_or_default(),
            folder: worker.root.job(&JobId::try_from(granted.job_id)?),
        };
        let materials = fetcher.materials(&worker.root, &spec, &worker.host).await?;
        let secrets = materials.base.secrets();
        lease.events.hide(secrets.clone());
        let base = materials.base.tree.clone();
        Ok(Self {
            rules: PathRules::new(&spec, base, &materials.read_only, cfg!(windows))?,
            records: Records::open(fetcher.folder.runs(), secrets.clone())?,
            limits: granted.limits.unwrap_or_else(|| spec.limits()),
            worker,
            lease,
            spec,
            strategy,
            models,
            fetcher,
            materials,
        })
    }

    fn setting(&self) -> Setting<'_> {
        Setting {
            spec: &self.spec,
            rules: &self.rules,
            materials: &self.materials,
            folder: &self.fetcher.folder,
            host: &self.worker.host,
            log: self.lease,
            records: &self.records,
        }
    }

    fn brief(&self) -> Brief<'_> {
        let is_confined = self.worker.host.sandbox.isolation() == Isolation::Sandbox;
        Brief {
            spec: &self.spec,
            rules: &self.rules,
            strategy: &self.strategy,
            limits: self.limits,
            models: &self.models,
            has_shell: self.spec.shell.unwrap_or(is_confined),
            ledger: self.lease,
            records: &self.records,
        }
    }

    /// A job that has not started has a checkpoint of format 0, with nothing in it.
    fn restore(&self, checkpoint: v1::Checkpoint) -> Result<Work> {
        let mut project = Project::new(self.materials.base.clone());
        for edit in checkpoint.edits {
            let (path, content) = edit_from_wire(edit)?;
            project.edits.insert(path, content);
        }
        let memory = match checkpoint.format {
            0 => Memory::default(),
            format => read_memory(format, &checkpoint.state, &project)?,
        };
        let mut entries = Vec::new();
        for entry in &checkpoint.transcript {
            entries.push(serde_json::from_str(entry).context("the job's conversation is damaged")?);
        }
        let work = Work {
            project,
            memory,
            transcript: Transcript::new(entries),
        };
        self.lease.note_saved(&work);
        Ok(work)
    }

    /// `Ok` when the job has ended and the coordinator knows.
    async fn work_to_the_end(
        &self,
        checkpoint: v1::Checkpoint,
        lost: &CancellationToken,
    ) -> Result<(), Halt> {
        let is_new = checkpoint.format == 0;
        let mut work = self.restore(checkpoint)?;
        let mut workshop = None;
        let max_seconds = self.limits.max_seconds;
        let halt = tokio::select! {
            halt = self.run_agent(&mut workshop, &mut work, is_new) => halt,
            () = lost.cancelled() => Halt::Release,
            () = self.lease.clock.runs_out(max_seconds) => {
                Halt::End(Outcome::MaxSeconds, format!("The limit of {max_seconds} s is reached."))
            }
        };

        let was_interrupted = lost.is_cancelled()
            || matches!(halt, Halt::Failed(_) | Halt::End(Outcome::MaxSeconds, _));
        if let Some(open) = &mut workshop
            && let Err(error) = open.workspace.leave(&work.project, was_interrupted)
        {
            tracing::warn!(%error, "the workspace does not show the job's files");
            workshop = None;
        }
        let Halt::End(outcome, message) = halt else {
            return Err(halt);
        };
        self.end(&mut work, outcome, message, workshop.as_ref())
            .await
    }

    async fn run_agent<'b>(
        &'b self,
        workshop: &mut Option<LocalWorkshop<'b>>,
        work: &mut Work,
        is_new: bool,
    ) -> Halt {
        let workshop = match LocalWorkshop::prepare(self.setting(), &self.fetcher).await {
            Ok(prepared) => workshop.insert(prepared),
            // On a full disk, setup's failure is not the job's.
            Err(error)
                if error.kind == ErrorKind::Refused
                    && !disk::is_nearly_full(self.worker.root.path()) =>
            {
                return Halt::End(Outcome::SetupFailed, error.message);
            }
            Err(error) => return Halt::Failed(error),
        };
        if is_new {
            work.memory = Memory::starting_from(&work.project, &workshop.judge.base_verdict);
        }
        if let Err(error) = workshop.workspace.show(&work.project.edits) {
            return Halt::Failed(error);
        }
        Agent::new(self.brief(), workshop, work).run().await
    }

    async fn end(
        &self,
        work: &mut Work,
        outcome: Outcome,
        message: String,
        workshop: Option<&LocalWorkshop<'_>>,
    ) -> Result<(), Halt> {
        tracing::Span::current().record("agentloop.outcome", outcome.name());
        work.memory.reset_patience();
        let mut lines = vec![message];
        if !matches!(
            outcome,
            Outcome::GaveUp | Outcome::HoldoutFailed | Outcome::SetupFailed
        ) {
            lines.extend(work.what_fails());
        }
        if !outcome.is_delivered() {
            let refusal = work.memory.refusal.iter();
            lines.extend(refusal.map(|why| format!("The latest refused change: {why}.")));
            lines.extend(
                workshop
                    .into_iter()
                    .flat_map(|open| open.judge.hints.clone()),
            );
        }
        if self.models.is_replay {
            lines.push("This was a replay of recorded replies; no model was called.".into());
        }

        self.lease.events.flush().await;
        // A result is worth a moment's wait even when the worker has been told to stop at once.
        let out_of_patience = async {
            self.worker.abort.cancelled().await;
            tokio::time::sleep(Link::BRIEFLY).await;
        };
        tokio::select! {
            saved = self.lease.save(work, outcome, lines.join("\n")) => saved?,
            () = out_of_patience => return Ok(()),
        }

        if outcome == Outcome::Passed
            && self.worker.reuses_workspaces
            && let Some(workshop) = workshop
            && let Err(error) = workshop.workspace.offer_as_spare()
        {
            tracing::warn!(%error, "the next job will have to write its own workspace");
        }
        Ok(())
    }
}
