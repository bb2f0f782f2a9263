//! `ctl publish`.

use std::path::PathBuf;

use agentloop_forge::{Options, Publishing};
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Publication, RecordPublicationRequest};
use agentloop_proto::{Error, Result};
use clap::Args;

use crate::connection::Target;
use crate::ending::Ending;
use crate::render;
use crate::verbs::branch_history::BranchHistory;

#[derive(Args)]
pub struct PublishArgs {
    job: String,
    /// The git remote [default: the one used before, remote.pushDefault, the only one, or origin]
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// The branch that a new pull request goes into [default: the one that the job started from]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Open a new pull request as a draft
    #[arg(long)]
    draft: bool,
    /// Another clone of the repository, into which the job was fetched
    #[arg(long, value_name = "DIR")]
    clone: Option<PathBuf>,
}

/// The root is let go of while the remote is waited for.
pub async fn run(target: &Target, args: PublishArgs) -> Result<Ending> {
    let read = async |link: &Link| BranchHistory::read(link, args.job, args.clone).await;
    let BranchHistory {
        earlier,
        last,
        home,
        branch,
    } = target.with(read).await?;
    let (job_id, branch_name) = (last.job_id.clone(), branch.name.clone());
    let options = Options {
        remote: args.remote,
        base: args.base,
        is_draft: args.draft,
    };
    let mut publishing = Publishing::new(earlier, last, home, branch, options)?;
    if publishing.is_merged().await? {
        render::note("note: its pull request has been merged, so nothing was pushed");
        render::line(&publishing.publication.url);
        return Ok(Ending::Success);
    }
    publishing.push()?;
    record(target, &job_id, &publishing.publication).await?;
    let proposed = publishing.propose().await;
    record(target, &job_id, &publishing.publication).await?;

    render::notes(&publishing.notes);
    let Publication { remote, url, .. } = &publishing.publication;
    if let Err(error) = proposed {
        let mut message = format!(
            "{branch_name} is on {remote}, but its pull request was not written: {error}. \
             It is safe to publish again"
        );
        if !url.is_empty() {
            message += &format!(", or open {url}");
        }
        return Err(Error::new(error.kind, message).with_source(error));
    }
    render::note(format!("{branch_name} is on {remote}"));
    if publishing.publication.pull_request == 0 && !url.is_empty() {
        render::note("To start a pull request, open:");
    }
    if !url.is_empty() {
        render::line(url);
    }
    Ok(Ending::Success)
}

pub async fn record(target: &Target, job_id: &str, publication: &Publication) -> Result<()> {
    let request = RecordPublicationRequest {
        job_id: job_id.into(),
        publication: Some(publication.clone()),
    };
    let record = async |link: &Link| {
        let call = || async { link.jobs().record_publication(request.clone()).await };
        link.persist(Link::BRIEFLY, call).await
    };
    target.with(record).await?;
    Ok(())
}
