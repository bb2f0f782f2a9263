use std::path::PathBuf;

use agentloop_files::submit::Submission;
use agentloop_proto::link::Link;
use agentloop_proto::v1::RetryJobRequest;
use agentloop_proto::{Result, machine_name, random_secret};

use super::fetch;
use crate::render;

pub async fn run(link: &Link, job_id: String, is_remote: bool) -> Result<()> {
    let earlier = fetch::result(link, job_id).await?;
    let (sources, request_key) = (earlier.sources.unwrap_or_default(), random_secret());
    let mut request = RetryJobRequest {
        job_id: earlier.job.unwrap_or_default().job_id,
        request_key,
        sources: None,
    };
    // A coordinator reads the files again by itself only on its own machine.
    if is_remote
        && sources.machine == machine_name()
        && let Ok(submission) = Submission::new(
            earlier.spec_json,
            "the job's spec",
            &earlier.spec_id,
            PathBuf::from(sources.spec_dir),
        )
    {
        let agentloop_files::submit::Uploaded { sources, notes } =
            submission.upload(link, &request.request_key).await?;
        render::notes(&notes);
        request.sources = Some(sources);
    }
    let reply = link
        .persist(Link::BRIEFLY, || async {
            link.jobs().retry_job(request.clone()).await
        })
        .await?;
    render::notes(&reply.notes);
    render::line(reply.job_id);
    Ok(())
}
