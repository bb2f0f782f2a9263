//! The root's files. Most are views of the database; the inbox, answers and lessons also flow the other way.

mod events_log;
mod inbox;
mod lessons;
mod questions;
mod results;

use std::sync::{Arc, Mutex as SyncMutex};
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_proto::v1::Status;
use agentloop_proto::{Result, VERSION};
use agentloop_text as text;
use tokio::{
    sync::{Mutex, RwLock},
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::store::time_text;
use crate::{Core, Mode};

/// One writer at a time for each kind of file.
#[derive(Default)]
pub struct Writers {
    results: Mutex<()>,
    questions: Mutex<()>,
    /// The last event in events.log, once known.
    events_log: Mutex<Option<i64>>,
    /// Held for writing while workspaces are removed.
    pub clearing: RwLock<()>,
    last_problem: SyncMutex<String>,
}

pub async fn start(core: &Arc<Core>, tasks: &mut JoinSet<()>) -> Result<()> {
    let root = &core.config.root;
    let results =
        [Status::Done, Status::Failed, Status::NeedsHuman].map(|status| root.results(status));
    results
        .iter()
        .chain(&[root.ingested(), root.sandboxes()])
        .try_for_each(|folder| disk::create_folder(folder))?;
    agentloop_files::snapshot::Store::remove_abandoned_uploads(&root.stores());
    let mut db = core.store.write().await?;
    db.log(None, "SERVICE_STARTED", VERSION).await?;
    db.commit().await?;
    if core.config.takes_inbox {
        tasks.spawn(core.clone().watch_inbox());
    }
    tasks.spawn(core.clone().keep_views_fresh());
    let core = core.clone();
    tasks.spawn(async move { core.report(core.restore_missing_results().await) });
    Ok(())
}

impl Core {
    async fn keep_views_fresh(self: Arc<Self>) {
        let mut commits = self.store.commits();
        loop {
            commits.mark_unchanged();
            self.report(self.write_views(true).await);
            // Under load, one pass covers many commits.
            sleep(Duration::from_millis(25)).await;
            // The timeout shows in status.json that the service is alive, and retries what a full disk refused.
            let _ = timeout(Duration::from_secs(15), commits.changed()).await;
        }
    }

    async fn write_views(&self, running: bool) -> Result<()> {
        self.publish_results().await?;
        self.extend_events_log().await?;
        let mut status = serde_json::json!(self.status().await?);
        status["running"] = running.into();
        status["pid"] = running.then(std::process::id).into();
        status["updated_at"] = time_text(self.now()).into();
        disk::replace(&self.config.root.status_file(), format!("{status:#}\n"))
    }

    pub async fn finish_root_files(&self) -> Result<()> {
        match self.config.mode {
            Mode::OneJob => self.publish_results().await,
            Mode::OneCall => self.write_views(false).await,
            Mode::Service => {
                let mut db = self.store.write().await?;
                db.log(None, "SERVICE_STOPPED", "").await?;
                db.commit().await?;
                self.write_views(false).await
            }
        }
    }

    /// For work in the background, which is tried again: tells a person, once for each new problem.
    pub fn report(&self, result: Result<()>) {
        let Err(error) = result else { return };
        let mut last = self
            .files
            .last_problem
            .lock()
            .expect("no thread panics with the lock");
        if *last != error.message {
            eprintln!("error: {}", text::printable(&error.message));
            *last = error.message;
        }
    }
}
