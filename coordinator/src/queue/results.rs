//! Reading, delivering and discarding a job's result.

use std::path::PathBuf;

use agentloop_files::repo::Delivery;
use agentloop_files::snapshot::Store;
use agentloop_files::{repo, snapshot};
use agentloop_proto::v1::{DiffJobResponse, DiscardJobResponse, FetchJobResponse, Job, Status};
use agentloop_proto::{Error, Result};
use agentloop_text as text;
use tokio::task::block_in_place;

use crate::Core;
use crate::store::{Cleared, Inputs, JobRow};

/// The job's repository, if this coordinator may write to it.
fn repo_here(inputs: &Inputs) -> Option<PathBuf> {
    inputs
        .sources
        .repo
        .as_ref()
        .filter(|_| inputs.home_is_here)
        .map(|home| PathBuf::from(&home.path))
}

impl Core {
    pub async fn diff(&self, job_id: &str, full: bool) -> Result<DiffJobResponse> {
        let FetchJobResponse {
            job,
            sources,
            edits,
            ..
        } = self.fetch(job_id).await?;
        let sources = sources.unwrap_or_default();
        let base = sources.base()?;
        let store = Store::open(&self.config.root.stores(), &base.store.parse()?)?;
        let snapshot::Diff { files, patch } =
            block_in_place(|| snapshot::diff(&store, base.tree.parse()?, &edits))?;
        let base_commit = sources
            .repo
            .map(|home| home.base_commit)
            .unwrap_or_default();
        Ok(DiffJobResponse {
            job,
            files,
            patch: if full { patch } else { Vec::new() },
            base_commit,
        })
    }

    pub async fn fetch(&self, job_id: &str) -> Result<FetchJobResponse> {
        let view = self.get_job(job_id).await?;
        let mut db = self.store.read().await?;
        let job = db.find_job(&view.job_id).await?;
        let Inputs {
            spec_id,
            spec_json,
            sources,
            ..
        } = db.inputs(job.seq).await?;
        let edits = db.edits(job.seq).await?;
        Ok(FetchJobResponse {
            job: Some(view),
            spec_id,
            spec_json,
            sources: Some(sources),
            edits,
            delivered_commit: job.commit_id,
        })
    }

    pub async fn record_delivery(&self, job_id: &str, commit: &str) -> Result<Job> {
        let job = self.settled_job(job_id).await?;
        if !job.has_branch()
            || !matches!(commit.len(), 40 | 64)
            || !commit.bytes().all(|byte| byte.is_ascii_hexdigit())
        {
            return Err(Error::refused(format!(
                "{} has no result that {commit} could be the commit of",
                job.id,
                commit = text::quoted(commit)
            )));
        }
        let mut db = self.store.write().await?;
        db.record_delivery(job.seq, &Ok(commit.into())).await?;
        db.mark_unpublished(job.seq).await?;
        db.commit().await?;
        self.get_job(job.id.as_str()).await
    }

    /// Brings the job's repository into line with how the job stands, if that repository is here.
    pub async fn deliver_here(&self, job: &mut JobRow) -> Result<()> {
        if !job.is_repo || job.trial.is_some() || job.delivered || job.cleared.is_some() {
            return Ok(());
        }
        let inputs = self.store.read().await?.inputs(job.seq).await?;
        let (Some(path), Some(home)) = (repo_here(&inputs), &inputs.sources.repo) else {
            return Ok(());
        };
        if !job.has_branch() {
            if matches!(job.status(), Status::Failed | Status::Cancelled) {
                // A pin left in a repository that has moved does no harm.
                let _ = block_in_place(|| repo::unpin_base(&path, &job.id));
            }
            return Ok(());
        }
        let (spec, edits) = (
            inputs.spec()?,
            self.store.read().await?.edits(job.seq).await?,
        );
        let ended_at = job.ended_at.as_deref().unwrap_or_default();
        let delivery = Delivery {
            job: &job.id,
            spec: &spec,
            home,
            edits: &edits,
            ended_at,
            replaces: &job.commit_id,
        };
        let commit = block_in_place(|| delivery.deliver(&path)).map_err(|error| {
            Error::failed(format!(
                "the branch was not made: {error}. Then run `fetch`"
            ))
        });
        let mut db = self.store.write().await?;
        db.record_delivery(job.seq, &commit).await?;
        let unpublished = job.unpublished;
        *job = db.job(job.seq).await?;
        job.unpublished = unpublished;
        db.commit().await
    }

    pub async fn discard(&self, job_id: &str) -> Result<DiscardJobResponse> {
        let seq = self.settled_job(job_id).await?.seq;
        let _no_resume_meanwhile = self.files.clearing.write().await;
        let job = self.store.read().await?.job(seq).await?;
        if !job.status().has_ended() {
            let status = job.status().name();
            return Err(Error::refused(format!(
                "{} is {status}, and only an ended job can be discarded. `cancel` ends it",
                job.id
            )));
        }
        let mut removed = Vec::new();
        let inputs = self.store.read().await?.inputs(seq).await?;
        if let Some(path) = repo_here(&inputs).filter(|path| path.exists())
            && block_in_place(|| repo::discard(&path, &job.id, &job.commit_id))?
        {
            removed.push(format!("the branch {}", job.id.branch()));
        }
        let folder = self.config.root.job(&job.id);
        if block_in_place(|| folder.remove_workspace())? {
            removed.push(folder.workspace().display().to_string());
        }
        let mut db = self.store.write().await?;
        db.mark_cleared(seq, Cleared::Discarded).await?;
        db.mark_unpublished(seq).await?;
        db.log_once(Some(seq), "DISCARDED", "").await?;
        db.commit().await?;
        Ok(DiscardJobResponse {
            job: Some(self.get_job(job.id.as_str()).await?),
            removed,
        })
    }
}
