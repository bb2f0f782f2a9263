//! `ctl revise`, with a person's text or a pull request's comments.

use agentloop_forge::read_review;
use agentloop_proto::link::Link;
use agentloop_proto::v1::Publication;
use agentloop_proto::{Error, Result};
use clap::Args;

use crate::connection::Target;
use crate::ending::Ending;
use crate::verbs::branch_history::{BranchHistory, jobs_behind};
use crate::verbs::{publish, sequel};
use crate::{render, run_index};

/// More would crowd the code out of a model's first request.
const MAX_REVIEW_BYTES: usize = 64 << 10;

#[derive(Args)]
pub struct ReviseArgs {
    job: String,
    /// What is to be different, or a hint
    #[arg(allow_hyphen_values = true, required_unless_present = "from_review")]
    text: Option<String>,
    /// Take the pull request's new and open comments, from people who may write to the repository
    #[arg(long)]
    from_review: bool,
}

pub async fn run(target: &Target, args: ReviseArgs) -> Result<Ending> {
    let text = args.text.unwrap_or_default();
    if !args.from_review {
        queue(target, args.job, text).await?;
        return Ok(Ending::Success);
    }
    let read = async |link: &Link| published_branch(link, &args.job).await;
    let BranchHistory { last, branch, .. } = target.with(read).await?;
    let published = last.publication.unwrap_or_default();
    let review = read_review(&branch, &published, MAX_REVIEW_BYTES).await?;
    render::notes(&review.notes);
    if review.taken.is_empty() {
        render::note("no comment is new and open, so no job was queued");
        return Ok(Ending::Success);
    }
    target
        .with(async |link| refuse_if_followed_now(link, &last.followed_by).await)
        .await?;
    let opening = match text.trim() {
        "" => "Do what the review asks",
        given => given,
    };
    queue(target, args.job, format!("{opening}\n\n{}", review.text)).await?;
    // If this is never reached, the same comments give the same text, and that gives the same job.
    let taken = Publication {
        taken_comments: review.taken,
        ..published
    };
    publish::record(target, &last.job_id, &taken).await?;
    Ok(Ending::Success)
}

async fn queue(target: &Target, job_id: String, text: String) -> Result<()> {
    let revise = async |link: &Link| {
        sequel::revise(link, job_id, text).await?.print();
        run_index::note_new_jobs(target, link).await
    };
    target.with(revise).await
}

/// A revision that did not pass has no branch, so the review is on that of a job before it.
async fn published_branch(link: &Link, job_id: &str) -> Result<BranchHistory> {
    let named = link.job(job_id).await?;
    let behind = jobs_behind(link, &named).await?;
    let mut newest_first = behind.iter().chain([&named]).rev();
    let Some(published) = newest_first.find(|job| job.publication.is_some()) else {
        return Err(Error::refused(format!(
            "{0} has not been published, so it has no review. Run `ctl publish {0}`",
            named.job_id
        )));
    };
    BranchHistory::read(link, published.job_id.clone(), None).await
}

/// Of two revisions side by side, only one could join the pull request.
async fn refuse_if_followed_now(link: &Link, followers: &[String]) -> Result<()> {
    for job_id in followers {
        let follower = link.job(job_id).await?;
        if follower.relation().carries_edits() && !follower.status().has_ended() {
            return Err(Error::refused(format!(
                "{job_id} is still {} for this branch. Take the new comments once it has ended",
                follower.status().name()
            )));
        }
    }
    Ok(())
}
