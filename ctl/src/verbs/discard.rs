use std::path::Path;

use agentloop_files::repo;
use agentloop_proto::link::Link;
use agentloop_proto::v1::DiscardJobRequest;
use agentloop_proto::{Error, Result, machine_name};

use super::fetch;
use crate::render;

pub async fn run(link: &Link, job_id: String, yes: bool) -> Result<()> {
    let fetched = fetch::result(link, job_id).await?;
    let (job, sources) = (
        fetched.job.unwrap_or_default(),
        fetched.sources.unwrap_or_default(),
    );
    if !yes {
        let branch = if job.branch.is_empty() {
            String::new()
        } else {
            format!(" and the branch {}", job.branch)
        };
        return Err(Error::bad_input(format!(
            "this removes the workspace of {}{branch}. Add --yes to go ahead",
            job.job_id
        )));
    }
    // The coordinator can reach only a repository on its own machine.
    let here = sources.repo.filter(|home| {
        job.status().has_ended()
            && sources.machine == machine_name()
            && Path::new(&home.path).exists()
    });
    if let Some(home) = here
        && repo::discard(
            Path::new(&home.path),
            &job.job_id.parse()?,
            &fetched.delivered_commit,
        )?
    {
        render::line(format!("removed the branch agentloop/{}", job.job_id));
    }
    let reply = link
        .jobs()
        .discard_job(DiscardJobRequest {
            job_id: job.job_id.clone(),
        })
        .await?
        .into_inner();
    reply
        .removed
        .iter()
        .for_each(|what| render::line(format!("removed {what}")));
    render::line(format!("{} is discarded", job.job_id));
    Ok(())
}
