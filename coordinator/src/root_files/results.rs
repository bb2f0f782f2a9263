//! What follows a job's end: its branch, its lessons and its result file. Each step can be repeated, and the job is
//! marked only after all of them, so the next start finishes whatever a crash cut short.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::Result;
use agentloop_proto::v1::Status;
use agentloop_report::summary;

use crate::store::{JobRow, JobSeq, time_text};
use crate::{Core, Mode};

const WITH_RESULT_FILE: [Status; 3] = [Status::Done, Status::Failed, Status::NeedsHuman];

impl Core {
    pub async fn publish_results(&self) -> Result<()> {
        let _one_at_a_time = self.files.results.lock().await;
        loop {
            let mut jobs = self.store.read().await?.unpublished_jobs().await?;
            if jobs.is_empty() {
                return Ok(());
            }
            for job in &mut jobs {
                self.deliver_here(job).await?;
                if job.status().has_ended() {
                    // A lessons file that cannot be read must not hold up results.
                    self.report(self.learn_from(job).await);
                }
                self.write_result_file(job).await?;
            }
            let mut db = self.store.write().await?;
            for job in &jobs {
                db.mark_published(job).await?;
            }
            db.commit().await?;
            if jobs.len() < 200 {
                return Ok(());
            }
        }
    }

    fn result_file(&self, job: &JobRow, status: Status) -> PathBuf {
        self.config
            .root
            .results(status)
            .join(format!("{}.result.json", job.id))
    }

    async fn write_result_file(&self, job: &JobRow) -> Result<()> {
        if self.config.mode == Mode::OneJob {
            return Ok(());
        }
        if WITH_RESULT_FILE.contains(&job.status()) {
            let view = self
                .view(&mut self.store.read().await?, job.clone())
                .await?;
            let (file, content) = (
                self.result_file(job, job.status()),
                format!("{:#}\n", summary::details(&view)),
            );
            tokio::task::block_in_place(|| disk::replace_durably(&file, content))?;
        }
        // Only needs_human can be left again.
        if job.status() == Status::NeedsHuman {
            Ok(())
        } else {
            disk::remove(&self.result_file(job, Status::NeedsHuman))
        }
    }

    /// Also tries again the deliveries that failed.
    pub(super) async fn restore_missing_results(&self) -> Result<()> {
        let (now, mut after) = (time_text(self.now()), JobSeq(0));
        loop {
            let mut jobs = self.store.read().await?.uncleared_jobs(&now, after).await?;
            let Some(last) = jobs.last() else {
                return Ok(());
            };
            after = last.seq;
            jobs.retain(|job| {
                let is_missing = WITH_RESULT_FILE.contains(&job.status())
                    && !self.result_file(job, job.status()).exists();
                is_missing || !job.delivery_error.is_empty()
            });
            if !jobs.is_empty() {
                let mut db = self.store.write().await?;
                for job in jobs {
                    db.mark_unpublished(job.seq).await?;
                }
                db.commit().await?;
            }
        }
    }
}
