//! Queuing a job that starts with an ended one's edits: a revision, and `ctl rebase`.

use std::path::Path;

use agentloop_files::sequel::{Prepared, Step};
use agentloop_files::submit::Notes;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{FetchJobRequest, FetchJobResponse, RebaseJobRequest, ReviseJobRequest};
use agentloop_proto::{ErrorKind, Result, machine_name, random_secret};
use clap::Args;

use crate::render;
use crate::verbs::fetch;

#[derive(Args)]
pub struct RebaseArgs {
    job: String,
    /// A branch, tag or commit [default: the spec's base_ref, or the branch that the job started
    /// from]
    #[arg(long, value_name = "REF")]
    onto: Option<String>,
}

/// The job that was queued, or had been for the same request.
pub struct Queued {
    pub job_id: String,
    pub notes: Notes,
}

impl Queued {
    pub fn print(self) {
        render::notes(&self.notes);
        render::line(self.job_id);
    }
}

pub async fn revise(link: &Link, job_id: String, text: String) -> Result<Queued> {
    follow(link, job_id, Step::Revise, text).await
}

pub async fn run_rebase(link: &Link, args: RebaseArgs) -> Result<()> {
    let onto = args.onto.unwrap_or_default();
    let queued = follow(link, args.job, Step::Rebase { onto }, String::new()).await?;
    queued.print();
    Ok(())
}

/// Only a revision has a `text`.
async fn follow(link: &Link, job_id: String, step: Step, text: String) -> Result<Queued> {
    let request_key = random_secret();
    let prepared = prepare_here(link, &job_id, step.clone(), &request_key).await?;
    let start = prepared.as_ref().map(|prepared| prepared.start.clone());
    let reply = match step {
        Step::Revise => {
            let request = ReviseJobRequest {
                job_id,
                text,
                request_key,
                start,
            };
            let call = || async { link.jobs().revise_job(request.clone()).await };
            let reply = link.persist(Link::BRIEFLY, call).await;
            reply.map(|reply| (reply.job_id, reply.notes))
        }
        Step::Rebase { onto } => {
            let request = RebaseJobRequest {
                job_id,
                onto,
                request_key,
                start,
            };
            let call = || async { link.jobs().rebase_job(request.clone()).await };
            let reply = link.persist(Link::BRIEFLY, call).await;
            reply.map(|reply| (reply.job_id, reply.notes))
        }
    };
    conclude(
        prepared,
        reply.map(|(job_id, notes)| Queued { job_id, notes }),
    )
}

/// `None` unless the repository is on this machine and out of the coordinator's reach.
async fn prepare_here(
    link: &Link,
    job_id: &str,
    step: Step,
    request_key: &str,
) -> Result<Option<Prepared>> {
    let mut earlier = latest_on_branch(link, job_id).await?;
    let job = earlier.job.clone().unwrap_or_default();
    let sources = earlier.sources.clone().unwrap_or_default();
    let is_here = sources.machine == machine_name()
        && sources
            .repo
            .is_some_and(|home| Path::new(&home.path).exists());
    // The coordinator says what is wrong with a job that has not ended, or never started.
    let has_work = job.status().has_ended() && !job.worker.is_empty();
    if earlier.is_at_coordinator || !is_here || !has_work {
        return Ok(None);
    }
    // What is made here gives the job a commit, or its base one, so then it is read again.
    if job.awaits_branch() {
        fetch::make_branch(link, earlier, None).await?;
        earlier = latest_on_branch(link, job_id).await?;
    } else if fetch::fetch_base(link, &earlier, None).await? {
        earlier = latest_on_branch(link, job_id).await?;
    }
    Ok(Some(
        Prepared::of(link, earlier, step, request_key, None).await?,
    ))
}

pub async fn latest_on_branch(link: &Link, job_id: &str) -> Result<FetchJobResponse> {
    let request = FetchJobRequest {
        job_id: job_id.into(),
        latest_on_branch: true,
        ..FetchJobRequest::default()
    };
    Ok(link.jobs().fetch_job(request).await?.into_inner())
}

fn conclude(prepared: Option<Prepared>, mut queued: Result<Queued>) -> Result<Queued> {
    match (prepared, &mut queued) {
        (Some(prepared), Ok(queued)) => {
            prepared.unpin_unless_for(Some(&queued.job_id));
            queued.notes.extend(prepared.notes);
        }
        // Otherwise the job may be there after all.
        (Some(prepared), Err(error)) if error.kind != ErrorKind::Unavailable => {
            prepared.unpin_unless_for(None);
        }
        _ => {}
    }
    queued
}
