//! The queue's operations.

mod calls;
mod checkpoints;
mod intake;
mod lab;
mod leases;
mod results;
mod upkeep;
mod verbs;
mod views;
mod workers;

use agentloop_proto::Result;
use agentloop_proto::v1::Status;
pub use checkpoints::JobRules;
use jiff::Timestamp;
pub use verbs::MAX_ANSWER_BYTES;

use crate::Core;
use crate::store::{JobRow, Transaction};

impl Core {
    pub fn now(&self) -> Timestamp {
        (self.config.clock)()
    }

    /// The date that the daily caps count for.
    fn day(&self, now: Timestamp) -> String {
        self.zone.to_datetime(now).date().to_string()
    }

    /// Commits changes to these jobs, and then tells those who wait for them.
    async fn commit_changes(&self, db: Transaction<'_>, jobs: &[JobRow]) -> Result<()> {
        db.commit().await?;
        for job in jobs.iter().filter(|job| job.status() != Status::Running) {
            if let Some(token) = &job.lease_token {
                self.fleet.close_lease(token);
            }
            if job.status() == Status::Queued {
                self.fleet.wake();
            }
        }
        Ok(())
    }
}
