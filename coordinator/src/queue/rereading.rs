//! Reading a job's files again, for a verb that needs them after they were freed.

use std::path::PathBuf;

use agentloop_files::submit::Submission;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Snapshot, Sources};
use agentloop_proto::{Error, Result};
use agentloop_root::Root;

use crate::queue::stores::{OpenSources, Stores};
use crate::store::database::Database;
use crate::store::inputs::Inputs;
use crate::store::job_row::JobRow;

#[derive(Clone)]
pub struct Rereading {
    pub database: Database,
    pub stores: Stores,
    pub root: Root,
    /// A client of this same coordinator, so that these files go the way that all files go.
    pub own_link: Link,
}

impl Rereading {
    /// For a look at the job's files. Unless a job needs it, the base stays for an hour.
    pub async fn ensure_base(&self, job: &JobRow) -> Result<()> {
        let inputs = self.database.read().await?.inputs(job.seq).await?;
        let base = inputs.sources.base()?.clone();
        if !self.stores.open(&base.store)?.has(base.tree.parse()?) {
            self.read_again(job, inputs, &[base]).await?;
        }
        Ok(())
    }

    /// For a job that is to run again. Keep what it returns until that is committed.
    pub async fn ensure_all(&self, job: &JobRow) -> Result<OpenSources> {
        let inputs = self.database.read().await?.inputs(job.seq).await?;
        let open = self.stores.open_sources(&inputs.sources)?;
        if open.freed.is_empty() {
            return Ok(open);
        }
        let sources = self.read_again(job, inputs, &open.freed).await?;
        let open = self.stores.open_sources(&sources)?;
        self.stores.stop_awaiting(&sources);
        let mut db = self.database.write().await?;
        db.replace_sources(job.seq, &sources).await?;
        db.commit().await?;
        Ok(open)
    }

    async fn read_again(
        &self,
        job: &JobRow,
        inputs: Inputs,
        freed: &[Snapshot],
    ) -> Result<Sources> {
        let reading = async {
            if !inputs.home_is_here {
                let machine = &inputs.sources.machine;
                return Err(Error::refused(format!("they were sent from {machine}")));
            }
            let spec_dir = PathBuf::from(&inputs.sources.spec_dir);
            Submission::new(inputs.spec_json, "its spec", &inputs.spec_id, spec_dir)?
                .skipping(self.root.path())?
                .send_again(&self.own_link, inputs.sources, freed)
                .await
        };
        reading.await.map_err(|why| {
            Error::refused(format!(
                "files of {} were freed when it was discarded or pruned, and cannot be read \
                 again: {why}. `retry` starts a new job from the files as they are now",
                job.id
            ))
        })
    }
}
