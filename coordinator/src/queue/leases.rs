//! Handing jobs to workers, and taking them back.
//!
//! A lease is made in two steps. [`Leases::find`] only reads, so a worker with nothing to do never
//! takes the writer. The caller then reads the job's lessons from their file, and
//! [`Leases::grant`] looks at the job again in the transaction that leases it. From the first step
//! to the end of the second, the job is [`Picked`]. So no two workers prepare the same job, and the
//! checkpoint that was read is still the latest.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_proto::v1::{
    Checkpoint, Inheritance, Lease, ReleaseLeaseRequest, Status, Strategy, WorkerInfo,
};
use agentloop_proto::{Error, ErrorKind, EventKind, LeaseToken, MAX_MESSAGE_BYTES, Result};
use agentloop_text as text;
use prost::Message;
use tokio::sync::Notify;

use crate::needs::Offer;
use crate::queue::budget::Budget;
use crate::queue::fleet::Fleet;
use crate::queue::picks::{Picked, Picks};
use crate::state::Transition;
use crate::stop::Stop;
use crate::store::database::{Database, Reader, Transaction};
use crate::store::inputs::Inputs;
use crate::store::job_row::{JobRow, JobSeq};
use crate::store::jobs::LeaseClaim;
use crate::store::lessons::ExposureRow;
use crate::worker_id::WorkerId;

/// For a request that comes again while the first is still being granted.
const REPEAT_WAITS: Duration = Duration::from_millis(10);
const MAX_REASON_BYTES: usize = 2000;
/// With the spec, it must fit in one message.
const MAX_CHECKPOINT_BYTES: usize = MAX_MESSAGE_BYTES - (8 << 20);

#[derive(Clone)]
pub struct Leases {
    pub database: Database,
    pub fleet: Fleet,
    pub budget: Budget,
    pub stop: Stop,
    pub picks: Arc<Picks>,
}

/// A worker that asks for a job.
pub struct Applicant {
    pub id: WorkerId,
    pub info: WorkerInfo,
    /// Becomes the lease's token, so a repeated request gets the same job.
    pub token: LeaseToken,
    pub only_run: Option<u32>,
}

impl Applicant {
    fn claim(&self) -> LeaseClaim<'_> {
        LeaseClaim {
            token: self.token.as_str(),
            worker: &self.id,
        }
    }
}

pub enum Search<T> {
    Found(T),
    /// The only jobs for this worker wait after a fault, the first of them for this long.
    Later(Duration),
    Nothing,
}

/// A job that is about to be leased. Other workers pass it over until this is granted or dropped.
pub struct FoundJob<'a> {
    pub job: JobRow,
    pub parts: JobParts,
    picked: Picked<'a>,
}

/// All that a lease carries beside the job's row.
pub struct JobParts {
    pub inputs: Inputs,
    pub strategy: Strategy,
    checkpoint: Option<Checkpoint>,
    inheritance: Option<Inheritance>,
}

#[derive(Default)]
pub struct ChosenLessons {
    /// For the job's prompts, oldest first.
    pub texts: Vec<String>,
    /// To be counted when the job ends.
    pub exposures: Vec<ExposureRow>,
}

impl Leases {
    /// Notified when there may be a job for a worker with this offer.
    pub fn waiting_room(&self, offer: &Offer) -> Arc<Notify> {
        self.fleet.waiting_room(offer)
    }

    pub fn is_draining(&self) -> bool {
        self.stop.draining.is_cancelled()
    }

    pub async fn find(&self, applicant: &Applicant) -> Result<Search<FoundJob<'_>>> {
        loop {
            let turn = self.picks.turn(&self.fleet).await;
            let Some(taken) = turn.taken_by_others(&applicant.token) else {
                return Ok(Search::Later(REPEAT_WAITS));
            };
            let mut db = self.database.read().await?;
            let job = match self.first_in_line(&mut db, applicant, &taken).await? {
                Search::Found(job) => job,
                Search::Later(wait) => return Ok(Search::Later(wait)),
                Search::Nothing => return Ok(Search::Nothing),
            };
            let mut picked = turn.pick(&job, &applicant.token);
            if job.status() == Status::Queued
                && let Some(reason) = self.budget.cap_reached(&mut db).await?
            {
                picked.needs_no_other_worker();
                drop(db);
                self.database
                    .log_once(None, EventKind::CapReached, &reason)
                    .await?;
                return Ok(Search::Nothing);
            }
            let read = read_parts(&mut db, &job).await;
            drop(db);
            match read {
                Ok(parts) => return Ok(Search::Found(FoundJob { job, parts, picked })),
                Err(error) if error.kind == ErrorKind::Unavailable => return Err(error),
                // It would be first in line for every worker, for ever.
                Err(error) => self.set_aside(&job, error).await?,
            }
        }
    }

    async fn first_in_line(
        &self,
        db: &mut Reader,
        applicant: &Applicant,
        taken: &[JobSeq],
    ) -> Result<Search<JobRow>> {
        let claim = applicant.claim();
        let offer = Offer::of(&applicant.info);
        let first = db.job_for_worker(claim, &offer, applicant.only_run, taken);
        let Some(job) = first.await? else {
            return Ok(Search::Nothing);
        };
        if claim.is_latest_of(&job) {
            if job.status() != Status::Running {
                return Ok(Search::Nothing);
            }
        } else if !self.may_start_a_job(applicant) || self.stop.is_requested() {
            return Ok(Search::Nothing);
        } else if let Some(wait) = job.wait_left(db.now()) {
            return Ok(Search::Later(wait));
        }
        Ok(Search::Found(job))
    }

    /// For a job that cannot even be handed to a worker.
    async fn set_aside(&self, job: &JobRow, why: Error) -> Result<()> {
        let mut db = self.database.write().await?;
        let mut job = db.job(job.seq).await?;
        if job.status() != Status::Queued {
            return Err(why.with_kind(ErrorKind::Unavailable));
        }
        let hold = Transition::Hold(format!("it cannot be started: {why}"));
        db.apply(&mut job, &hold).await?;
        db.commit().await
    }

    fn may_start_a_job(&self, applicant: &Applicant) -> bool {
        let has_restarted = self
            .fleet
            .worker(&applicant.id)
            .is_some_and(|online| online.info.session != applicant.info.session);
        let is_paused = !applicant.info.paused.is_empty();
        !has_restarted && !is_paused && !self.is_draining()
    }

    /// `None` if the job or the worker has moved on since it was found. Then find another.
    pub async fn grant(
        &self,
        applicant: &Applicant,
        mut found: FoundJob<'_>,
        lessons: ChosenLessons,
    ) -> Result<Option<Lease>> {
        let mut db = self.database.write_in_group().await?;
        let leased = self
            .lease(&mut db, applicant, found.job.seq, &lessons)
            .await;
        let (fleet, to_open) = (self.fleet.clone(), leased.clone());
        let inputs = found.parts.inputs.clone();
        let open_lease = move || {
            if let Ok(Some(job)) = to_open {
                fleet.open_lease(&job, Some(inputs));
            }
        };
        let Some(job) = db.conclude_and(leased, open_lease).await? else {
            return Ok(None);
        };
        found.picked.needs_no_other_worker();
        tracing::debug!(job = %job.id, worker = %applicant.id, "leased a job");
        Ok(Some(Lease {
            job_id: job.id.to_string(),
            spec_json: found.parts.inputs.spec_json,
            sources: Some(found.parts.inputs.sources),
            limits: Some(job.limits),
            checkpoint: found.parts.checkpoint,
            inheritance: found.parts.inheritance,
            lessons: lessons.texts,
            traceparent: found.parts.inputs.traceparent,
            strategy: Some(found.parts.strategy),
            for_advisor: job.trial.is_some_and(|trial| trial.for_advisor),
        }))
    }

    async fn lease(
        &self,
        db: &mut Transaction,
        applicant: &Applicant,
        job: JobSeq,
        lessons: &ChosenLessons,
    ) -> Result<Option<JobRow>> {
        let claim = applicant.claim();
        let mut job = db.job(job).await?;
        let is_repeat = claim.is_latest_of(&job);
        match job.status() {
            Status::Running if is_repeat => {}
            Status::Queued if !is_repeat && self.may_start_a_job(applicant) => {
                db.lease(&mut job, claim, &applicant.info).await?;
            }
            _ => return Ok(None),
        }
        for exposure in &lessons.exposures {
            db.add_exposure(job.whole(), exposure).await?;
        }
        Ok(Some(job))
    }

    /// The worker gives its job back. Doing so again changes nothing.
    pub async fn release(&self, worker: &WorkerId, request: ReleaseLeaseRequest) -> Result<()> {
        let claim = LeaseClaim {
            token: &request.lease_token,
            worker,
        };
        let reason = text::shorten(&request.reason, MAX_REASON_BYTES).into_owned();
        let transition = if request.failed {
            Transition::Fail(reason)
        } else if request.needless {
            Transition::Dismiss(reason)
        } else {
            Transition::Release(reason)
        };
        let mut db = self.database.write().await?;
        let mut job = match db.job_leased_by(claim).await? {
            Some(job) if job.status() == Status::Running => job,
            _ => return Ok(()),
        };
        job.progress.active_seconds = job.progress.active_seconds.max(request.active_seconds);
        db.apply(&mut job, &transition).await?;
        db.commit().await?;
        self.fleet.note_transition(&job);
        Ok(())
    }

    /// Ends the leases of the running jobs that `is_lost` picks.
    pub async fn take_back(&self, is_lost: impl Fn(&JobRow) -> bool, why: &str) -> Result<()> {
        let mut db = self.database.write().await?;
        let mut jobs = db.running_jobs().await?;
        jobs.retain(is_lost);
        for job in &mut jobs {
            tracing::warn!(job = %job.id, why, "taking a lease back");
            let worker = job.worker_name.as_deref().unwrap_or_default();
            let transition = Transition::Lose(format!("{why} ({worker})"));
            db.apply(job, &transition).await?;
        }
        db.commit().await?;
        for job in &jobs {
            self.fleet.note_transition(job);
        }
        Ok(())
    }

    /// At a start, every lease gets its full time. Those of the root's own worker end if that
    /// worker is gone, which its free lock shows.
    pub async fn recover(&self, worker_lock: &Path) -> Result<()> {
        let running = self.database.read().await?.running_jobs().await?;
        for job in &running {
            self.fleet.open_lease(job, None);
        }
        let local = WorkerId::local();
        if !running.iter().any(|job| job.went_to(&local)) {
            return Ok(());
        }
        let is_worker_gone = disk::Lock::try_take(worker_lock)?.is_some();
        if is_worker_gone {
            let why = "its worker ended without handing it back";
            self.take_back(|job| job.went_to(&local), why).await?;
        }
        Ok(())
    }
}

async fn read_parts(db: &mut Reader, job: &JobRow) -> Result<JobParts> {
    let checkpoint = db.checkpoint(job).await?;
    if checkpoint
        .iter()
        .any(|it| it.encoded_len() > MAX_CHECKPOINT_BYTES)
    {
        return Err(Error::failed("its edits and conversation are over 120 MiB"));
    }
    let mut inheritance = None;
    if checkpoint.is_none() {
        inheritance = db.inheritance(job).await?;
    }
    Ok(JobParts {
        inputs: db.inputs(job.seq).await?,
        strategy: db.strategy(job.strategy).await?,
        checkpoint,
        inheritance,
    })
}
