//! Jobs and their logs as callers see them. Nothing here writes.

use agentloop_proto::v1::{Event, Job, ListJobsRequest, ListJobsResponse, Status};
use agentloop_proto::{Error, ErrorKind, Result};
use agentloop_text as text;
use tokio::sync::watch;

use crate::mode::Mode;
use crate::queue::budget::Budget;
use crate::queue::fleet::Fleet;
use crate::queue::publishing::Publishing;
use crate::store::database::{Database, Reader};
use crate::store::inputs::Inputs;
use crate::store::job_row::{JobRow, JobSeq};
use crate::store::selections::{Attention, Selection};

const USUAL_PAGE_SIZE: u32 = 50;
const MAX_PAGE_SIZE: u32 = 1000;

#[derive(Clone)]
pub struct JobViews {
    pub database: Database,
    pub fleet: Fleet,
    pub budget: Budget,
    pub publishing: Publishing,
    pub mode: Mode,
}

pub struct JobsPage {
    pub rows: Vec<JobRow>,
    /// Empty on the last page.
    pub next_token: String,
}

impl JobViews {
    /// The job with this id, or the only one whose id starts with it. It may not be published yet.
    pub async fn find(&self, job_id: &str) -> Result<JobRow> {
        self.database.read().await?.find_job(job_id).await
    }

    /// The job itself, unless later ones have added to its branch.
    pub async fn latest_on_branch(&self, job: JobRow) -> Result<JobRow> {
        self.publishing.wait_for_pass().await?;
        let mut db = self.database.read().await?;
        let job = db.job(job.seq).await?;
        db.latest_on_branch(job).await
    }

    pub async fn unfinished_retry(&self, job: &JobRow) -> Result<Option<JobRow>> {
        self.database.read().await?.unfinished_retry(job.seq).await
    }

    /// It may not be published yet.
    pub async fn row(&self, job: JobSeq) -> Result<JobRow> {
        self.database.read().await?.job(job).await
    }

    /// The job once the publisher has tried it, so that nobody sees it done and misses its branch.
    pub async fn published(&self, mut job: JobRow) -> Result<JobRow> {
        while self.publishing.is_pending(&job) {
            self.publishing.wait_for_pass().await?;
            job = self.row(job.seq).await?;
        }
        Ok(job)
    }

    pub async fn list(&self, request: ListJobsRequest) -> Result<ListJobsResponse> {
        let size = match request.page_size {
            0 => USUAL_PAGE_SIZE,
            size => size.min(MAX_PAGE_SIZE),
        };
        let selection = match request.status() {
            Status::Unspecified => Selection::All,
            status => Selection::Status(status),
        };
        let page = self.select(&selection, &request.page_token, size).await?;
        let mut db = self.database.read().await?;
        let mut jobs = Vec::new();
        for job in &page.rows {
            jobs.push(self.view_with(&mut db, job).await?);
        }
        Ok(ListJobsResponse {
            jobs,
            next_page_token: page.next_token,
        })
    }

    /// Newest first. An empty `token` gives the first page.
    pub async fn select(&self, selection: &Selection, token: &str, size: u32) -> Result<JobsPage> {
        let before = start_of_page(token)?;
        let mut db = self.database.read().await?;
        let mut rows = db.jobs_before(before, selection, size + 1).await?;
        drop(db);
        let mut next_token = String::new();
        if rows.len() > size as usize {
            rows.pop();
            next_token = rows[rows.len() - 1].seq.0.to_string();
        }
        let mut rows = self.all_published(rows).await?;
        // A job may have moved on during the wait.
        if let Selection::Status(status) = selection {
            rows.retain(|job| job.status() == *status);
        }
        Ok(JobsPage { rows, next_token })
    }

    pub async fn count_needing(&self, attention: Attention) -> Result<u32> {
        self.database.read().await?.count_needing(attention).await
    }

    pub async fn inputs(&self, job: &JobRow) -> Result<Inputs> {
        self.database.read().await?.inputs(job.seq).await
    }

    /// As [`Self::published`], with one wait for all.
    async fn all_published(&self, mut rows: Vec<JobRow>) -> Result<Vec<JobRow>> {
        if !rows.iter().any(|job| job.unpublished > 0) {
            return Ok(rows);
        }
        if rows.iter().any(|job| self.publishing.is_pending(job)) {
            self.publishing.wait_for_pass().await?;
        }
        for job in &mut rows {
            if job.unpublished > 0 {
                *job = self.published(self.row(job.seq).await?).await?;
            }
        }
        Ok(rows)
    }

    /// The job as this row has it, with the publisher's error if there is one.
    pub async fn view(&self, job: &JobRow) -> Result<Job> {
        self.view_with(&mut self.database.read().await?, job).await
    }

    async fn view_with(&self, db: &mut Reader, job: &JobRow) -> Result<Job> {
        let mut view = self.stored_view(db, job).await?;
        if let Some(error) = self.publishing.failure_of(job) {
            view.warnings.push(error.message);
        }
        Ok(view)
    }

    /// What a result file holds.
    pub async fn stored_view(&self, db: &mut Reader, job: &JobRow) -> Result<Job> {
        let spent = db.job_spend(job.seq).await?;
        let mut view = Job {
            job_id: job.id.to_string(),
            status: job.status().into(),
            outcome: job.outcome().into(),
            reason: self.reason(db, job).await?,
            goal: job.goal.clone(),
            worker: job.worker_name.clone().unwrap_or_default(),
            limits: Some(job.limits),
            progress: Some(job.progress.clone()),
            llm_calls: spent.calls,
            usage: Some(spent.usage()),
            questions: db.questions(job.seq).await?,
            submitted_at: job.submitted_at.clone(),
            ended_at: job.ended_at.clone().unwrap_or_default(),
            strategy: job.strategy,
            relation: job.relation().into(),
            followed_by: db.followers(job.seq).await?,
            ..Job::default()
        };
        if job.has_branch() && !job.is_discarded() {
            view.branch = match job.branch.as_str() {
                "" => job.id.branch(),
                delivered_to => delivered_to.into(),
            };
        }
        if let Some(earlier) = job.follows {
            view.follows = db.job(earlier).await?.id.to_string();
        }
        if !view.branch.is_empty() {
            view.publication = db.publication(&view.branch).await?;
        }
        if job.delivered && !job.is_discarded() {
            view.commit = job.commit_id.clone();
        }
        let has_left_branch = view.branch.is_empty() && !job.commit_id.is_empty();
        if has_left_branch && job.status().has_ended() && !job.is_discarded() {
            let branch = &job.branch;
            let warning =
                format!("its earlier result is still on {branch}; `discard` removes that");
            view.warnings.push(warning);
        }
        if !job.delivery_error.is_empty() {
            view.warnings.push(job.delivery_error.clone());
        }
        Ok(view)
    }

    async fn reason(&self, db: &mut Reader, job: &JobRow) -> Result<String> {
        if job.status() == Status::Queued {
            return self.reason_for_waiting(db, job).await;
        }
        if job.hold_requested {
            return Ok(format!(
                "to be held before its next model call: {}",
                job.reason
            ));
        }
        if job.is_discarded() {
            return Ok("discarded".into());
        }
        if job.is_set_aside() {
            let followers = db.followers(job.seq).await?;
            if !followers.is_empty() {
                return Ok(format!("followed up by {}", text::list(followers, 3)));
            }
        }
        if job.has_branch() && !job.delivered {
            return Ok("its branch waits for `fetch`".into());
        }
        if job.is_accepted() {
            return Ok("accepted by a person".into());
        }
        Ok(job.reason.clone())
    }

    /// It is worked out when it is asked for, so it is never stale.
    async fn reason_for_waiting(&self, db: &mut Reader, job: &JobRow) -> Result<String> {
        if let Some(awaited) = job.awaited() {
            let awaited = db.job(awaited).await?;
            let mut reason = format!("waiting for {} to pass", awaited.id);
            if awaited.status().has_ended() && !awaited.has_passed() {
                let status = awaited.status().name();
                reason +=
                    &format!(". That job is {status}: `revise` or `retry` it, or cancel this");
            }
            return Ok(reason);
        }
        if let Some(cap) = self.budget.cap_reached(db).await? {
            return Ok(cap);
        }
        // Without a service no worker is online, so the last one's word says more.
        if self.mode != Mode::Service && !job.reason.is_empty() {
            return Ok(job.reason.clone());
        }
        let obstacle = self.fleet.obstacle(&job.needs);
        Ok(obstacle.unwrap_or_else(|| job.reason.clone()))
    }

    /// The next page of the job's log.
    pub async fn events_after(&self, job: JobSeq, sequence: i64) -> Result<Vec<Event>> {
        self.database
            .read()
            .await?
            .job_events_after(job, sequence)
            .await
    }

    /// The latest lines of the job's log before this one, oldest first.
    pub async fn events_before(&self, job: JobSeq, sequence: i64, most: u32) -> Result<Vec<Event>> {
        let mut db = self.database.read().await?;
        db.job_events_before(job, sequence, most).await
    }

    /// One line of the job's log, with its `whole`.
    pub async fn whole_event(&self, job: JobSeq, sequence: i64) -> Result<Event> {
        let mut db = self.database.read().await?;
        let whole = db.whole_of_event(job, sequence).await?;
        let mut latest = db
            .job_events_before(job, sequence.saturating_add(1), 1)
            .await?;
        match (latest.pop(), whole) {
            (Some(event), Some(whole)) => Ok(Event { whole, ..event }),
            _ => Err(Error::new(
                ErrorKind::NotFound,
                "the job's log has no such line, or has been removed for age",
            )),
        }
    }

    /// Changes whenever a job or its log may have.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.database.commits()
    }
}

fn start_of_page(page_token: &str) -> Result<JobSeq> {
    if page_token.is_empty() {
        return Ok(JobSeq::AFTER_ALL);
    }
    page_token.parse().map(JobSeq).map_err(|cause| {
        let message = "page_token must be the next_page_token of an earlier reply";
        Error::bad_input(message).with_source(cause)
    })
}
