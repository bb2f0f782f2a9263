//! `ctl submit`.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::submit::Submission;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Job, Outcome};
use agentloop_proto::{Error, JobId, Result, random_secret};
use agentloop_report::summary::summary;
use clap::Args;

use crate::connection::Target;
use crate::ending::Ending;
use crate::follow::Follower;
use crate::render;
use crate::verbs::fetch;

#[derive(Args)]
pub struct SubmitArgs {
    #[arg(value_name = "SPEC", required = true)]
    specs: Vec<PathBuf>,
    /// Follow each job, and print its summary in place of its id
    #[arg(long)]
    wait: bool,
}

struct SpecFile {
    path: PathBuf,
    submission: Submission,
}

pub async fn run(target: &Target, args: SubmitArgs) -> Result<Ending> {
    // All are read before any is sent, so that a slip in one queues none.
    let mut specs = Vec::new();
    for path in args.specs.iter().flat_map(|given| expand(given)) {
        let mut submission = Submission::read(&path)?;
        if let Some(root) = target.root() {
            submission = submission.skipping(root.path())?;
        }
        specs.push(SpecFile { path, submission });
    }
    let jobs = target
        .with(async |link| submit_all(link, specs, args.wait).await)
        .await?;
    if !args.wait {
        return Ok(Ending::Success);
    }
    let mut all_passed = true;
    for job_id in &jobs {
        let job = wait_for(target, job_id).await?;
        all_passed &= job.outcome() == Outcome::Passed;
        render::json(&summary(&job));
    }
    Ok(Ending::success_if(all_passed))
}

async fn submit_all(link: &Link, specs: Vec<SpecFile>, will_wait: bool) -> Result<Vec<JobId>> {
    let mut jobs = Vec::new();
    for SpecFile { path, submission } in specs {
        let naming_the_file = |error: Error| {
            Error::new(error.kind, format!("{}: {error}", path.display())).with_source(error)
        };
        let submitted = submission
            .submit(link, &random_secret())
            .await
            .map_err(naming_the_file)?;
        render::notes(&submitted.notes);
        if will_wait {
            render::note(format!("{} is queued", submitted.job));
        } else {
            render::line(submitted.job.as_str());
        }
        jobs.push(submitted.job);
    }
    Ok(jobs)
}

/// Follows a job to its end, and makes its branch here if the coordinator could not.
async fn wait_for(target: &Target, job_id: &JobId) -> Result<Job> {
    let mut progress = render::Progress::new();
    let job = Follower::new(job_id.as_str(), |event| progress.show(event))
        .until_ended(target)
        .await?;
    drop(progress);
    let awaits_branch = !job.branch.is_empty() && job.commit.is_empty();
    if !awaits_branch {
        return Ok(job);
    }
    let deliver = async |link: &Link| {
        let fetched = fetch::result(link, job_id.to_string()).await?;
        fetch::make_branch(link, fetched, None).await
    };
    match target.with(deliver).await {
        Ok(delivered) => Ok(delivered),
        Err(error) => {
            render::note(format!("warning: {error}"));
            Ok(job)
        }
    }
}

/// PowerShell passes `goals\*.json` to a program as it is.
fn expand(given: &Path) -> Vec<PathBuf> {
    let pattern = given.file_name().unwrap_or_default().to_string_lossy();
    let mut found = Vec::new();
    if let Some((start, end)) = pattern.split_once('*')
        && !given.exists()
    {
        for name in disk::names_in(&given.with_file_name(".")) {
            if name.starts_with(start) && name.ends_with(end) {
                found.push(given.with_file_name(name));
            }
        }
    }
    if found.is_empty() {
        found.push(given.into());
    }
    found
}
