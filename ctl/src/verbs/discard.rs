//! `ctl discard`.

use std::path::Path;

use agentloop_files::repo::{self, Delivered};
use agentloop_proto::link::Link;
use agentloop_proto::v1::DiscardJobRequest;
use agentloop_proto::{Error, JobId, Result, machine_name};
use clap::Args;

use crate::render;
use crate::verbs::fetch;

#[derive(Args)]
pub struct DiscardArgs {
    job: String,
    /// Confirm it
    #[arg(long)]
    yes: bool,
    /// Do not touch the repository, which then need not be there
    #[arg(long)]
    leave_branch: bool,
}

pub async fn run(link: &Link, args: DiscardArgs) -> Result<()> {
    let fetched = fetch::result(link, args.job).await?;
    let job = fetched.job.unwrap_or_default();
    let sources = fetched.sources.unwrap_or_default();
    if !args.yes {
        let mut what = format!("the workspace of {}", job.job_id);
        if !job.branch.is_empty() && !args.leave_branch {
            what += &format!(" and the branch {}", job.branch);
        }
        return Err(Error::bad_input(format!(
            "this removes {what}. Add --yes to go ahead"
        )));
    }
    let mut remaining = None;
    // The coordinator can reach only a repository on its own machine.
    if let Some(home) = &sources.repo
        && job.status().has_ended()
        && !args.leave_branch
    {
        let path = Path::new(&home.path);
        let id: JobId = job.job_id.parse()?;
        let has_branch = !job.commit.is_empty();
        if sources.machine != machine_name() {
            remaining = has_branch.then(|| format!("{} on {}", job.branch, sources.machine));
        } else if has_branch || path.exists() {
            let delivered = Delivered {
                branch: fetched.delivered_branch,
                commit: fetched.delivered_commit,
            };
            if let Some(what) = repo::discard(home, &id, &delivered)? {
                render::line(format!("removed {what}"));
            }
        }
    }
    let request = DiscardJobRequest {
        job_id: job.job_id.clone(),
        leave_branch: args.leave_branch,
    };
    let reply = link.jobs().discard_job(request).await?.into_inner();
    for what in reply.removed {
        render::line(format!("removed {what}"));
    }
    render::line(format!("{} is discarded", job.job_id));
    if let Some(branch) = remaining {
        render::note(format!(
            "if the branch {branch} is not named above, remove it there"
        ));
    }
    Ok(())
}
