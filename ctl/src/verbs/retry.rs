//! `ctl retry`.

use std::path::PathBuf;

use agentloop_files::submit::Submission;
use agentloop_proto::link::Link;
use agentloop_proto::v1::RetryJobRequest;
use agentloop_proto::{Result, machine_name, random_secret};
use clap::Args;

use crate::render;
use crate::verbs::fetch;

#[derive(Args)]
pub struct RetryArgs {
    job: String,
}

pub async fn run(link: &Link, args: RetryArgs, is_remote: bool) -> Result<()> {
    let earlier = fetch::result(link, args.job).await?;
    let sources = earlier.sources.unwrap_or_default();
    let mut request = RetryJobRequest {
        job_id: earlier.job.unwrap_or_default().job_id,
        request_key: random_secret(),
        sources: None,
    };
    // A coordinator reads the files again by itself only on its own machine.
    if is_remote && sources.machine == machine_name() {
        let spec_dir = PathBuf::from(&sources.spec_dir);
        match Submission::new(
            earlier.spec_json,
            "the job's spec",
            &earlier.spec_id,
            spec_dir,
        ) {
            Ok(submission) => {
                let submission = submission.read_like(&sources);
                let uploaded = submission.upload(link, &request.request_key).await?;
                render::notes(&uploaded.notes);
                request.sources = Some(uploaded.sources);
            }
            // The coordinator's reply says what the job starts from instead.
            Err(error) => tracing::warn!(kind = ?error.kind, "cannot read the job's files here"),
        }
    }
    let call = || async { link.jobs().retry_job(request.clone()).await };
    let reply = link.persist(Link::BRIEFLY, call).await?;
    render::notes(&reply.notes);
    render::line(reply.job_id);
    Ok(())
}
