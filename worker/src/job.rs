//! One leased job, from its files to its last checkpoint.

use std::panic::AssertUnwindSafe;

use agentloop_agent::{Agent, Brief, Halt, Memory, Pause, Work};
use agentloop_disk::is_short_of_space;
use agentloop_exec::Host;
use agentloop_journal::Records;
use agentloop_judge::Verdict;
use agentloop_models::Models;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{self, Limits, Outcome};
use agentloop_proto::{Error, ErrorKind, JobId, LeaseToken, Result};
use agentloop_rules::PathRules;
use agentloop_spec::{Isolation, Spec};
use agentloop_workspace::{Materials, Setting, strip};
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use crate::faults::Fault;
use crate::files::Fetcher;
use crate::held::Held;
use crate::lease::Lease;
use crate::preparing::Preparing;
use crate::restore;
use crate::tidying::Tidying;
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
    host: &'a Host,
    /// Why no command can run, which ends the job as a failed setup does.
    unusable_image: Option<String>,
    spec: Spec,
    spec_json: String,
    limits: Limits,
    strategy: v1::Strategy,
    inheritance: Option<v1::Inheritance>,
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
    held: &Held,
    tidying: &Tidying,
) -> Result<Option<Pause>> {
    let job_id: JobId = granted.job_id.parse()?;
    let folder = worker.root.job(&job_id);
    let mut checkpoint = granted.checkpoint.take().unwrap_or_default();
    if let Some(inheritance) = &mut granted.inheritance {
        checkpoint.edits = std::mem::take(&mut inheritance.edits);
    }
    let active_seconds = checkpoint
        .progress
        .as_ref()
        .map_or(0.0, |progress| progress.active_seconds);
    let lease = Lease::new(worker, token, active_seconds, held.wanted_back.clone());
    let working = async {
        let opening = lease
            .clock
            .stopped_for(LeasedJob::open(worker, &lease, granted));
        match held.lost.run_until_cancelled(opening).await {
            Some(job) => job?.work_to_the_end(checkpoint, &held.lost).await,
            None => Err(Halt::Release),
        }
    };
    let halt = match AssertUnwindSafe(working).catch_unwind().await {
        Ok(Ok(outcome)) => {
            (worker.tell)(format!("{job_id} ended as {}", outcome.name()));
            return Ok(None);
        }
        Ok(Err(Halt::Failed(error))) if error.kind == ErrorKind::LeaseLost => return Ok(None),
        Ok(Err(halt)) => halt,
        Err(_panic) => Halt::Failed(Error::failed(
            "agentloop has a fault that this job brings out. Please report state/crash.log",
        )),
    };
    if let Halt::Needless(why) = &halt {
        (worker.tell)(format!("{job_id} is not needed: {why}"));
    }
    let fault = Fault::of(halt, &worker.root, &folder, tidying);
    Ok(fault.hand_back(&lease, &held.lost).await)
}

/// Prepares a job as [`run`] does, and stops before the first call.
pub async fn preview(worker: &Worker, granted: v1::Lease, token: LeaseToken) -> Result<Preview> {
    let lease = Lease::new(worker, token, 0.0, CancellationToken::new());
    let mut job = LeasedJob::open(worker, &lease, granted).await?;
    // A person wants to see setup and the checks run.
    job.materials.shelf = None;
    let prepared = job.open_workshop().await;
    lease.events.flush().await;
    let mut workshop = prepared?;
    let base = workshop.judge.base_verdict.clone();
    let mut work = restore::work(&job.materials.base, v1::Checkpoint::default())?;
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
        let job_id = JobId::try_from(granted.job_id)?;
        let folder = worker.root.job(&job_id);
        let (host, unusable_image) = match worker.host.for_job(&spec, &folder).await {
            Ok(host) => (host, None),
            Err(error) if error.kind == ErrorKind::Refused => {
                (worker.host.clone(), Some(error.message))
            }
            Err(error) => return Err(error),
        };
        let host = lease.host.get_or_init(|| host);
        let mut strategy = granted.strategy.unwrap_or_default();
        strategy.lessons.extend(granted.lessons);
        let fetcher = Fetcher {
            link: worker.link.clone(),
            token: lease.token.clone(),
            sources: granted.sources.unwrap_or_default(),
            folder,
        };
        let mut materials = fetcher.materials(&worker.root, &spec, host).await?;
        materials
            .private_folders
            .extend(worker.secret_files.clone());
        materials.shelf = fetcher.shelf(&worker.root, &spec, &job_id)?;
        let secrets = materials.base.secrets();
        lease.events.hide(secrets.clone());
        let base = materials.base.tree.clone();
        Ok(Self {
            rules: PathRules::new(&spec, base, &materials.read_only, cfg!(windows))?,
            records: Records::open(fetcher.folder.runs(), secrets.clone())?,
            limits: granted.limits.unwrap_or_else(|| spec.limits()),
            inheritance: granted.inheritance,
            spec_json: granted.spec_json,
            worker,
            lease,
            host,
            unusable_image,
            spec,
            strategy,
            models,
            fetcher,
            materials,
        })
    }

    async fn open_workshop(&self) -> Result<LocalWorkshop<'_>> {
        if let Some(why) = &self.unusable_image {
            return Err(Error::refused(why.clone()));
        }
        let preparing = Preparing {
            setting: self.setting(),
            spec_json: &self.spec_json,
            hidden_files: &self.fetcher,
        };
        LocalWorkshop::prepare(preparing).await
    }

    fn setting(&self) -> Setting<'_> {
        Setting {
            spec: &self.spec,
            rules: &self.rules,
            materials: &self.materials,
            folder: &self.fetcher.folder,
            host: self.host,
            log: self.lease,
            records: &self.records,
        }
    }

    fn brief(&self) -> Brief<'_> {
        let is_confined = self.host.isolation() == Isolation::Sandbox;
        Brief {
            spec: &self.spec,
            rules: &self.rules,
            strategy: &self.strategy,
            limits: self.limits,
            models: &self.models,
            has_shell: self.spec.shell.unwrap_or(is_confined),
            has_queue: !self.worker.root.is_for_one_job(),
            ledger: self.lease,
            records: &self.records,
        }
    }

    /// `Ok` when the job has ended and the coordinator knows.
    async fn work_to_the_end(
        &self,
        checkpoint: v1::Checkpoint,
        lost: &CancellationToken,
    ) -> Result<Outcome, Halt> {
        let is_new = checkpoint.format == 0;
        let mut work = restore::work(&self.materials.base, checkpoint)?;
        self.lease.note_saved(&work);
        let mut workshop = None;
        let max_seconds = self.limits.max_seconds;
        let halt = tokio::select! {
            // A result that comes in the same moment as a stop is kept.
            biased;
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
        // This comes before the result, which may need the room.
        let root = &self.worker.root;
        let trash = (!is_short_of_space(root.path())).then(|| root.trash());
        if let Err(error) = strip(&self.fetcher.folder, &work.project, trash.as_deref()) {
            tracing::warn!(%error, "some of what commands made stays in the job's folder");
        }
        match halt {
            Halt::End(outcome, message) => {
                let workshop = workshop.as_ref();
                self.end(&mut work, outcome, message, workshop).await?;
                Ok(outcome)
            }
            halt => {
                if self.lease.lacks_a_reply_of(&work)
                    && let Err(error) = self.save(&work, Outcome::Unspecified, String::new()).await
                {
                    tracing::warn!(%error, "the latest reply is lost");
                }
                Err(halt)
            }
        }
    }

    /// Work is worth a moment's wait even when the worker has been told to stop at once.
    async fn save(&self, work: &Work, outcome: Outcome, message: String) -> Result<()> {
        self.lease.events.flush().await;
        let out_of_patience = async {
            self.worker.abort.cancelled().await;
            tokio::time::sleep(Link::BRIEFLY).await;
        };
        tokio::select! {
            saved = self.lease.save(work, outcome, message) => saved,
            () = out_of_patience => Err(Error::new(ErrorKind::LeaseLost, "the worker has stopped")),
        }
    }

    async fn run_agent<'b>(
        &'b self,
        workshop: &mut Option<LocalWorkshop<'b>>,
        work: &mut Work,
        is_new: bool,
    ) -> Halt {
        let workshop = match self.prepare(is_new).await {
            Some(Ok(prepared)) => workshop.insert(prepared),
            Some(Err(error)) if error.kind == ErrorKind::Refused => {
                return Halt::End(Outcome::SetupFailed, error.message);
            }
            Some(Err(error)) => return Halt::Failed(error),
            None => return Halt::Release,
        };
        if is_new && let Err(halt) = self.begin(work, &workshop.judge.base_verdict) {
            return halt;
        }
        if let Err(error) = workshop.show(&work.project.edits).await {
            return Halt::Failed(error);
        }
        Agent::new(self.brief(), workshop, work).run().await
    }

    /// For a job that has not started, once the checks have run on its base.
    fn begin(&self, work: &mut Work, verdict: &Verdict) -> Result<(), Halt> {
        let base = self.materials.project();
        work.memory = Memory::starting_from(&base, verdict);
        if let Some(inheritance) = &self.inheritance {
            work.inherit(restore::earlier(inheritance, &work.project)?);
        } else if self.spec.only_if_failing && verdict.failures.is_empty() {
            let why = "the checks pass on the base, and the spec has only_if_failing";
            if self.worker.root.is_for_one_job() {
                return Err(Halt::End(
                    Outcome::NoChanges,
                    format!("No call was made: {why}."),
                ));
            }
            return Err(Halt::Needless(why.into()));
        }
        Ok(())
    }

    /// `None` if the job is wanted back meanwhile, since its next lease starts afresh anyway.
    async fn prepare(&self, is_new: bool) -> Option<Result<LocalWorkshop<'_>>> {
        let preparing = self.open_workshop();
        let preparing = self.lease.wanted_back.run_until_cancelled(preparing);
        if is_new {
            return preparing.await;
        }
        // The job has paid for this once, and it is not to blame that it was interrupted.
        self.lease.clock.stopped_for(preparing).await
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
        if let Some(open) = workshop {
            open.reflect_on_the_base(outcome.is_delivered());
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

        self.save(work, outcome, lines.join("\n")).await?;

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
