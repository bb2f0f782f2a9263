//! A job as the templates use it.

use agentloop_proto::v1::{Job, Limits, Outcome, Progress, Question, Status, Usage};

/// A job with its optional parts filled in.
pub struct ShownJob {
    pub job: Job,
    pub progress: Progress,
    pub limits: Limits,
    pub usage: Usage,
}

impl From<Job> for ShownJob {
    fn from(job: Job) -> Self {
        Self {
            progress: job.progress.clone().unwrap_or_default(),
            limits: job.limits.unwrap_or_default(),
            usage: job.usage.unwrap_or_default(),
            job,
        }
    }
}

impl ShownJob {
    pub fn status(&self) -> &'static str {
        self.job.status().name()
    }

    /// Its outcome, or its status while it has none.
    pub fn label(&self) -> String {
        match self.job.outcome() {
            Outcome::Unspecified => as_words(self.status()),
            outcome => as_words(outcome.name()),
        }
    }

    pub fn has_open_questions(&self) -> bool {
        self.job.questions.iter().any(Question::is_open)
    }

    pub fn can_be_held(&self) -> bool {
        matches!(self.job.status(), Status::Queued | Status::Running)
    }

    pub fn can_be_resumed(&self) -> bool {
        matches!(self.job.status(), Status::Held | Status::NeedsHuman)
    }

    pub fn can_be_cancelled(&self) -> bool {
        self.can_be_resumed() || self.job.status() == Status::Queued
    }
}

/// Such as "max rounds" for `MAX_ROUNDS`.
pub fn as_words(name: &str) -> String {
    name.to_lowercase().replace('_', " ")
}
