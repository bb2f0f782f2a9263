//! What a person can do to a job's state.

use agentloop_disk as disk;
use agentloop_proto::v1::{Job, Status};
use agentloop_proto::{Error, ErrorKind, Result};
use agentloop_text as text;

use crate::Core;
use crate::state::Change;

pub const MAX_ANSWER_BYTES: usize = 16 << 10;

impl Core {
    pub async fn hold(&self, job_id: &str, reason: &str) -> Result<Job> {
        let reason = if reason.trim().is_empty() {
            "held by a person".into()
        } else {
            text::shorten(reason, 2000)
        };
        self.steer(job_id, Change::Hold(reason.into())).await
    }

    pub async fn resume(&self, job_id: &str) -> Result<Job> {
        self.steer(job_id, Change::Resume).await
    }

    pub async fn cancel(&self, job_id: &str) -> Result<Job> {
        self.steer(job_id, Change::Cancel).await
    }

    async fn steer(&self, job_id: &str, change: Change) -> Result<Job> {
        // A result that awaits its branch gets it before the job moves on.
        let seq = self.settled_job(job_id).await?.seq;
        let _no_clearing_meanwhile = self.files.clearing.read().await;
        let mut db = self.store.write().await?;
        let mut job = db.job(seq).await?;
        // So that a request repeated after a lost reply leaves no second line in the log.
        let is_held_already = job.hold_requested || job.status() == Status::Held;
        if !(is_held_already && change == Change::Hold(job.reason.clone())) {
            db.change(&mut job, change.clone()).await?;
        }
        if change == Change::Resume {
            disk::remove(&self.config.root.job(&job.id).stop_file())?;
        }
        self.commit_changes(db, std::slice::from_ref(&job)).await?;
        self.get_job(job.id.as_str()).await
    }

    pub async fn answer(&self, job_id: &str, question_id: u32, answer: &str) -> Result<Job> {
        if answer.trim().is_empty() || answer.len() > MAX_ANSWER_BYTES {
            return Err(Error::bad_input(
                "an answer needs some text, and at most 16 KiB of it",
            ));
        }
        let job = self.settled_job(job_id).await?;
        let mut db = self.store.write().await?;
        if !db
            .answer_question(job.seq, question_id, answer.trim())
            .await?
        {
            let message = format!(
                "{} has no question {question_id}. `show` lists its questions",
                job.id
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        db.commit().await?;
        self.get_job(job.id.as_str()).await
    }
}
