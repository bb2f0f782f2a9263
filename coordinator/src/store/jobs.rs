//! Adding and finding jobs.

use std::collections::BTreeMap;

use agentloop_proto::v1::{Limits, Status, Trial};
use agentloop_proto::{Error, ErrorKind, JobId, Result};
use agentloop_text as text;
use sqlx::types::Json;

use crate::clock::time_text;
use crate::needs::{Needs, Offer};
use crate::state::MAX_FAULTS;
use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;
use crate::store::inputs::Inputs;
use crate::store::job_row::{JobRow, JobSeq};
use crate::worker_id::WorkerId;

const MAX_GOAL_BYTES: usize = 2000;

pub struct NewJob<'a> {
    pub id: &'a JobId,
    pub request_key: &'a str,
    pub goal: &'a str,
    pub limits: Limits,
    pub needs: Needs,
    pub inputs: &'a Inputs,
    pub strategy: u32,
    pub trial: Option<Trial>,
}

/// What a worker shows with a call under a lease. The token counts only from that worker.
#[derive(Clone, Copy)]
pub struct LeaseClaim<'a> {
    pub token: &'a str,
    pub worker: &'a WorkerId,
}

impl LeaseClaim<'_> {
    /// Whether this is the job's latest lease, whether or not it still holds.
    pub fn is_latest_of(&self, job: &JobRow) -> bool {
        job.lease_token.as_deref() == Some(self.token) && job.went_to(self.worker)
    }
}

impl<C: Connection> Db<C> {
    pub async fn job(&mut self, seq: JobSeq) -> Result<JobRow> {
        sqlx::query_as("SELECT * FROM jobs WHERE seq = ?")
            .bind(seq)
            .fetch_one(self.sql())
            .await
            .explained()
    }

    pub async fn job_named(&mut self, id: &JobId) -> Result<Option<JobRow>> {
        sqlx::query_as("SELECT * FROM jobs WHERE id = ?")
            .bind(id.as_str())
            .fetch_optional(self.sql())
            .await
            .explained()
    }

    /// The job with this id, or the only one whose id starts with it.
    pub async fn find_job(&mut self, prefix: &str) -> Result<JobRow> {
        let prefix = prefix.trim().to_lowercase();
        let sql = "SELECT * FROM jobs WHERE ?1 != '' AND id >= ?1 AND id < ?1 || '~'
                     AND attempt_of IS NULL
                   ORDER BY id LIMIT 6";
        let mut found: Vec<JobRow> = sqlx::query_as(sql)
            .bind(&prefix)
            .fetch_all(self.sql())
            .await
            .explained()?;
        let shown = text::quoted(text::shorten(&prefix, 80));
        let Some(first) = found.first() else {
            let message = format!("no job's id starts with {shown}. `list` shows the jobs");
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        if found.len() == 1 || first.id.as_str() == prefix {
            return Ok(found.swap_remove(0));
        }
        let ids: Vec<_> = found.iter().map(|job| job.id.as_str()).collect();
        Err(Error::bad_input(format!(
            "{shown} fits several jobs, among them {}. Give more of the id",
            ids.join(", ")
        )))
    }

    /// The job whose latest lease this is, whether or not the lease still holds.
    pub async fn job_leased_by(&mut self, claim: LeaseClaim<'_>) -> Result<Option<JobRow>> {
        sqlx::query_as("SELECT * FROM jobs WHERE lease_token = ? AND worker_id = ?")
            .bind(claim.token)
            .bind(claim.worker)
            .fetch_optional(self.sql())
            .await
            .explained()
    }

    /// The fence. Every call under a lease passes through here, in the transaction that acts on
    /// it, so a worker that has lost its job can change nothing, however late its call comes.
    pub async fn running_job(&mut self, claim: LeaseClaim<'_>) -> Result<JobRow> {
        match self.job_leased_by(claim).await? {
            Some(job) if job.status() == Status::Running => Ok(job),
            _ => Err(Error::new(
                ErrorKind::LeaseLost,
                "the lease has ended; another worker may have the job",
            )),
        }
    }

    /// The job that this claim has already leased, or else the first in the queue whose needs the
    /// offer meets and that is not `taken`. That one may not be due yet.
    ///
    /// A job that brings its worker down costs the others there a try as well. So no two jobs have
    /// their last try on one worker at once, and only the one that is to blame runs out.
    pub async fn job_for_worker(
        &mut self,
        claim: LeaseClaim<'_>,
        offer: &Offer,
        only_run: Option<u32>,
        taken: &[JobSeq],
    ) -> Result<Option<JobRow>> {
        let taken: Vec<i64> = taken.iter().map(|job| job.0).collect();
        let sql = "SELECT * FROM jobs WHERE seq = coalesce(
            (SELECT seq FROM jobs WHERE lease_token = ?1 AND worker_id = ?2),
            (SELECT seq FROM jobs INDEXED BY jobs_in_line
             WHERE status = 'queued' AND seq NOT IN (SELECT value FROM json_each(?11))
               AND NOT is_waiting AND NOT is_spread
               AND (faults < ?8 OR NOT EXISTS (
                   SELECT 1 FROM jobs WHERE status = 'running' AND worker_id = ?2 AND faults = ?8))
               AND (?3 IS NULL OR trial_run = ?3)
               AND (needs ->> 'os' IS NULL OR needs ->> 'os' = ?4)
               AND (?5 OR NOT needs ->> 'sandbox')
               AND (?6 OR NOT needs ->> 'python')
               AND (?9 OR needs ->> 'private_loopback' IS NOT TRUE)
               AND (?10 OR needs ->> 'engine' IS NOT TRUE)
               AND NOT EXISTS (SELECT 1 FROM json_each(needs, '$.labels')
                               WHERE value NOT IN (SELECT value FROM json_each(?7)))
             ORDER BY due_at, seq LIMIT 1))";
        sqlx::query_as(sql)
            .bind(claim.token)
            .bind(claim.worker)
            .bind(only_run)
            .bind(offer.os.map(|os| os.to_string()))
            .bind(offer.sandbox)
            .bind(offer.python)
            .bind(Json(&offer.labels))
            .bind(MAX_FAULTS - 1)
            .bind(offer.private_loopback)
            .bind(offer.engine)
            .bind(Json(taken))
            .fetch_optional(self.sql())
            .await
            .explained()
    }

    /// Those that a worker has, so attempts and not their jobs.
    pub async fn running_jobs(&mut self) -> Result<Vec<JobRow>> {
        sqlx::query_as("SELECT * FROM jobs WHERE status = 'running' AND NOT is_spread")
            .fetch_all(self.sql())
            .await
            .explained()
    }

    /// The number of jobs by the name of their status.
    pub async fn status_counts(&mut self) -> Result<BTreeMap<String, u32>> {
        let rows = sqlx::query_as("SELECT status, jobs FROM status_counts")
            .fetch_all(self.sql())
            .await
            .explained()?;
        Ok(rows.into_iter().collect())
    }
}

impl Transaction {
    pub async fn insert_job(&mut self, job: NewJob<'_>) -> Result<JobSeq> {
        let sql = "INSERT INTO jobs (id, request_key, submitted_at, goal, limits, needs, is_repo,
                                     strategy, trial, trial_run, due_at)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?9 ->> 'run_id', ?3)";
        let inserted = sqlx::query(sql)
            .bind(job.id.as_str())
            .bind(job.request_key)
            .bind(time_text(self.now()))
            .bind(text::shorten(job.goal, MAX_GOAL_BYTES))
            .bind(Json(job.limits))
            .bind(Json(job.needs))
            .bind(job.inputs.sources.repo.is_some())
            .bind(job.strategy)
            .bind(job.trial.map(Json))
            .execute(self.sql())
            .await
            .explained()?;
        let seq = JobSeq(inserted.last_insert_rowid());
        self.insert_inputs(seq, job.inputs).await?;
        Ok(seq)
    }
}
