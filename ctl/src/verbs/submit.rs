use std::path::{Path, PathBuf};

use agentloop_files::submit::Submission;
use agentloop_proto::v1::Outcome;
use agentloop_proto::{Error, Result, random_secret};
use agentloop_report::summary::summary;

use super::fetch;
use crate::connection::Target;
use crate::follow::Follower;
use crate::render::Progress;
use crate::{Ending, render};

pub async fn run(target: &Target, specs: &[PathBuf], wait: bool) -> Result<Ending> {
    // All are read before any is sent, so that a slip in one queues none.
    let mut submissions = Vec::new();
    for file in specs.iter().flat_map(|given| expand(given)) {
        let submission = Submission::read(&file)?;
        submissions.push((
            file,
            if let Some(root) = target.root() {
                submission.skipping(root.path())?
            } else {
                submission
            },
        ));
    }
    let submit_all = async |link: &_| {
        let mut jobs = Vec::new();
        for (file, submission) in submissions {
            let named = |error: Error| {
                Error::new(error.kind, format!("{}: {error}", file.display())).with_source(error)
            };
            let agentloop_files::submit::Submitted { job: job_id, notes } = submission
                .submit(link, &random_secret())
                .await
                .map_err(named)?;
            render::notes(&notes);
            if wait {
                render::note(format!("{job_id} is queued"))
            } else {
                render::line(job_id.as_str())
            }
            jobs.push(job_id);
        }
        Ok(jobs)
    };
    let jobs = target.with(submit_all).await?;
    let mut all_passed = true;
    for job_id in jobs.iter().filter(|_| wait) {
        let mut progress = Progress::new();
        let mut job = Follower::new(job_id.as_str(), |event| progress.show(event))
            .until_ended(target)
            .await?;
        drop(progress);
        if !job.branch.is_empty() && job.commit.is_empty() {
            match target
                .with(async |link| {
                    fetch::branch(link, fetch::result(link, job_id.to_string()).await?, None).await
                })
                .await
            {
                Ok(delivered) => job = delivered,
                Err(error) => render::note(format!("warning: {error}")),
            }
        }
        all_passed &= job.outcome() == Outcome::Passed;
        render::json(&summary(&job));
    }
    Ok(Ending::success_if(all_passed))
}

/// PowerShell passes `goals\*.json` to a program as it is.
fn expand(given: &Path) -> Vec<PathBuf> {
    let (Some((start, end)), false) = (
        given
            .file_name()
            .and_then(|name| name.to_str()?.split_once('*')),
        given.exists(),
    ) else {
        return vec![given.into()];
    };
    let names = agentloop_disk::names_in(&given.with_file_name(".")).into_iter();
    let found: Vec<_> = names
        .filter(|name| name.starts_with(start) && name.ends_with(end))
        .map(|name| given.with_file_name(name))
        .collect();
    if found.is_empty() {
        vec![given.into()]
    } else {
        found
    }
}
