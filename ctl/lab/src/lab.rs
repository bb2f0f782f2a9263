//! What the lab is given to work with.

use std::time::Duration;

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{ListRunsRequest, Run};
use agentloop_root::Root;
use agentloop_worker::Worker;
use tokio_util::sync::CancellationToken;

/// A run takes hours, so it waits out a restart of the coordinator.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Lab {
    pub link: Link,
    pub root: Root,
    /// Does the jobs in this process. `None` leaves them to the root's fleet.
    pub own_worker: Option<Worker>,
    /// The suite and the model, for people.
    pub label: String,
    pub interrupted: CancellationToken,
    /// Shows a person one line of progress.
    pub tell: fn(String),
}

impl Lab {
    pub(crate) fn say(&self, line: String) {
        (self.tell)(line);
    }

    pub(crate) async fn read_run(&self, run_id: u32) -> Result<Run> {
        let call = || async { self.link.lab().list_runs(ListRunsRequest { run_id }).await };
        let reply = self.link.persist(PATIENCE, call).await?;
        Ok(reply.runs.into_iter().next().unwrap_or_default())
    }
}
