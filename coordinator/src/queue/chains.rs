//! Giving the jobs that wait for another their base, once that has passed.
//!
//! The base is made from the frozen files and the edits, so it needs no repository.

use std::path::Path;

use agentloop_files::repo::pin_base;
use agentloop_files::sequel::send_result_as_base;
use agentloop_files::snapshot::Tree;
use agentloop_proto::v1::{RepoHome, Sources, Status};
use agentloop_proto::{ErrorKind, EventKind, Result};
use tokio::task::block_in_place;

use crate::queue::fleet::Fleet;
use crate::queue::rereading::Rereading;
use crate::state::Transition;
use crate::store::database::Database;
use crate::store::job_row::JobRow;

#[derive(Clone)]
pub struct Chains {
    pub database: Database,
    pub fleet: Fleet,
    pub rereading: Rereading,
}

impl Chains {
    /// It can be repeated. A job whose base cannot be made is held, with the reason.
    pub async fn start_jobs_after(&self, passed: &JobRow) -> Result<()> {
        let waiting = self
            .database
            .read()
            .await?
            .jobs_waiting_for(passed.seq)
            .await?;
        for job in waiting {
            match self.start(&job, passed).await {
                Err(error) if error.kind != ErrorKind::Unavailable => {
                    let mut db = self.database.write().await?;
                    let mut job = db.job(job.seq).await?;
                    if job.status() == Status::Queued {
                        let why =
                            format!("the result of {} cannot be its base: {error}", passed.id);
                        db.apply(&mut job, &Transition::Hold(why)).await?;
                        db.commit().await?;
                    }
                }
                started => started?,
            }
        }
        Ok(())
    }

    async fn start(&self, job: &JobRow, passed: &JobRow) -> Result<()> {
        let Rereading {
            stores, own_link, ..
        } = &self.rereading;
        let mut db = self.database.read().await?;
        let earlier = db.inputs(passed.seq).await?.sources;
        let edits = db.edits(passed.seq).await?;
        let inputs = db.inputs(job.seq).await?;
        drop(db);
        let spec = inputs.spec()?;
        let store = stores.open(&earlier.base()?.store)?;
        self.rereading.ensure_base(passed).await?;
        let base = Tree::new(store, earlier.base()?)?;
        let result = send_result_as_base(own_link, base, edits, &spec, &inputs.sources).await?;
        let sources = Sources {
            base: Some(result),
            repo: inputs
                .sources
                .repo
                .clone()
                .map(|own| home_after(own, passed, &earlier)),
            read_only: earlier.read_only,
            has_models_work: true,
            ..inputs.sources.clone()
        };
        let _files = stores.open_sources(&sources)?;
        stores.stop_awaiting(&sources);
        if let Some(home) = &sources.repo
            && inputs.repo_here().is_some_and(Path::exists)
            && passed.delivered
        {
            block_in_place(|| pin_base(home, &job.id))?;
        }

        let mut db = self.database.write().await?;
        let job = db.job(job.seq).await?;
        if !job.is_waiting || job.status().has_ended() {
            return Ok(());
        }
        db.replace_sources(job.seq, &sources).await?;
        db.stop_waiting(job.seq).await?;
        db.spread(job.seq, spec.attempts()).await?;
        let note = format!("{} has passed, and its result is the base", passed.id);
        db.log(Some(job.seq), EventKind::Note, &note).await?;
        db.commit().await?;
        self.fleet.wake();
        Ok(())
    }
}

fn home_after(own: RepoHome, passed: &JobRow, its_sources: &Sources) -> RepoHome {
    let earlier = its_sources.repo.clone().unwrap_or_default();
    let fork_commit = match earlier.fork_commit.as_str() {
        "" => earlier.base_commit,
        fork => fork.into(),
    };
    RepoHome {
        base_commit: passed.commit_id.clone(),
        base_job: passed.id.to_string(),
        base_branch: earlier.base_branch,
        fork_commit,
        ..own
    }
}
