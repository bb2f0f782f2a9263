//! A job as it stands now: the queue's row, once the publisher has tried it, with the answers in
//! its questions file. Both gRPC and the pages find jobs through here.

use agentloop_proto::Result;
use agentloop_proto::v1::Job;

use crate::questions::exchange::Questions;
use crate::queue::job_views::JobViews;
use crate::store::job_row::JobRow;

pub struct CurrentJobs {
    pub views: JobViews,
    pub questions: Questions,
}

pub struct CurrentJob {
    pub row: JobRow,
    pub view: Job,
}

impl CurrentJobs {
    /// It writes nothing.
    pub async fn get(&self, job_id: &str) -> Result<CurrentJob> {
        let row = self.views.find(job_id).await?;
        self.show(row).await
    }

    /// It writes nothing.
    pub async fn show(&self, row: JobRow) -> Result<CurrentJob> {
        let row = self.views.published(row).await?;
        let mut view = self.views.view(&row).await?;
        if !view.questions.is_empty() {
            let peeked = self.questions.peek(&row).await?;
            view.questions = peeked.questions;
            view.warnings.extend(peeked.problem);
        }
        Ok(CurrentJob { row, view })
    }

    /// Finds the job that a verb is to act on. Typed answers are taken in first, and a result gets
    /// its branch before the job moves on.
    pub async fn before_verb(&self, job_id: &str) -> Result<JobRow> {
        let job = self.views.find(job_id).await?;
        self.catch_up(&job).await
    }

    /// The job for a verb's reply. The root's files show the verb's effect by then.
    pub async fn after_verb(&self, job: &JobRow) -> Result<Job> {
        let row = self.catch_up(job).await?;
        Ok(self.show(row).await?.view)
    }

    async fn catch_up(&self, job: &JobRow) -> Result<JobRow> {
        self.questions.sync(job).await?;
        let row = self.views.row(job.seq).await?;
        self.views.published(row).await
    }
}
