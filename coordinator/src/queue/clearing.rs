//! Removing what ended jobs leave behind: `discard` and `prune`.

use std::sync::Arc;

use agentloop_files::repo::{self, Delivered};
use agentloop_proto::v1::PruneRequest;
use agentloop_proto::{Error, EventKind, Result};
use agentloop_root::Root;
use agentloop_text as text;
use tokio::sync::RwLock;
use tokio::task::block_in_place;

use crate::clock::span_of_days;
use crate::queue::collector::{Collector, Effort};
use crate::queue::publishing::Publishing;
use crate::store::database::Database;
use crate::store::inputs::Inputs;
use crate::store::job_row::{Cleared, JobRow, JobSeq};

pub struct Clearing {
    pub database: Database,
    pub publishing: Publishing,
    pub root: Root,
    pub collector: Collector,
    /// Held for writing while workspaces are removed, so that their jobs stay ended.
    pub workspaces: Arc<RwLock<()>>,
}

impl Clearing {
    /// Says what it removed.
    pub async fn discard(&self, job: &JobRow, leave_branch: bool) -> Result<Vec<String>> {
        let _no_resume_meanwhile = self.workspaces.write().await;
        let job = self.database.read().await?.job(job.seq).await?;
        if !job.status().has_ended() {
            return Err(Error::refused(format!(
                "{} is {}, and only an ended job can be discarded. `cancel` ends it",
                job.id,
                job.status().name()
            )));
        }
        let inputs = self.database.read().await?.inputs(job.seq).await?;
        let mut removed = Vec::new();
        if !leave_branch {
            removed.extend(block_in_place(|| remove_branch(&job, &inputs))?);
        }
        let folder = self.root.job(&job.id);
        if block_in_place(|| folder.remove_workspace())? {
            removed.push(folder.workspace().display().to_string());
        }
        let mut db = self.database.write().await?;
        let mut job = db.job(job.seq).await?;
        db.set_aside(&mut job).await?;
        db.mark_cleared(job.seq, Cleared::Discarded).await?;
        db.mark_unpublished(job.seq).await?;
        db.log_once(Some(job.seq), EventKind::Discarded, "").await?;
        db.commit().await?;
        self.collector.note_clearing();
        self.collector
            .collect_for(&inputs.sources, Effort::Quick)
            .await?;
        Ok(removed)
    }

    /// Returns the jobs' ids. A workspace can always be made again from the frozen files and the
    /// edits, so this loses no work. It also frees what discards have left to be freed.
    pub async fn prune(&self, request: PruneRequest) -> Result<Vec<String>> {
        let Some(age) = span_of_days(request.older_than_days) else {
            return Err(Error::bad_input("the age must be between 0 and 36500 days"));
        };
        let ended_by = self.database.now() - age;
        // A job that has been cleared gets no branch any more.
        self.publishing.wait_for_pass().await?;
        let mut pruned = Vec::new();
        let mut after = JobSeq::BEFORE_ALL;
        loop {
            let _no_resume_meanwhile = self.workspaces.write().await;
            let jobs = self
                .database
                .read()
                .await?
                .uncleared_jobs(ended_by, after)
                .await?;
            let Some(last) = jobs.last() else {
                break;
            };
            after = last.seq;
            pruned.extend(jobs.iter().map(|job| job.id.to_string()));
            if !request.dry_run {
                self.prune_page(&jobs).await?;
            }
        }
        if !request.dry_run {
            self.collector.collect_all().await?;
        }
        Ok(pruned)
    }

    async fn prune_page(&self, jobs: &[JobRow]) -> Result<()> {
        for job in jobs {
            block_in_place(|| self.root.job(&job.id).remove_workspace())?;
        }
        let mut db = self.database.write().await?;
        for job in jobs {
            db.mark_cleared(job.seq, Cleared::Pruned).await?;
        }
        db.log(
            None,
            EventKind::Pruned,
            &text::count(jobs.len(), "workspace"),
        )
        .await?;
        db.commit().await?;
        self.collector.note_clearing();
        for job in jobs {
            let inputs = self.database.read().await?.inputs(job.seq).await?;
            self.collector
                .collect_for(&inputs.sources, Effort::Quick)
                .await?;
        }
        Ok(())
    }
}

/// Says what it removed.
fn remove_branch(job: &JobRow, inputs: &Inputs) -> Result<Option<String>> {
    let (Some(path), Some(home)) = (inputs.repo_here(), &inputs.sources.repo) else {
        return Ok(None);
    };
    let has_branch = !job.commit_id.is_empty() && !job.is_discarded();
    if !has_branch && !path.exists() {
        return Ok(None);
    }
    let delivered = Delivered {
        branch: job.branch.clone(),
        commit: job.commit_id.clone(),
    };
    repo::discard(home, &job.id, &delivered)
}
