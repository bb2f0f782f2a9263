//! Jobs and the service as callers see them.

use agentloop_proto::v1::{
    GetStatusResponse, GetUsageRequest, Job, ListJobsRequest, ListJobsResponse, Status, UsageRow,
};
use agentloop_proto::{Error, Result, VERSION};

use crate::store::{Cleared, JobRow, JobSeq, Reader};
use crate::{Core, Mode};

impl Core {
    /// Finds a job, after taking in what was typed into its questions file and delivering its result. So nobody sees
    /// a job as done and then misses its branch.
    pub async fn settled_job(&self, job_id: &str) -> Result<JobRow> {
        Ok(self.settle(job_id).await?.0)
    }

    async fn settle(&self, job_id: &str) -> Result<(JobRow, Option<String>)> {
        let job = self.store.read().await?.find_job(job_id).await?;
        let problem = self.sync_questions(&job).await?.problem;
        let mut job = self.store.read().await?.job(job.seq).await?;
        if job.unpublished > 0 {
            self.report(self.publish_results().await);
            job = self.store.read().await?.job(job.seq).await?;
        }
        Ok((job, problem))
    }

    pub async fn get_job(&self, job_id: &str) -> Result<Job> {
        let (job, problem) = self.settle(job_id).await?;
        let mut view = self.view(&mut self.store.read().await?, job).await?;
        view.warnings.extend(problem);
        Ok(view)
    }

    pub async fn list_jobs(&self, request: ListJobsRequest) -> Result<ListJobsResponse> {
        let before = match &*request.page_token {
            "" => i64::MAX,
            token => token.parse().map_err(|_| {
                Error::bad_input("page_token must be the next_page_token of an earlier reply")
            })?,
        };
        let size = if request.page_size == 0 {
            50
        } else {
            request.page_size.min(1000)
        };
        let status = Some(request.status()).filter(|status| *status != Status::Unspecified);
        self.report(self.publish_results().await);
        let mut db = self.store.read().await?;
        let mut rows = db.jobs_before(JobSeq(before), status, size + 1).await?;
        let has_more = rows.len() > size as usize;
        rows.truncate(size as usize);
        let next_page_token = rows
            .last()
            .filter(|_| has_more)
            .map(|job| job.seq.0.to_string())
            .unwrap_or_default();
        let mut jobs = Vec::new();
        for job in rows {
            jobs.push(self.view(&mut db, job).await?);
        }
        Ok(ListJobsResponse {
            jobs,
            next_page_token,
        })
    }

    pub async fn view(&self, db: &mut Reader, job: JobRow) -> Result<Job> {
        let spent = db.job_spend(job.seq).await?;
        let is_discarded = job.cleared == Some(Cleared::Discarded);
        Ok(Job {
            job_id: job.id.to_string(),
            status: job.status().into(),
            outcome: job.outcome().into(),
            reason: self.reason(db, &job).await?,
            llm_calls: spent.calls,
            usage: Some(spent.usage()),
            questions: db.questions(job.seq).await?,
            branch: if job.has_branch() && !is_discarded {
                job.id.branch()
            } else {
                String::new()
            },
            commit: if job.delivered && !is_discarded {
                job.commit_id
            } else {
                String::new()
            },
            strategy: job.strategy,
            goal: job.goal,
            worker: job.worker_name.unwrap_or_default(),
            limits: Some(job.limits),
            progress: Some(job.progress),
            submitted_at: job.submitted_at,
            ended_at: job.ended_at.unwrap_or_default(),
            warnings: Some(job.delivery_error)
                .filter(|error| !error.is_empty())
                .into_iter()
                .collect(),
        })
    }

    /// A queued job's reason is worked out when it is asked for, so it is never stale.
    async fn reason(&self, db: &mut Reader, job: &JobRow) -> Result<String> {
        let last_word = Some(job.reason.clone()).filter(|reason| !reason.is_empty());
        Ok(match job.status() {
            Status::Queued => match self.cap_reached(db).await? {
                Some(cap) => cap,
                None if self.config.mode == Mode::Service => self
                    .fleet
                    .obstacle(&job.needs)
                    .or(last_word)
                    .unwrap_or_default(),
                None => last_word
                    .or_else(|| self.fleet.obstacle(&job.needs))
                    .unwrap_or_default(),
            },
            Status::Running if job.hold_requested => {
                format!("to be held at the end of the round: {}", job.reason)
            }
            _ if job.cleared == Some(Cleared::Discarded) => "discarded".into(),
            _ if job.has_branch() && !job.delivered => "its branch waits for `fetch`".into(),
            _ => job.reason.clone(),
        })
    }

    pub async fn status(&self) -> Result<GetStatusResponse> {
        let mut db = self.store.read().await?;
        let day = self.day(db.now);
        let spent = self.spent_today(&mut db).await?;
        let stop = self.config.root.stop_file();
        Ok(GetStatusResponse {
            running: self.config.mode == Mode::Service,
            jobs: db.status_counts().await?.into_iter().collect(),
            calls_today: spent.calls,
            daily_cap: self.config.caps.calls,
            cost_today_usd: spent
                .usage()
                .cost_usd
                .map(agentloop_report::summary::round_dollars),
            daily_cost_cap_usd: self.config.caps.cost_usd,
            waiting_for: match self.cap_reached(&mut db).await? {
                _ if stop.exists() => format!("{} is there; delete it to go on", stop.display()),
                cap => cap.unwrap_or_default(),
            },
            workers_online: self.fleet.online_count() as u32,
            version: VERSION.into(),
            day,
        })
    }

    pub async fn usage(&self, request: GetUsageRequest) -> Result<Vec<UsageRow>> {
        let mut db = self.store.read().await?;
        if !request.job_id.is_empty() {
            let job = db.find_job(&request.job_id).await?;
            return db.job_usage(job.seq).await;
        }
        let days = if request.days == 0 {
            30
        } else {
            request.days.min(36_500)
        };
        let first = self
            .zone
            .to_datetime(db.now)
            .date()
            .saturating_sub(jiff::Span::new().days(days - 1));
        db.usage_since(&first.to_string()).await
    }
}
