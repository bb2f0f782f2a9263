//! `agentloop worker --status`.

use std::path::Path;
use std::time::Duration;

use agentloop_coordinator::Mode;
use agentloop_disk::{self as disk, Lock};
use agentloop_proto::Result;
use agentloop_root::Root;
use serde_json::{Map, Value};

use crate::commands::join;
use crate::connection::Target;
use crate::folders::require_root;
use crate::render;
use crate::settings::Settings;
use crate::verbs::status;

/// A worker whose heartbeat has stood still for this long is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(120);

pub async fn print(root: &Root, settings: &Settings) -> Result<()> {
    let is_remote_worker = !root.database().exists() && root.worker_lock().exists();
    if is_remote_worker {
        render::json(&of_remote_worker(root)?.into());
        return Ok(());
    }
    let config = settings.coordinator(&require_root(root.path())?, Mode::OneCall);
    Target::Root(config.into()).with(status::run).await
}

fn of_remote_worker(root: &Root) -> Result<Map<String, Value>> {
    let mut status = saved_status(&root.status_file())?;
    let is_alive = Lock::try_take(&root.worker_lock())?.is_none();
    let running = is_alive && !is_stale(&root.status_file());
    let connected = running && status.get("connected") == Some(&Value::Bool(true));
    let coordinator = join::saved_credential(root)?.map(|credential| credential.address);
    status.insert("running".into(), running.into());
    status.insert("connected".into(), connected.into());
    status.insert("coordinator".into(), coordinator.into());
    Ok(status)
}

fn saved_status(file: &Path) -> Result<Map<String, Value>> {
    let Some(json) = disk::read_if_present(file)? else {
        return Ok(Map::new());
    };
    match serde_json::from_slice(&json) {
        Ok(status) => Ok(status),
        Err(error) => {
            tracing::warn!(?file, %error, "the saved status is damaged");
            Ok(Map::new())
        }
    }
}

fn is_stale(file: &Path) -> bool {
    // A worker that has yet to connect has written no file.
    let Ok(written) = file.metadata().and_then(|found| found.modified()) else {
        return false;
    };
    written.elapsed().is_ok_and(|age| age >= STUCK_AFTER)
}
