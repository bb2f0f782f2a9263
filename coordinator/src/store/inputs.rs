//! The large parts of a job, which stay as they were submitted.

use std::path::Path;

use agentloop_proto::v1::Sources;
use agentloop_proto::{Result, StoreKey};
use agentloop_spec::Spec;
use sqlx::FromRow;
use sqlx::types::Json;

use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;
use crate::store::job_row::{JobRow, JobSeq};

#[derive(Debug, Clone, Default, FromRow)]
pub struct Inputs {
    pub spec_id: String,
    pub spec_json: String,
    #[sqlx(json)]
    pub sources: Sources,
    /// The files are on this machine, and the submitter may have the coordinator touch them.
    pub home_is_here: bool,
    pub traceparent: String,
}

impl Inputs {
    pub fn spec(&self) -> Result<Spec> {
        let mut spec = Spec::parse(&self.spec_json, "the stored spec")?;
        spec.id = Some(self.spec_id.clone());
        Ok(spec)
    }

    /// The repository or the seed folder, on the machine that has it.
    pub fn project(&self) -> &str {
        match &self.sources.repo {
            Some(home) => &home.path,
            None => self.sources.private_dirs.first().map_or("", String::as_str),
        }
    }

    /// The job's repository, if this coordinator may write to it.
    pub fn repo_here(&self) -> Option<&Path> {
        match &self.sources.repo {
            Some(home) if self.home_is_here => Some(Path::new(&home.path)),
            _ => None,
        }
    }
}

/// A tree that some jobs name.
#[derive(FromRow)]
pub struct NamedTree {
    pub tree: String,
    /// False once they are all discarded, or for exposed files also pruned.
    pub is_needed: bool,
}

impl<C: Connection> Db<C> {
    pub async fn trees_in(&mut self, store: &StoreKey) -> Result<Vec<NamedTree>> {
        let sql = "SELECT tree,
                          max(cleared IS NULL OR (cleared = 'pruned' AND NOT is_exposed)) AS is_needed
                   FROM snapshots JOIN jobs ON seq = job WHERE store = ? GROUP BY tree";
        sqlx::query_as(sql)
            .bind(store.as_str())
            .fetch_all(self.sql())
            .await
            .explained()
    }

    /// For each repository or seed folder, the latest job that started from it as it stood. The
    /// newest comes first.
    pub async fn latest_job_of_each_project(&mut self, most: u32) -> Result<Vec<JobRow>> {
        // Each project has a store of its own. This steps from one to the next in their index.
        let sql = "WITH RECURSIVE stores (store) AS (
                       SELECT min(sources ->> '$.base.store') FROM inputs
                       UNION ALL
                       SELECT (SELECT min(sources ->> '$.base.store') FROM inputs
                               WHERE sources ->> '$.base.store' > store)
                       FROM stores WHERE store IS NOT NULL)
                   SELECT * FROM jobs WHERE seq IN (
                       SELECT (SELECT job FROM inputs CROSS JOIN jobs ON seq = job
                               WHERE sources ->> '$.base.store' = store
                                 AND trial_run IS NULL AND attempt_of IS NULL AND builds_on IS NULL
                                 AND (relation IS NULL OR relation = 'retry')
                               ORDER BY job DESC LIMIT 1)
                       FROM stores)
                   ORDER BY seq DESC LIMIT ?";
        let query = sqlx::query_as(sql).bind(most);
        query.fetch_all(self.sql()).await.explained()
    }

    pub async fn inputs(&mut self, job: JobSeq) -> Result<Inputs> {
        let query = sqlx::query_as("SELECT * FROM inputs WHERE job = ?").bind(job);
        let mut inputs: Inputs = query.fetch_one(self.sql()).await.explained()?;
        // A chain goes on through the night, though its commits may be made only by `fetch`.
        if let Some(home) = &mut inputs.sources.repo
            && home.base_commit.is_empty()
            && let Some(earlier) = self.job_named(&home.base_job.parse()?).await?
        {
            home.base_commit = earlier.commit_id;
        }
        Ok(inputs)
    }
}

impl Transaction {
    /// For files that were freed and read again, and for a base that another job has made.
    pub async fn replace_sources(&mut self, job: JobSeq, sources: &Sources) -> Result<()> {
        sqlx::query("UPDATE inputs SET sources = ? WHERE job = ?")
            .bind(Json(sources))
            .bind(job)
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }

    pub(super) async fn insert_inputs(&mut self, job: JobSeq, inputs: &Inputs) -> Result<()> {
        self.later("INSERT INTO inputs VALUES (?, ?, ?, ?, ?, ?)")
            .bind(job)
            .bind(&inputs.spec_id)
            .bind(&inputs.spec_json)
            .bind(Json(&inputs.sources))
            .bind(inputs.home_is_here)
            .bind(&inputs.traceparent);
        Ok(())
    }
}
