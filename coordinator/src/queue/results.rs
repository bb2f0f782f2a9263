//! A job's files as others read them, and the record of a delivery that was made elsewhere.

use agentloop_files::repo::{Delivered, Prospect};
use agentloop_files::snapshot::{self, ChangedFile, Diff, Store};
use agentloop_proto::v1::{DiffJobResponse, Edit, FetchJobResponse, Job, Publication, Sources};
use agentloop_proto::{Error, ErrorKind, EventKind, Result};
use agentloop_text as text;
use tokio::task::block_in_place;

use crate::queue::rereading::Rereading;
use crate::queue::stores::Stores;
use crate::store::database::Database;
use crate::store::job_row::JobRow;
use crate::store::jobs::LeaseClaim;

#[derive(Clone)]
pub struct Results {
    pub database: Database,
    pub stores: Stores,
    pub rereading: Rereading,
}

impl Results {
    /// A worker may read only the stores of the job that it has leased.
    pub async fn refuse_store_of_other_job(&self, claim: LeaseClaim<'_>, name: &str) -> Result<()> {
        let mut db = self.database.read().await?;
        let job = db.running_job(claim).await?;
        let sources = db.inputs(job.seq).await?.sources;
        if sources.snapshots().any(|snapshot| snapshot.store == name) {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Forbidden,
            "that store is not one of the leased job's",
        ))
    }

    /// `view` goes into the reply as it is.
    pub async fn fetch(&self, job: &JobRow, view: Job) -> Result<FetchJobResponse> {
        let mut db = self.database.read().await?;
        let inputs = db.inputs(job.seq).await?;
        let holder = db.holder_of_edits(job).await?;
        Ok(FetchJobResponse {
            is_at_coordinator: inputs.home_is_here,
            delivered_branch: job.branch.clone(),
            job: Some(view),
            spec_id: inputs.spec_id,
            spec_json: inputs.spec_json,
            sources: Some(inputs.sources),
            edits: db.edits(holder).await?,
            delivered_commit: job.commit_id.clone(),
        })
    }

    /// `view` goes into the reply as it is.
    pub async fn diff(&self, job: &JobRow, view: Job) -> Result<DiffJobResponse> {
        self.compare(job, |store, sources, edits| {
            let Diff { files, patch } = snapshot::diff(store, sources, edits)?;
            Ok(DiffJobResponse {
                job: Some(view),
                files,
                patch,
                base_commit: sources.repo.clone().unwrap_or_default().base_commit,
            })
        })
        .await
    }

    pub async fn changed_files(&self, job: &JobRow) -> Result<Vec<ChangedFile>> {
        self.changed_since(job, &[]).await
    }

    /// What a job has changed in the edits of the one that it follows, which has the same base.
    pub async fn revised_files(&self, job: &JobRow, earlier: &JobRow) -> Result<Vec<ChangedFile>> {
        let earlier = self.database.read().await?.edits(earlier.seq).await?;
        self.changed_since(job, &earlier).await
    }

    async fn changed_since(&self, job: &JobRow, earlier: &[Edit]) -> Result<Vec<ChangedFile>> {
        self.compare(job, |store, sources, edits| {
            snapshot::changed_files(store, sources, earlier, edits)
        })
        .await
    }

    /// Gives `read` the job's base and its edits.
    async fn compare<T>(
        &self,
        job: &JobRow,
        read: impl FnOnce(&Store, &Sources, &[Edit]) -> Result<T>,
    ) -> Result<T> {
        let mut db = self.database.read().await?;
        let sources = db.inputs(job.seq).await?.sources;
        let holder = db.holder_of_edits(job).await?;
        let edits = db.edits(holder).await?;
        drop(db);
        let store = self.stores.open(&sources.base()?.store)?;
        self.rereading.ensure_base(job).await?;
        block_in_place(|| read(&store, &sources, &edits))
    }

    /// `None` unless the job has a branch on this machine.
    pub async fn prospect(&self, job: &JobRow) -> Result<Option<Prospect>> {
        let inputs = self.database.read().await?.inputs(job.seq).await?;
        let has_branch = job.delivered && !job.is_discarded() && inputs.home_is_here;
        let (Some(home), true) = (&inputs.sources.repo, has_branch) else {
            return Ok(None);
        };
        block_in_place(|| Prospect::of(home, &inputs.spec()?, &job.branch)).map(Some)
    }

    /// For a branch that `ctl fetch` has made.
    pub async fn record_delivery(&self, job: &JobRow, mut delivered: Delivered) -> Result<()> {
        let commit = &delivered.commit;
        if !job.has_branch() || !is_commit_id(commit) {
            return Err(Error::refused(format!(
                "{} has no result that {} could be the commit of",
                job.id,
                text::quoted(commit)
            )));
        }
        let mut db = self.database.write().await?;
        let shared = db
            .inputs(job.seq)
            .await?
            .sources
            .repo
            .unwrap_or_default()
            .branch;
        if shared.is_empty() || delivered.branch != shared {
            delivered.branch = job.id.branch();
        }
        db.record_delivery(job.seq, &delivered).await?;
        db.mark_unpublished(job.seq).await?;
        db.commit().await
    }

    /// For a branch that `ctl publish` has pushed. `branch` is that of the job's view.
    pub async fn record_publication(
        &self,
        job: &JobRow,
        branch: &str,
        mut publication: Publication,
    ) -> Result<()> {
        if branch.is_empty() {
            return Err(Error::refused(format!("{} has no branch", job.id)));
        }
        refuse_malformed(&publication)?;
        let mut db = self.database.write().await?;
        let earlier = db.publication(branch).await?.unwrap_or_default();
        publication.taken_comments.extend(earlier.taken_comments);
        publication.taken_comments.sort();
        publication.taken_comments.dedup();
        db.set_publication(branch, &publication).await?;
        if (&earlier.commit, &earlier.url) != (&publication.commit, &publication.url) {
            let Publication {
                commit,
                remote,
                url,
                ..
            } = &publication;
            let message = format!("commit {commit} on {remote} {url}");
            db.log(Some(job.seq), EventKind::Published, message.trim_end())
                .await?;
        }
        db.mark_unpublished(job.seq).await?;
        db.commit().await
    }
}

fn refuse_malformed(publication: &Publication) -> Result<()> {
    const MAX_TEXT_BYTES: usize = 2000;
    const MAX_COMMENTS: usize = 10_000;
    let url = &publication.url;
    let is_web_page = url.starts_with("https://") || url.starts_with("http://");
    let mut texts = vec![&publication.remote, &publication.remote_url, url];
    texts.extend(&publication.taken_comments);
    let is_valid = is_commit_id(&publication.commit)
        && !publication.remote.is_empty()
        && (url.is_empty() || is_web_page)
        && publication.taken_comments.len() <= MAX_COMMENTS
        && texts.iter().all(|text| text.len() <= MAX_TEXT_BYTES);
    if is_valid {
        return Ok(());
    }
    Err(Error::bad_input(format!(
        "a publication needs `remote` and a whole `commit` id. Its `url` must be a web page's, no \
         text may be over {MAX_TEXT_BYTES} bytes, and there may be {MAX_COMMENTS} comments"
    )))
}

/// SHA-1 or SHA-256, in hex.
fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
