//! Jobs and their states.

use agentloop_proto::v1::{Limits, Outcome, Progress, Sources, Status, Trial, WorkerInfo};
use agentloop_proto::{Error, ErrorKind, JobId, LeaseToken, Result};
use agentloop_spec::{Isolation, Spec};
use agentloop_text as text;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, types::Json};

use super::{Connection, Db, DbResult, Transaction, time_text};
use crate::state::{Change, MAX_LOST_LEASES, State};

/// A job's row number, which is also its place in the queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, sqlx::Type)]
#[sqlx(transparent)]
pub struct JobSeq(pub i64);

/// What a worker must offer, as tags such as "os:windows".
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Needs(Vec<String>);

impl Needs {
    pub fn of(spec: &Spec, python: bool) -> Self {
        let requires = &spec.requires;
        Self::tags(
            requires.os.map(|os| os.to_string()),
            &requires.labels,
            requires.isolation == Some(Isolation::Sandbox),
            python,
        )
    }

    pub fn met_by(worker: &WorkerInfo) -> Self {
        Self::tags(
            Some(worker.os.clone()),
            &worker.labels,
            worker.isolation.parse() == Ok(Isolation::Sandbox),
            worker.has_python,
        )
    }

    fn tags(os: Option<String>, labels: &[String], sandbox: bool, python: bool) -> Self {
        let labels = labels
            .iter()
            .map(|label| format!("the label {label}", label = text::quoted(label)));
        let others = [
            os.map(|os| format!("the OS {os}")),
            sandbox.then(|| "a sandbox".into()),
            python.then(|| "Python".into()),
        ];
        Self(labels.chain(others.into_iter().flatten()).collect())
    }

    pub fn are_within(&self, offered: &Self) -> bool {
        self.0.iter().all(|need| offered.0.contains(need))
    }

    pub fn describe(&self) -> String {
        self.0.join(" and ")
    }
}

/// Why a job no longer has a workspace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(rename_all = "lowercase")]
pub enum Cleared {
    Pruned,
    Discarded,
}

#[derive(Debug, Clone, FromRow)]
pub struct JobRow {
    pub seq: JobSeq,
    #[sqlx(try_from = "String")]
    pub id: JobId,
    pub request_key: String,
    pub submitted_at: String,
    pub goal: String,
    #[sqlx(json)]
    pub limits: Limits,
    #[sqlx(json)]
    pub needs: Needs,
    pub is_repo: bool,
    pub strategy: u32,
    #[sqlx(json(nullable))]
    pub trial: Option<Trial>,
    status: String,
    outcome: Option<String>,
    pub reason: String,
    pub hold_requested: bool,
    lost_leases: u32,
    pub ended_at: Option<String>,
    pub lease_token: Option<String>,
    pub worker_id: Option<String>,
    pub worker_session: Option<String>,
    pub worker_name: Option<String>,
    #[sqlx(json)]
    pub progress: Progress,
    pub unpublished: u32,
    pub commit_id: String,
    pub delivered: bool,
    pub delivery_error: String,
    pub cleared: Option<Cleared>,
}

impl JobRow {
    pub fn status(&self) -> Status {
        self.status.parse().unwrap_or_default()
    }

    pub fn outcome(&self) -> Outcome {
        self.outcome
            .as_deref()
            .and_then(Outcome::from_name)
            .unwrap_or_default()
    }

    /// Whether it has a result that belongs on a branch.
    pub fn has_branch(&self) -> bool {
        self.is_repo && self.trial.is_none() && self.outcome().is_delivered()
    }

    fn state(&self) -> State {
        let (reason, lost_leases) = (self.reason.clone(), self.lost_leases);
        match self.status() {
            Status::Queued => State::Queued {
                reason,
                lost_leases,
            },
            Status::Running => State::Running {
                hold: self.hold_requested.then_some(reason),
                lost_leases,
            },
            Status::Held => State::Held { reason },
            Status::Cancelled => State::Cancelled,
            _ => State::Ended(self.outcome()),
        }
    }
}

#[derive(Debug, Clone, FromRow)]
pub struct Inputs {
    pub spec_id: String,
    pub spec_json: String,
    #[sqlx(json)]
    pub sources: Sources,
    pub home_is_here: bool,
    pub traceparent: String,
}

impl Inputs {
    pub fn spec(&self) -> Result<Spec> {
        let mut spec = Spec::parse(&self.spec_json, "the stored spec")?;
        spec.id = Some(self.spec_id.clone());
        Ok(spec)
    }
}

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

pub struct LeaseHolder<'a> {
    pub token: &'a LeaseToken,
    pub worker_id: &'a str,
    pub worker: &'a WorkerInfo,
}

impl<C: Connection> Db<C> {
    pub async fn job(&mut self, seq: JobSeq) -> Result<JobRow> {
        sqlx::query_as("SELECT * FROM jobs WHERE seq = ?")
            .bind(seq)
            .fetch_one(self.sql())
            .await
            .db()
    }

    pub async fn job_named(&mut self, id: &str) -> Result<Option<JobRow>> {
        sqlx::query_as("SELECT * FROM jobs WHERE id = ?")
            .bind(id)
            .fetch_optional(self.sql())
            .await
            .db()
    }

    /// The job with this id, or the only one whose id starts with it.
    pub async fn find_job(&mut self, prefix: &str) -> Result<JobRow> {
        let prefix = prefix.trim().to_lowercase();
        let query = sqlx::query_as(
            "SELECT * FROM jobs WHERE ?1 != '' AND id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT 6",
        );
        let mut found: Vec<JobRow> = query.bind(&prefix).fetch_all(self.sql()).await.db()?;
        let shown = text::shorten(&prefix, 80);
        match &found[..] {
            [] => Err(Error::new(
                ErrorKind::NotFound,
                format!(
                    "no job's id starts with {shown}. `list` shows the jobs",
                    shown = text::quoted(shown)
                ),
            )),
            [first, rest @ ..] if rest.is_empty() || first.id.as_str() == prefix => {
                Ok(found.swap_remove(0))
            }
            _ => {
                let ids: Vec<_> = found.iter().map(|job| job.id.as_str()).collect();
                Err(Error::bad_input(format!(
                    "{shown} fits several jobs, among them {}. Give more of the id",
                    ids.join(", "),
                    shown = text::quoted(shown)
                )))
            }
        }
    }

    /// The job whose latest lease this is, whether or not the lease still holds.
    pub async fn job_leased_by(&mut self, token: &str, worker_id: &str) -> Result<Option<JobRow>> {
        let query = sqlx::query_as("SELECT * FROM jobs WHERE lease_token = ? AND worker_id = ?");
        query
            .bind(token)
            .bind(worker_id)
            .fetch_optional(self.sql())
            .await
            .db()
    }

    /// The fence: every call under a lease passes through here, in the transaction that acts on it.
    pub async fn running_job(&mut self, token: &str, worker_id: &str) -> Result<JobRow> {
        let job = self
            .job_leased_by(token, worker_id)
            .await?
            .filter(|job| job.status() == Status::Running);
        job.ok_or_else(|| {
            Error::new(
                ErrorKind::LeaseLost,
                "the lease has ended; another worker may have the job",
            )
        })
    }

    /// Newest first.
    pub async fn jobs_before(
        &mut self,
        before: JobSeq,
        status: Option<Status>,
        most: u32,
    ) -> Result<Vec<JobRow>> {
        let query = match status {
            Some(status) => sqlx::query_as(
                "SELECT * FROM jobs WHERE status = ? AND seq < ? ORDER BY seq DESC LIMIT ?",
            )
            .bind(status.name()),
            None => sqlx::query_as("SELECT * FROM jobs WHERE seq < ? ORDER BY seq DESC LIMIT ?"),
        };
        query
            .bind(before)
            .bind(most)
            .fetch_all(self.sql())
            .await
            .db()
    }

    pub async fn running_jobs(&mut self) -> Result<Vec<JobRow>> {
        self.jobs_before(JobSeq(i64::MAX), Some(Status::Running), u32::MAX)
            .await
    }

    pub async fn next_queued(&mut self, offered: &Needs, only_run: u32) -> Result<Option<JobRow>> {
        let query = sqlx::query_as(
            "SELECT * FROM jobs WHERE status = 'queued' AND ? IN (0, trial_run) AND NOT EXISTS (
                 SELECT 1 FROM json_each(needs) WHERE value NOT IN (SELECT value FROM json_each(?))
             ) ORDER BY seq LIMIT 1",
        );
        query
            .bind(only_run)
            .bind(Json(offered))
            .fetch_optional(self.sql())
            .await
            .db()
    }

    pub async fn unpublished_jobs(&mut self) -> Result<Vec<JobRow>> {
        sqlx::query_as("SELECT * FROM jobs WHERE unpublished > 0 ORDER BY seq LIMIT 200")
            .fetch_all(self.sql())
            .await
            .db()
    }

    /// A page of the jobs that ended before a time and still have their workspace, oldest first.
    pub async fn uncleared_jobs(
        &mut self,
        ended_before: &str,
        after: JobSeq,
    ) -> Result<Vec<JobRow>> {
        let query = sqlx::query_as(
            "SELECT * FROM jobs WHERE ended_at <= ? AND cleared IS NULL AND seq > ? ORDER BY seq LIMIT 200",
        );
        query
            .bind(ended_before)
            .bind(after)
            .fetch_all(self.sql())
            .await
            .db()
    }

    pub async fn cleared_among(&mut self, ids: &[String]) -> Result<Vec<String>> {
        let query = sqlx::query_scalar(
            "SELECT id FROM jobs WHERE cleared IS NOT NULL AND id IN (SELECT value FROM json_each(?))",
        );
        query.bind(Json(ids)).fetch_all(self.sql()).await.db()
    }

    pub async fn inputs(&mut self, job: JobSeq) -> Result<Inputs> {
        sqlx::query_as("SELECT * FROM inputs WHERE job = ?")
            .bind(job)
            .fetch_one(self.sql())
            .await
            .db()
    }

    pub async fn status_counts(&mut self) -> Result<Vec<(String, u32)>> {
        sqlx::query_as("SELECT status, jobs FROM status_counts")
            .fetch_all(self.sql())
            .await
            .db()
    }
}

impl Transaction<'_> {
    pub async fn insert_job(&mut self, job: NewJob<'_>) -> Result<JobSeq> {
        let inputs = job.inputs;
        let query = sqlx::query(
            "INSERT INTO jobs (id, request_key, submitted_at, goal, limits, needs, is_repo, strategy, trial, trial_run)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?9, ?9 ->> 'run_id')",
        );
        let query = query
            .bind(job.id.as_str())
            .bind(job.request_key)
            .bind(time_text(self.now))
            .bind(text::shorten(job.goal, 2000));
        let query = query
            .bind(Json(job.limits))
            .bind(Json(job.needs))
            .bind(inputs.sources.repo.is_some());
        let query = query.bind(job.strategy).bind(job.trial.map(Json));
        let seq = JobSeq(query.execute(self.sql()).await.db()?.last_insert_rowid());
        let query = sqlx::query("INSERT INTO inputs VALUES (?, ?, ?, ?, ?, ?)")
            .bind(seq)
            .bind(&inputs.spec_id)
            .bind(&inputs.spec_json);
        query
            .bind(Json(&inputs.sources))
            .bind(inputs.home_is_here)
            .bind(&inputs.traceparent)
            .execute(self.sql())
            .await
            .db()?;
        Ok(seq)
    }

    pub async fn lease(&mut self, job: &mut JobRow, holder: LeaseHolder<'_>) -> Result<()> {
        job.lease_token = Some(holder.token.to_string());
        job.worker_id = Some(holder.worker_id.into());
        job.worker_session = Some(holder.worker.session.clone());
        job.worker_name = Some(holder.worker.name.clone());
        self.change(job, Change::Lease).await
    }

    /// The only statement that changes a job's state. It also stores the row's lease and progress, and logs the change.
    pub async fn change(&mut self, job: &mut JobRow, change: Change) -> Result<()> {
        let before = job.status();
        let state = job
            .state()
            .after(change.clone())
            .map_err(|why| Error::refused(format!("{} {why}", job.id)))?;
        let status = state.status();
        job.status = status.name().into();
        (job.outcome, job.reason, job.hold_requested, job.lost_leases) = match state {
            State::Queued {
                reason,
                lost_leases,
            } => (None, reason, false, lost_leases),
            State::Running { hold, lost_leases } => (
                None,
                hold.clone().unwrap_or_default(),
                hold.is_some(),
                lost_leases,
            ),
            State::Held { reason } => (None, reason, false, 0),
            State::Ended(outcome) => (Some(outcome.name().into()), String::new(), false, 0),
            State::Cancelled => (None, String::new(), false, 0),
        };
        if let (Change::Lose(why), Outcome::WorkerLost) = (&change, job.outcome()) {
            job.progress.message = format!(
                "{MAX_LOST_LEASES} leases in a row were lost with no new checkpoint. Last, {why}"
            );
        }
        job.ended_at = status.has_ended().then(|| time_text(self.now));
        job.unpublished += u32::from(before.has_ended() || status.has_ended());
        let query = sqlx::query(
            "UPDATE jobs SET status = ?, outcome = ?, reason = ?, hold_requested = ?, lost_leases = ?, ended_at = ?,
                 lease_token = ?, worker_id = ?, worker_session = ?, worker_name = ?, progress = ?, unpublished = ?,
                 delivered = 0, cleared = NULL
             WHERE seq = ?",
        );
        let query = query
            .bind(&job.status)
            .bind(&job.outcome)
            .bind(&job.reason)
            .bind(job.hold_requested)
            .bind(job.lost_leases);
        let query = query
            .bind(&job.ended_at)
            .bind(&job.lease_token)
            .bind(&job.worker_id)
            .bind(&job.worker_session);
        let query = query
            .bind(&job.worker_name)
            .bind(Json(&job.progress))
            .bind(job.unpublished)
            .bind(job.seq);
        query.execute(self.sql()).await.db()?;
        for (kind, message) in describe(job, change) {
            self.log(Some(job.seq), kind, &message).await?;
        }
        Ok(())
    }

    /// Does nothing if the job has changed since `job` was read.
    pub async fn mark_published(&mut self, job: &JobRow) -> Result<()> {
        let query =
            sqlx::query("UPDATE jobs SET unpublished = 0 WHERE seq = ? AND unpublished = ?");
        query
            .bind(job.seq)
            .bind(job.unpublished)
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }

    pub async fn mark_unpublished(&mut self, job: JobSeq) -> Result<()> {
        let query = sqlx::query(
            "UPDATE jobs SET unpublished = unpublished + 1 WHERE seq = ? AND ended_at IS NOT NULL",
        );
        query.bind(job).execute(self.sql()).await.db().map(drop)
    }

    pub async fn record_delivery(&mut self, job: JobSeq, commit: &Result<String>) -> Result<()> {
        let query = match commit {
            Ok(commit) => sqlx::query(
                "UPDATE jobs SET commit_id = ?, delivered = 1, delivery_error = '', cleared = nullif(cleared, 'discarded') WHERE seq = ?",
            )
            .bind(commit),
            Err(error) => sqlx::query("UPDATE jobs SET delivery_error = ? WHERE seq = ?").bind(&error.message),
        };
        query.bind(job).execute(self.sql()).await.db()?;
        match commit {
            Ok(commit) => {
                self.log(Some(job), "DELIVERED", &format!("commit {commit}"))
                    .await
            }
            Err(error) => self.log(Some(job), "DELIVERY_FAILED", &error.message).await,
        }
    }

    pub async fn mark_cleared(&mut self, job: JobSeq, cleared: Cleared) -> Result<()> {
        let query =
            sqlx::query("UPDATE jobs SET cleared = ? WHERE seq = ? AND ended_at IS NOT NULL");
        query
            .bind(cleared)
            .bind(job)
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }
}

/// The log's lines for a change that has been made.
fn describe(job: &JobRow, change: Change) -> Vec<(&'static str, String)> {
    let worker = job.worker_name.as_deref().unwrap_or_default();
    let cause = match change {
        Change::Lease => Some(("STARTED", format!("on {worker}"))),
        Change::Lose(why) => Some(("LEASE_LOST", why)),
        Change::Release(why) if job.status() == Status::Queued => Some(("REQUEUED", why)),
        Change::Hold(why) if job.hold_requested => Some(("HOLD_REQUESTED", why)),
        Change::Resume => Some(("RESUMED", String::new())),
        _ => None,
    };
    let effect = match job.status() {
        Status::Held => Some(("HELD", job.reason.clone())),
        Status::Cancelled => Some(("CANCELLED", String::new())),
        status if status.has_ended() => Some((
            "ENDED",
            format!("{}: {}", job.outcome().name(), job.progress.message),
        )),
        _ => None,
    };
    cause.into_iter().chain(effect).collect()
}
