//! The task that does what follows a job's end: its branch, the jobs that wait for it, its lessons
//! and its result file.
//!
//! SQLite and a git ref cannot commit together. So each step can be repeated, and a job is marked
//! as published only after all of them; the next start finishes whatever a crash cut short. A job
//! whose step fails keeps its error and is tried again later, while the others go on.

use std::pin::pin;
use std::time::Duration;

use agentloop_proto::{Error, Result};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::lessons::learn::learn_from;
use crate::lessons::shelf::Shelf;
use crate::problems::Problems;
use crate::publish::delivery::deliver_here;
use crate::publish::result_files::ResultFiles;
use crate::publish::service_files::ServiceFiles;
use crate::queue::chains::Chains;
use crate::queue::publishing::{Publishing, Waiter};
use crate::store::database::Database;
use crate::store::job_row::{JobRow, JobSeq};
use crate::store::results::JOBS_PER_PAGE;

/// Under load, one pass covers many commits. A reader that waits cuts this short.
const GAP_BETWEEN_PASSES: Duration = Duration::from_millis(25);
/// How often failed jobs are looked at, to see if they have waited long enough.
const LOOK_AT_FAILURES: Duration = Duration::from_secs(1);
/// How often `status.json` shows that an idle service is alive.
const SIGN_OF_LIFE: Duration = Duration::from_secs(15);

pub struct Publisher {
    pub database: Database,
    pub publishing: Publishing,
    pub waiters: mpsc::UnboundedReceiver<Waiter>,
    pub lessons: Shelf,
    pub chains: Chains,
    /// `None` for `agentloop run`, which has no result files.
    pub result_files: Option<ResultFiles>,
    /// `None` for `agentloop run`, which has no `status.json` or `events.log`.
    pub service_files: Option<ServiceFiles>,
    pub problems: Problems,
}

/// Which of the unpublished jobs a pass takes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Due,
    All,
}

impl Publisher {
    /// Publishes until `closing` is cancelled, and then once more. Returns what is still amiss.
    pub async fn run(mut self, closing: CancellationToken) -> Result<()> {
        let mut commits = self.database.commits();
        while !closing.is_cancelled() {
            commits.mark_unchanged();
            self.pass_for_waiters(None).await;
            if let Some(files) = &mut self.service_files
                && let Err(error) = files.refresh().await
            {
                self.problems.report(&error);
            }
            let longest_wait = match self.publishing.any_failure() {
                Some(_) => LOOK_AT_FAILURES,
                None => SIGN_OF_LIFE,
            };
            let next_commit = async {
                sleep(GAP_BETWEEN_PASSES).await;
                commits.changed().await
            };
            let pause = closing.run_until_cancelled(timeout(longest_wait, next_commit));
            self.serve_waiters_during(pause).await;
        }
        self.finish().await
    }

    async fn serve_waiters_during(&mut self, pause: impl Future) {
        let mut pause = pin!(pause);
        loop {
            tokio::select! {
                biased;
                _ = &mut pause => return,
                Some(waiter) = self.waiters.recv() => {
                    self.pass_for_waiters(Some(waiter)).await;
                }
            }
        }
    }

    async fn finish(mut self) -> Result<()> {
        self.pass(Scope::All).await?;
        if let Some(files) = &mut self.service_files {
            files.finish().await?;
        }
        match self.publishing.any_failure() {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// Answers only those who waited before the pass began, as it may miss a later one's job.
    async fn pass_for_waiters(&mut self, first: Option<Waiter>) {
        let mut waiters = Vec::from_iter(first);
        while let Ok(waiter) = self.waiters.try_recv() {
            waiters.push(waiter);
        }
        let passed = self.pass(Scope::Due).await;
        if let Err(error) = &passed {
            self.problems.report(error);
        }
        for waiter in waiters {
            if waiter.send(passed.clone()).is_err() {
                tracing::debug!("a reader left before its job was published");
            }
        }
    }

    /// Fails only if the jobs cannot be read.
    async fn pass(&self, scope: Scope) -> Result<()> {
        let mut after = JobSeq::BEFORE_ALL;
        loop {
            let page = self.database.read().await?.unpublished_jobs(after).await?;
            if !page.is_empty() {
                self.publish_page(&page, scope).await?;
            }
            if page.len() < JOBS_PER_PAGE {
                return Ok(());
            }
            after = page[JOBS_PER_PAGE - 1].seq;
        }
    }

    async fn publish_page(&self, jobs: &[JobRow], scope: Scope) -> Result<()> {
        let mut db = self.database.read().await?;
        let with_more = db.jobs_with_more_to_publish(jobs).await?;
        drop(db);
        // A result file shows the job as it is now. What is marked is the row as it was read.
        let mut as_read = Vec::new();
        let mut as_they_are_now = Vec::new();
        for job in jobs {
            if scope == Scope::Due && !self.publishing.is_due(job) {
                continue;
            }
            match self.publish(job, with_more.contains(&job.seq)).await {
                Ok(now) => {
                    as_read.push(job);
                    as_they_are_now.push(now);
                }
                Err(error) => self.keep_failure(job, error),
            }
        }
        let written = match &self.result_files {
            Some(files) => files.write_all(&as_they_are_now).await,
            None => vec![Ok(()); as_read.len()],
        };
        let mut published = Vec::new();
        for (job, written) in as_read.into_iter().zip(written) {
            match written {
                Ok(()) => published.push(job),
                Err(error) => self.keep_failure(job, error),
            }
        }
        if published.is_empty() {
            return Ok(());
        }
        let marked = self.mark_published(&published).await;
        for job in published {
            match &marked {
                Ok(()) => self.publishing.note_success(job),
                Err(error) => self.keep_failure(job, error.clone()),
            }
        }
        Ok(())
    }

    /// All but the result file. Returns the job as it then stands.
    async fn publish(&self, job: &JobRow, has_more: bool) -> Result<JobRow> {
        let is_retry = !self.publishing.is_pending(job);
        tracing::debug!(job = %job.id, is_retry, "publishing");
        // A delivery that failed is on record and waits for a person, who is told only once.
        let waits_for_fetch = is_retry && !job.delivery_error.is_empty();
        let job = if waits_for_fetch {
            job.clone()
        } else {
            deliver_here(&self.database, job).await?
        };
        if !has_more {
            return Ok(job);
        }
        if job.has_passed() {
            self.chains.start_jobs_after(&job).await?;
        }
        // A lessons file that cannot be read is not this job's failure, so the job goes on.
        if job.status().has_ended()
            && let Err(error) = learn_from(&self.database, &self.lessons, &job).await
        {
            self.problems.report(&error);
        }
        Ok(job)
    }

    async fn mark_published(&self, jobs: &[&JobRow]) -> Result<()> {
        let mut db = self.database.write().await?;
        for job in jobs {
            db.mark_published(job).await?;
        }
        db.commit().await
    }

    fn keep_failure(&self, job: &JobRow, error: Error) {
        tracing::warn!(job = %job.id, %error, "cannot publish a job");
        let earlier = self.publishing.failure_of(job);
        if earlier.is_none_or(|earlier| earlier.message != error.message) {
            self.problems.report(&error);
        }
        self.publishing.note_failure(job, error);
    }
}
