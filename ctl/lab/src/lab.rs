//! What the lab is given to work with.

use std::time::Duration;

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{ListRunsRequest, ListStrategiesRequest, Run, Strategy};
use agentloop_root::Root;
use agentloop_worker::Worker;
use tokio_util::sync::CancellationToken;
use tonic::{Response, Status};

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

    /// Makes a call that is harmless to repeat, and waits out a coordinator that is away.
    pub(crate) async fn ask<T, Call>(&self, call: impl FnMut() -> Call) -> Result<T>
    where
        Call: Future<Output = Result<Response<T>, Status>>,
    {
        self.link.persist(PATIENCE, call).await
    }

    pub(crate) async fn read_run(&self, run_id: u32) -> Result<Run> {
        let call = || async { self.link.lab().list_runs(ListRunsRequest { run_id }).await };
        let reply = self.ask(call).await?;
        Ok(reply.runs.into_iter().next().unwrap_or_default())
    }

    pub(crate) async fn current_strategy(&self) -> Result<Strategy> {
        let request = ListStrategiesRequest {};
        let call = || async { self.link.lab().list_strategies(request).await };
        let listed = self.ask(call).await?;
        let version = listed.current;
        let mut strategies = listed.strategies.into_iter();
        let found = strategies.find(|strategy| strategy.version == version);
        Ok(found.unwrap_or(Strategy {
            version,
            ..Strategy::default()
        }))
    }
}
