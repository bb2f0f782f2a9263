//! `state/status.json`, and when it and `state/events.log` are written.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::{EventKind, Result};
use serde_json::json;

use crate::clock::time_text;
use crate::mode::Mode;
use crate::publish::events_log::EventsLog;
use crate::queue::reports::Reports;
use crate::store::database::Database;

pub struct ServiceFiles {
    pub database: Database,
    pub reports: Reports,
    pub events_log: EventsLog,
    pub status_file: PathBuf,
    pub mode: Mode,
}

impl ServiceFiles {
    /// One `ctl` call is soon over, so it writes them only when it finishes.
    pub async fn refresh(&mut self) -> Result<()> {
        if self.mode != Mode::Service {
            return Ok(());
        }
        self.write(Some(std::process::id())).await
    }

    pub async fn finish(&mut self) -> Result<()> {
        if self.mode == Mode::Service {
            self.database
                .log(None, EventKind::ServiceStopped, "")
                .await?;
        }
        self.write(None).await
    }

    async fn write(&mut self, running_pid: Option<u32>) -> Result<()> {
        self.events_log.catch_up(&self.database).await?;
        let mut status = json!(self.reports.status().await?);
        status["running"] = running_pid.is_some().into();
        status["pid"] = running_pid.into();
        status["updated_at"] = time_text(self.database.now()).into();
        disk::replace(&self.status_file, format!("{status:#}\n"))
    }
}
