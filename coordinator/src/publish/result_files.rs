//! `<job_id>.result.json` in `done/`, `failed/` or `needs_human/`.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::Result;
use agentloop_proto::v1::Status;
use agentloop_report::summary;
use agentloop_root::Root;
use tokio::task::block_in_place;

use crate::queue::job_views::JobViews;
use crate::store::database::Database;
use crate::store::job_row::{JobRow, JobSeq};

pub const WITH_RESULT_FILE: [Status; 3] = [Status::Done, Status::Failed, Status::NeedsHuman];

#[derive(Clone)]
pub struct ResultFiles {
    pub database: Database,
    pub views: JobViews,
    pub root: Root,
}

impl ResultFiles {
    fn path(&self, job: &JobRow, status: Status) -> PathBuf {
        let name = format!("{}.result.json", job.id);
        self.root.results(status).join(name)
    }

    /// Also removes the file of a job that no longer needs a person.
    pub async fn write(&self, job: &JobRow) -> Result<()> {
        let status = job.status();
        if WITH_RESULT_FILE.contains(&status) {
            let mut db = self.database.read().await?;
            let view = self.views.stored_view(&mut db, job).await?;
            drop(db);
            let content = format!("{:#}\n", summary::details(&view));
            block_in_place(|| disk::replace_durably(&self.path(job, status), content))?;
        }
        // The other statuses with a file are final.
        if status != Status::NeedsHuman {
            disk::remove(&self.path(job, Status::NeedsHuman))?;
        }
        Ok(())
    }

    /// Hands the publisher the jobs whose file is missing, and those whose delivery failed.
    pub async fn ask_for_missing(&self) -> Result<()> {
        let now = self.database.now();
        let mut after = JobSeq::BEFORE_ALL;
        loop {
            let mut jobs = self
                .database
                .read()
                .await?
                .uncleared_jobs(now, after)
                .await?;
            let Some(last) = jobs.last() else {
                return Ok(());
            };
            after = last.seq;
            jobs.retain(|job| self.lacks_file(job) || !job.delivery_error.is_empty());
            if jobs.is_empty() {
                continue;
            }
            tracing::debug!(jobs = jobs.len(), "publishing again");
            let mut db = self.database.write().await?;
            for job in jobs {
                db.mark_unpublished(job.seq).await?;
            }
            db.commit().await?;
        }
    }

    fn lacks_file(&self, job: &JobRow) -> bool {
        WITH_RESULT_FILE.contains(&job.status()) && !self.path(job, job.status()).exists()
    }
}
