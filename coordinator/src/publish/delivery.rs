//! Putting a job's result on its branch, when its repository is on this machine.

use agentloop_files::repo::{self, Delivery};
use agentloop_proto::Result;
use agentloop_proto::v1::Status;
use tokio::task::block_in_place;

use crate::store::database::Database;
use crate::store::job_row::JobRow;

/// Brings the repository into line with how the job stands, and returns the job as it is then.
/// A branch that cannot be made is recorded with the job, and is no error here.
pub async fn deliver_here(database: &Database, job: &JobRow) -> Result<JobRow> {
    if !job.is_repo || job.trial.is_some() || job.delivered || job.cleared.is_some() {
        return Ok(job.clone());
    }
    let inputs = database.read().await?.inputs(job.seq).await?;
    let (Some(path), Some(home)) = (inputs.repo_here(), &inputs.sources.repo) else {
        return Ok(job.clone());
    };
    if !job.has_branch() {
        if matches!(job.status(), Status::Failed | Status::Cancelled)
            && let Err(error) = block_in_place(|| repo::unpin_base(path, &job.id))
        {
            // A pin left in a repository that has moved does no harm.
            tracing::warn!(job = %job.id, %error, "cannot remove the pin of the base commit");
        }
        return Ok(job.clone());
    }

    let edits = database.read().await?.edits(job.seq).await?;
    let delivery = Delivery {
        job: &job.id,
        spec: &inputs.spec()?,
        home,
        edits: &edits,
        description: &job.progress.description,
        ended_at: job.ended_at.as_deref().unwrap_or_default(),
        replaces: &job.commit_id,
    };
    let delivered = block_in_place(|| delivery.deliver(path));

    let mut db = database.write().await?;
    match delivered {
        Ok(delivered) => db.record_delivery(job.seq, &delivered).await?,
        Err(error) => {
            tracing::warn!(job = %job.id, %error, "cannot make the branch");
            let why = format!("the branch was not made: {error}. Then run `fetch`");
            db.record_failed_delivery(job.seq, &why).await?;
        }
    }
    let job = db.job(job.seq).await?;
    db.commit().await?;
    Ok(job)
}
