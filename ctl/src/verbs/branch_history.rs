//! A branch in the clone on this machine, with the jobs that built it.

use std::path::PathBuf;

use agentloop_forge::Branch;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Job, RepoHome};
use agentloop_proto::{Error, Result};

use crate::verbs::{fetch, sequel};

pub struct BranchHistory {
    /// Oldest first.
    pub earlier: Vec<Job>,
    pub last: Job,
    /// That of the first job.
    pub home: RepoHome,
    pub branch: Branch,
}

impl BranchHistory {
    /// It ends with the latest job on the branch. A result that waits for `fetch` is fetched.
    pub async fn read(link: &Link, job_id: String, clone: Option<PathBuf>) -> Result<Self> {
        let fetched = sequel::latest_on_branch(link, &job_id).await?;
        let mut job = fetched.job.clone().unwrap_or_default();
        let sources = fetched.sources.clone().unwrap_or_default();
        let Some(mut home) = sources.repo.filter(|_| !job.branch.is_empty()) else {
            return Err(no_branch(&job));
        };
        let repository = clone.unwrap_or_else(|| home.path.clone().into());
        if !repository.is_dir() {
            return Err(Error::refused(format!(
                "there is no repository at {}. Run this on {}, or name a clone with --clone",
                repository.display(),
                sources.machine
            )));
        }
        if job.commit.is_empty() {
            job = fetch::make_branch(link, fetched, Some(repository.clone())).await?;
        }
        let earlier = jobs_behind(link, &job).await?;
        if let Some(first) = earlier.first() {
            let sources = fetch::result(link, first.job_id.clone()).await?.sources;
            // A rebase may have chosen another branch to go into.
            home = RepoHome {
                base_branch: home.base_branch,
                ..sources.and_then(|sources| sources.repo).unwrap_or_default()
            };
        }
        Ok(Self {
            branch: Branch::of(&job, &repository)?,
            earlier,
            last: job,
            home,
        })
    }
}

/// The jobs whose edits this one went on from, oldest first.
pub async fn jobs_behind(link: &Link, job: &Job) -> Result<Vec<Job>> {
    let mut behind: Vec<Job> = Vec::new();
    loop {
        let later = behind.first().unwrap_or(job);
        if !later.relation().carries_edits() {
            return Ok(behind);
        }
        let earlier = link.job(&later.follows).await?;
        behind.insert(0, earlier);
    }
}

fn no_branch(job: &Job) -> Error {
    let standing = match job.reason.as_str() {
        "" => job.status().name().into(),
        reason => format!("{}: {reason}", job.status().name()),
    };
    Error::refused(format!(
        "{} has no branch ({standing}). A job on a repository gets one once its checks pass",
        job.job_id
    ))
}
