//! `<job_id>.result.json` in `done/`, `failed/` or `needs_human/`.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::Result;
use agentloop_proto::v1::Status;
use agentloop_report::summary;
use agentloop_root::Root;
use tokio::task::spawn_blocking;

use crate::queue::job_views::JobViews;
use crate::store::database::{Database, Reader};
use crate::store::job_row::{JobRow, JobSeq};

pub const WITH_RESULT_FILE: [Status; 3] = [Status::Done, Status::Failed, Status::NeedsHuman];

#[derive(Clone)]
pub struct ResultFiles {
    pub database: Database,
    pub views: JobViews,
    pub root: Root,
}

struct ResultFile {
    path: PathBuf,
    /// `None` for a status that has no file.
    content: Option<String>,
    outdated: Option<PathBuf>,
}

impl ResultFile {
    fn write(self) -> Result<()> {
        if let Some(content) = self.content {
            disk::replace_durably(&self.path, content)?;
        }
        self.outdated.map_or(Ok(()), |file| disk::remove(&file))
    }
}

impl ResultFiles {
    fn path(&self, job: &JobRow, status: Status) -> PathBuf {
        let name = format!("{}.result.json", job.id);
        self.root.results(status).join(name)
    }

    /// Says how it went for each job. It also removes the file of one that no longer needs a person.
    pub async fn write_all(&self, jobs: &[JobRow]) -> Vec<Result<()>> {
        let mut files = Vec::new();
        match self.database.read().await {
            Ok(mut db) => {
                for job in jobs {
                    files.push(self.file_of(&mut db, job).await);
                }
            }
            Err(error) => return vec![Err(error); jobs.len()],
        }
        let write = move || files.into_iter().map(|file| file?.write()).collect();
        let written = spawn_blocking(write).await;
        written.unwrap_or_else(|error| vec![Err(error.into()); jobs.len()])
    }

    async fn file_of(&self, db: &mut Reader, job: &JobRow) -> Result<ResultFile> {
        let status = job.status();
        let mut content = None;
        if WITH_RESULT_FILE.contains(&status) {
            let view = self.views.stored_view(db, job).await?;
            content = Some(format!("{:#}\n", summary::details(&view)));
        }
        Ok(ResultFile {
            path: self.path(job, status),
            content,
            // The other statuses with a file are final.
            outdated: (status != Status::NeedsHuman).then(|| self.path(job, Status::NeedsHuman)),
        })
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
