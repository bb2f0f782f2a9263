//! The task that keeps a service's root from growing without end. Workers tidy their own folders,
//! and ask here what is no longer wanted.

use std::time::Duration;

use agentloop_files::snapshot::Store;
use agentloop_proto::v1::{FindUnwantedRequest, FindUnwantedResponse};
use agentloop_proto::{Result, StoreKey};
use jiff::{SignedDuration, Timestamp};
use tokio::time::{sleep, timeout};

use crate::clock::time_text;
use crate::problems::Problems;
use crate::queue::collector::{Collected, Collector};
use crate::store::database::Database;
use crate::store::facts::Fact;

const LOOK_EVERY: Duration = Duration::from_secs(600);
const LOOK_AGAIN_AT_BUSY_STORES: Duration = Duration::from_secs(15);
/// Several discards in a row then cost one merge.
const SHORTEST_GAP: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Housekeeper {
    pub database: Database,
    pub collector: Collector,
    /// How long logs, conversations and records stay.
    pub keep: SignedDuration,
    pub problems: Problems,
}

impl Housekeeper {
    pub async fn run(self) {
        loop {
            if let Err(error) = self.forget_old_history().await {
                self.problems.report(&error);
            }
            let next_look = match self.collector.collect_all().await {
                Ok(Collected::All) => LOOK_EVERY,
                Ok(Collected::NotAll) => LOOK_AGAIN_AT_BUSY_STORES,
                Err(error) => {
                    self.problems.report(&error);
                    LOOK_EVERY
                }
            };
            // Running out of time also means "look".
            let _ = timeout(next_look, self.collector.wanted.notified()).await;
            sleep(SHORTEST_GAP).await;
        }
    }

    /// History from before this time goes. What an earlier release stored gets the full time too.
    async fn cutoff(&self) -> Result<Option<Timestamp>> {
        let mut db = self.database.read().await?;
        let since: Option<Timestamp> = db.fact(Fact::TidiedSince).await?;
        let cutoff = db.now() - self.keep;
        Ok(since.is_some_and(|since| since <= cutoff).then_some(cutoff))
    }

    async fn forget_old_history(&self) -> Result<()> {
        let since: Option<Timestamp> = self.database.read().await?.fact(Fact::TidiedSince).await?;
        if since.is_none() {
            let now = self.database.now();
            self.database.set_fact(Fact::TidiedSince, &now).await?;
        }
        let Some(cutoff) = self.cutoff().await? else {
            return Ok(());
        };
        loop {
            let jobs = self
                .database
                .read()
                .await?
                .jobs_with_history(cutoff)
                .await?;
            let mut db = self.database.write().await?;
            if jobs.is_empty() {
                db.forget_service_events(cutoff).await?;
                return db.commit().await;
            }
            for job in jobs {
                db.forget_history(job).await?;
            }
            db.commit().await?;
            self.collector.note_clearing();
        }
    }

    pub async fn find_unwanted(&self, kept: FindUnwantedRequest) -> Result<FindUnwantedResponse> {
        let mut stores = Vec::new();
        for copy in kept.stores {
            let key: StoreKey = copy.store.parse()?;
            let packs = Store::pack_files_in(&self.collector.stores.folder.join(key.as_str()));
            if !copy.pack_files.iter().all(|file| packs.contains(file)) {
                stores.push(copy.store);
            }
        }
        let records_before = self.cutoff().await?.map(time_text).unwrap_or_default();
        let mut db = self.database.read().await?;
        Ok(FindUnwantedResponse {
            workspaces: db.cleared_among(&kept.workspaces).await?,
            stores,
            records_before,
        })
    }
}
