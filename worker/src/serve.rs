//! The two things that a worker can be asked to do.

use std::sync::Arc;

use agentloop_agent::Pause;
use agentloop_files::snapshot::Store;
use agentloop_proto::link::Link;
use agentloop_proto::{Error, LeaseToken, Result};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::heartbeat::Presence;
use crate::job::{self, Preview};
use crate::slots::{Slots, acquire};
use crate::worker::Worker;

impl Worker {
    /// Works until it is told to stop or, with `stop_when_idle`, until nothing can run. Returns the
    /// pause that it was in.
    pub async fn serve(self) -> Result<Option<Pause>> {
        let worker = Arc::new(self);
        let presence = Arc::new(Presence::new(worker.clone()));
        let mut heartbeat = AbortOnDropHandle::new(tokio::spawn(presence.clone().beat()));
        // The folder of a single job is a person's to remove.
        let tidying = (!worker.root.is_for_one_job()).then(|| {
            Store::remove_abandoned_uploads(&worker.root.cache());
            let tidying = presence.tidying.clone().run(worker.link.clone());
            AbortOnDropHandle::new(tokio::spawn(tidying))
        });
        let mut slots = Slots::new(worker.clone(), presence.clone());
        let served = tokio::select! {
            served = slots.fill() => served,
            stopped = &mut heartbeat => stopped?,
        };
        if served.is_err() {
            worker.abort.cancel();
        }
        let pause = slots.leave().await;
        if let Some(tidying) = tidying {
            drop(tidying);
            let leaving = async {
                presence.report().await?;
                presence.tidying.clone().tidy(&worker.link).await
            };
            let farewell = timeout(Link::BRIEFLY, leaving).await;
            if !matches!(farewell, Ok(Ok(_))) {
                tracing::debug!("the coordinator will learn from silence that this worker left");
            }
        }
        // It may hold exposed files, so this has no time limit.
        let tidying = presence.tidying.clone();
        spawn_blocking(move || tidying.empty_trash()).await?;
        served?;
        Ok(pause)
    }

    /// Takes the queued job, and stops before its first call. `None` if this worker may not run it.
    pub async fn preview(self) -> Result<Option<Preview>> {
        let worker = Arc::new(self);
        let token = LeaseToken::random();
        let presence = Presence::new(worker.clone());
        let Some(lease) = acquire(&worker, &presence, &token, true).await?.lease else {
            return Ok(None);
        };
        let runtime = Handle::current();
        let previewed = tokio::task::spawn_blocking(move || {
            let previewing = job::preview(&worker, lease, token);
            runtime.block_on(worker.abort.run_until_cancelled(previewing))
        });
        match previewed.await? {
            Some(preview) => Ok(Some(preview?)),
            None => Err(Error::refused("interrupted")),
        }
    }
}
