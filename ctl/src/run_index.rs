//! Finding the folder of a `run` from the id of a job in it.
//!
//! `runs/<job_id>` in the work folder is the run's folder itself, or a file that names it.

use std::cmp::Reverse;
use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{ListJobsRequest, Status};
use agentloop_proto::{JobId, Result};
use agentloop_root::Root;

use crate::connection::Target;
use crate::folders::{in_work_folder, work_folder};
use crate::render;

fn index() -> PathBuf {
    work_folder().join("runs")
}

/// If this fails, the job is still found with `--root`.
pub fn remember(job: &JobId, root: &Root) {
    let noted = in_work_folder("runs").and_then(|index| {
        let entry = index.join(job.as_str());
        if entry.exists() {
            return Ok(());
        }
        disk::replace(&entry, root.path().to_string_lossy().as_bytes())
    });
    if let Err(error) = noted {
        tracing::warn!(%error, "the run's folder is not noted");
    }
}

pub struct Run {
    pub job: String,
    pub root: Root,
}

impl Run {
    /// `None` if its folder is gone.
    fn of(job: String) -> Result<Option<Self>> {
        let entry = index().join(&job);
        // Only a file can be read.
        let folder = std::fs::read_to_string(&entry).map_or(entry, PathBuf::from);
        let root = Root::new(&folder)?;
        Ok(root.database().is_file().then_some(Self { job, root }))
    }
}

/// The jobs whose ids start like this, and whose folders are still there.
pub fn starting_with(start: &str) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    for job in disk::names_in(&index()) {
        if !start.is_empty() && job.starts_with(start) {
            runs.extend(Run::of(job)?);
        }
    }
    Ok(runs)
}

/// The folders of at most this many runs, the latest first.
pub fn latest_folders(most: usize) -> Result<Vec<Root>> {
    let mut jobs = disk::names_in(&index());
    let written_at = |job: &String| index().join(job).metadata()?.modified();
    jobs.sort_by_cached_key(|job| Reverse(written_at(job).ok()));
    let mut folders: Vec<Root> = Vec::new();
    for job in jobs {
        if folders.len() < most
            && let Some(Run { root, .. }) = Run::of(job)?
            && folders.iter().all(|known| known.path() != root.path())
        {
            folders.push(root);
        }
    }
    Ok(folders)
}

/// A verb may have added a job to a run's folder, where no worker looks by itself.
pub async fn note_new_jobs(target: &Target, link: &Link) -> Result<()> {
    let Some(root) = target.root().filter(|root| root.is_folder_of_run()) else {
        return Ok(());
    };
    let listed = link.jobs().list_jobs(ListJobsRequest::default()).await?;
    let mut is_one_waiting = false;
    for job in listed.into_inner().jobs {
        remember(&job.job_id.parse()?, root);
        is_one_waiting |= job.status() == Status::Queued;
    }
    if is_one_waiting && !root.address_file().exists() {
        render::note(format!(
            "note: a job waits in the folder of a run. Start it with: \
             agentloop worker --stop-when-idle --root \"{}\"",
            root.path().display()
        ));
    }
    Ok(())
}
