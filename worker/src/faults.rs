//! Handing a job back, and saying whose fault that is: the job's, this worker's or the provider's.
//!
//! A job's fault counts against that job, which waits while the others go on. For the other two no
//! job would do better, so the job keeps its place and the worker waits.

use std::path::Path;

use agentloop_agent::{Halt, Owner, Pause};
use agentloop_disk as disk;
use agentloop_proto::link::Link;
use agentloop_proto::v1::ReleaseLeaseRequest;
use agentloop_proto::{Context, Error, ErrorKind, Result};
use agentloop_root::{JobFolder, Root};
use tokio_util::sync::CancellationToken;

use crate::lease::Lease;
use crate::tidying::{Need, Tidying};

pub enum Fault {
    /// The job is only given back.
    Nobodys(String),
    /// The job has nothing to do.
    Needless(String),
    Jobs(String),
    Others(Pause),
}

impl Fault {
    pub fn of(halt: Halt, root: &Root, folder: &JobFolder, tidying: &Tidying) -> Self {
        let error = match halt {
            Halt::Release | Halt::End(..) => return Self::Nobodys(String::new()),
            Halt::Needless(reason) => return Self::Needless(reason),
            Halt::StepAside(pause) => return Self::Others(pause),
            Halt::Failed(error) => error,
        };
        tracing::warn!(error = Error::chain(&error), "a job failed on this worker");
        if root.is_for_one_job() {
            return Self::Others(pause_of_worker(error));
        }
        if error.kind == ErrorKind::Unavailable && !error.is_disk_full {
            return Self::Nobodys(error.message);
        }
        // If the worker is fit once this job's files are gone, then the job was the cause.
        if let Err(error) = folder.remove_workspace() {
            tracing::warn!(%error, "the workspace of a failed job stays");
        }
        if error.is_disk_full || check_fitness(root).is_err() {
            tidying.free(Need::AllThereIs);
        }
        match check_fitness(root) {
            Ok(()) => Self::Jobs(error.message),
            Err(unfit) => Self::Others(pause_of_worker(unfit)),
        }
    }

    /// Says whether the worker should pause.
    pub async fn hand_back(self, lease: &Lease<'_>, lost: &CancellationToken) -> Option<Pause> {
        let mut request = ReleaseLeaseRequest {
            failed: matches!(self, Self::Jobs(_)),
            needless: matches!(self, Self::Needless(_)),
            ..ReleaseLeaseRequest::default()
        };
        let pause;
        (request.reason, pause) = match self {
            Self::Nobodys(reason) | Self::Needless(reason) | Self::Jobs(reason) => (reason, None),
            Self::Others(pause) => (pause.describe(), Some(pause)),
        };
        lease.events.flush().await;
        let out_of_patience =
            async { tokio::join!(lost.cancelled(), tokio::time::sleep(Link::BRIEFLY)) };
        let released = tokio::select! {
            released = lease.release(request) => released.is_ok(),
            _ = out_of_patience => false,
        };
        if !released {
            tracing::debug!("the job was not handed back, so its lease will run out");
        }
        pause
    }
}

fn pause_of_worker(error: Error) -> Pause {
    Pause {
        reason: error.message,
        length: None,
        needs_person: true,
        owner: Owner::Worker,
    }
}

/// Whether this worker can write what any job needs.
pub fn check_fitness(root: &Root) -> Result<()> {
    for folder in [root.sandboxes(), root.cache()] {
        check_room(&folder)?;
        disk::create_folder(&folder)?;
        tempfile::tempfile_in(&folder).cannot("write in", &folder)?;
    }
    Ok(())
}

pub fn check_room(folder: &Path) -> Result<()> {
    if disk::is_nearly_full(folder) {
        let message = format!("{} has no room", folder.display());
        return Err(Error::failed(message).blaming_full_disk());
    }
    Ok(())
}
