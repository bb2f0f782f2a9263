//! A job as the templates use it.

use std::sync::Arc;

use agentloop_proto::v1::{Job, Limits, Outcome, Progress, Question, Status, TestNames, Usage};
use agentloop_proto::{Error, Result};
use agentloop_text as text;
use axum::extract::{FromRequestParts, Path};
use axum::http::request;
use serde::Deserialize;

use crate::current_jobs::CurrentJob;
use crate::parts::Parts;
use crate::queue::verbs::HELD_BY_A_PERSON;
use crate::state::Transition;
use crate::store::inputs::Inputs;
use crate::store::job_row::JobRow;
use crate::store::selections::Selection;
use crate::web::language::as_words;
use crate::web::problem::Problem;
use crate::web::site::Site;

/// A job with its optional parts filled in.
pub struct ShownJob {
    pub row: JobRow,
    pub job: Job,
    pub inputs: Inputs,
    pub progress: Progress,
    pub tests: TestNames,
    pub limits: Limits,
    pub usage: Usage,
}

pub struct ShownJobs {
    pub jobs: Vec<ShownJob>,
    /// Empty on the last page.
    pub next_token: String,
}

impl ShownJobs {
    pub async fn of(parts: &Parts, selection: &Selection, token: &str, size: u32) -> Result<Self> {
        let page = parts.views.select(selection, token, size).await?;
        let mut jobs = Vec::new();
        for row in page.rows {
            jobs.push(ShownJob::of(parts, row).await?);
        }
        Ok(Self {
            jobs,
            next_token: page.next_token,
        })
    }
}

#[derive(Deserialize)]
struct JobPath {
    job: String,
}

/// A handler that takes one gets the job that its address names.
impl FromRequestParts<Arc<Site>> for ShownJob {
    type Rejection = Problem;

    async fn from_request_parts(
        request: &mut request::Parts,
        site: &Arc<Site>,
    ) -> Result<Self, Problem> {
        let path = Path::<JobPath>::from_request_parts(request, site).await;
        let path = path.map_err(|why| Error::bad_input(why.body_text()))?;
        let row = site.parts.views.find(&path.job).await?;
        Ok(Self::of(&site.parts, row).await?)
    }
}

impl ShownJob {
    pub async fn of(parts: &Parts, row: JobRow) -> Result<Self> {
        let CurrentJob { row, view: job } = parts.jobs.show(row).await?;
        let progress = job.progress.clone().unwrap_or_default();
        Ok(Self {
            inputs: parts.views.inputs(&row).await?,
            tests: progress.test_names.clone().unwrap_or_default(),
            progress,
            limits: job.limits.unwrap_or_default(),
            usage: job.usage.unwrap_or_default(),
            row,
            job,
        })
    }

    pub fn id(&self) -> &str {
        &self.job.job_id
    }

    /// The first line of its goal.
    pub fn title(&self) -> String {
        let first_line = self.job.goal.trim().lines().next();
        text::one_line(first_line.unwrap_or_default(), 400)
    }

    pub fn project(&self) -> &str {
        last_part(self.inputs.project())
    }

    /// The class that gives its label a colour.
    pub fn colour(&self) -> &'static str {
        match self.row.is_discarded() {
            true => Status::Cancelled.name(),
            false => self.job.status().name(),
        }
    }

    /// Its outcome, or its status while it has none.
    pub fn label(&self) -> String {
        match self.job.outcome() {
            _ if self.row.is_discarded() => "discarded".into(),
            _ if self.row.is_accepted() => "accepted".into(),
            Outcome::Unspecified => as_words(self.job.status().name()),
            outcome => as_words(outcome.name()),
        }
    }

    /// When it ended, or else when it was submitted.
    pub fn time(&self) -> &str {
        self.row.ended_at.as_ref().unwrap_or(&self.job.submitted_at)
    }

    pub fn has_ended(&self) -> bool {
        self.job.status().has_ended()
    }

    pub fn has_passed(&self) -> bool {
        self.job.outcome() == Outcome::Passed
    }

    /// Why it stands where it does, unless its label says it all.
    pub fn reason(&self) -> &str {
        match self.job.reason.as_str() {
            "accepted by a person" | "discarded" => "",
            reason => reason
                .trim_end_matches(HELD_BY_A_PERSON)
                .trim_end_matches(": "),
        }
    }

    /// Whether its message tells why it did not pass.
    pub fn has_cause(&self) -> bool {
        self.job.outcome() != Outcome::Unspecified && !self.has_passed()
    }

    pub fn open_questions(&self) -> impl Iterator<Item = &Question> {
        self.job.questions.iter().filter(|asked| asked.is_open())
    }

    pub fn late_answers(&self) -> impl Iterator<Item = &Question> {
        let questions = self.job.questions.iter();
        questions.filter(|asked| self.job.was_made_before_answer(asked))
    }

    /// The text of a revision that makes up for those.
    pub fn wish_to_follow_answers(&self) -> String {
        let mut wish = "Follow the owner's answer".to_owned();
        for asked in self.late_answers() {
            let answer = asked.human_answer.as_deref().unwrap_or_default();
            wish += &format!("\n\nQuestion: {}\nAnswer: {answer}", asked.question);
        }
        wish
    }

    pub fn can_be_held(&self) -> bool {
        matches!(self.job.status(), Status::Queued | Status::Running) && !self.row.hold_requested
    }

    pub fn can_be_resumed(&self) -> bool {
        self.row.state_after(&Transition::Resume).is_ok()
    }

    pub fn can_be_cancelled(&self) -> bool {
        self.row.state_after(&Transition::CancelNow).is_ok()
    }

    pub fn can_be_accepted(&self) -> bool {
        self.row.state_after(&Transition::Accept).is_ok()
    }

    pub fn can_be_rebased(&self) -> bool {
        self.has_ended() && self.has_changes() && self.inputs.repo_here().is_some()
    }

    /// Whether its commit is on a branch that an earlier job began.
    pub fn shares_branch(&self) -> bool {
        !self.job.branch.is_empty() && self.job.branch != self.row.id.branch()
    }

    pub fn has_changes(&self) -> bool {
        !self.progress.files_changed.is_empty()
    }
}

/// Of a path on any system.
pub fn last_part(path: &str) -> &str {
    let mut parts = path.rsplit(['/', '\\']);
    parts.find(|part| !part.is_empty()).unwrap_or_default()
}
