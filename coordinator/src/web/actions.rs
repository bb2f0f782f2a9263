//! The buttons. Each posts a verb, and the jobs that it is for.

use std::sync::Arc;

use agentloop_proto::v1::{RebaseJobRequest, RetryJobRequest, ReviseJobRequest};
use agentloop_proto::{Error, JobId, Result, digest, random_secret};
use agentloop_text as text;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect};
use axum::{Extension, Form};
use serde::Deserialize;

use crate::parts::Parts;
use crate::queue::access::Caller;
use crate::store::job_row::JobRow;
use crate::web::problem::{Answer, Problem};
use crate::web::site::{OnSite, Site};
use crate::web::visit::Visit;

const MAX_JOBS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Hold,
    Resume,
    Cancel,
    Answer,
    Accept,
    Seen,
    Unseen,
    Discard,
    Retry,
    Revise,
    Rebase,
    /// A new goal, on the job's project.
    Goal,
}

#[derive(Deserialize)]
pub struct VerbPath {
    verb: Verb,
}

struct Order {
    verb: Verb,
    jobs: Vec<String>,
    once: String,
    question_id: u32,
    /// An answer, a goal, or what a revision is to do.
    text: String,
}

impl Order {
    /// A field may come several times. Each `comment` follows the `place` that it is about.
    fn of(verb: Verb, fields: Vec<(String, String)>) -> Self {
        let mut order = Self {
            verb,
            jobs: Vec::new(),
            once: random_secret(),
            question_id: 0,
            text: String::new(),
        };
        let mut place = String::new();
        let mut comments = Vec::new();
        for (name, value) in fields {
            let value = value.replace("\r\n", "\n").trim().to_owned();
            match name.as_str() {
                "job" => order.jobs.push(value),
                "once" => order.once = value,
                "question" => order.question_id = value.parse().unwrap_or_default(),
                "text" => order.text = value,
                "place" => place = value,
                "comment" if !value.is_empty() => comments.push((place.clone(), value)),
                _ => {}
            }
        }
        // The first line becomes the job's title, and its commit's subject.
        if let Some((_, first)) = comments.first()
            && order.text.is_empty()
        {
            order.text = format!("Follow the review: {}", text::one_line(first, 150));
        }
        for (place, comment) in comments {
            order.text += &format!("\n\n{place}\n{comment}");
        }
        order
    }

    fn key_for(&self, job: &str) -> String {
        let Self {
            verb,
            once,
            question_id,
            text,
            ..
        } = self;
        digest(format!("{once} {verb:?} {job} {question_id} {text}"))
    }
}

pub async fn act(
    State(site): OnSite,
    Extension(at): Extension<Visit>,
    Path(VerbPath { verb }): Path<VerbPath>,
    Form(fields): Form<Vec<(String, String)>>,
) -> Answer {
    let order = Order::of(verb, fields);
    let typed = order.text.clone();
    // Spawned, so that a closed tab cannot stop it half way.
    let task = tokio::spawn(carry_out(site, at, order));
    match task.await.map_err(Error::from)? {
        Ok(next_page) => Ok(Redirect::to(&next_page).into_response()),
        Err(error) => Err(Problem { error, typed }),
    }
}

/// Returns the address to show next. A job that refuses holds up no other.
async fn carry_out(site: Arc<Site>, at: Visit, order: Order) -> Result<String> {
    if order.jobs.is_empty() || order.jobs.len() > MAX_JOBS {
        let message = format!("tick at least one job first, and at most {MAX_JOBS}");
        return Err(Error::bad_input(message));
    }
    let caller = &at.require_session()?.caller;
    let mut results = Vec::new();
    let mut refusals = Vec::new();
    for job in &order.jobs {
        let key = order.key_for(job);
        let acting = perform(&site.parts, caller, &order, job, key.clone());
        match site.once.run(&key, acting).await {
            Ok(result) => results.push(result),
            Err(error) if order.jobs.len() == 1 => return Err(error),
            Err(error) => refusals.push(error.message),
        }
    }
    if !refusals.is_empty() {
        return Err(Error::refused(format!(
            "Done for {} of {} jobs. The others:\n{}",
            results.len(),
            order.jobs.len(),
            refusals.join("\n")
        )));
    }
    match &results[..] {
        [only] => page_after(&site.parts, &at, &order, only).await,
        _ => Ok(at.back()),
    }
}

/// Returns the job that it has made, or else the one that it was given.
async fn perform(
    parts: &Parts,
    caller: &Caller,
    order: &Order,
    job_id: &str,
    request_key: String,
) -> Result<JobId> {
    let job = parts.jobs.before_verb(job_id).await?;
    let text = order.text.clone();
    let made = match order.verb {
        Verb::Retry => {
            // The button may have been pressed in another tab.
            if let Some(retry) = parts.views.unfinished_retry(&job).await? {
                return Ok(retry.id);
            }
            let request = RetryJobRequest {
                request_key,
                ..Default::default()
            };
            parts.intake.retry(caller, &job, request).await?
        }
        Verb::Revise => {
            let request = ReviseJobRequest {
                text,
                request_key,
                ..Default::default()
            };
            parts.sequels.revise(caller, &job, request).await?
        }
        Verb::Rebase => {
            let request = RebaseJobRequest {
                request_key,
                ..Default::default()
            };
            parts.sequels.rebase(caller, &job, request).await?
        }
        Verb::Goal => parts.projects.queue_goal(&job, &text, request_key).await?,
        _ => {
            steer(parts, order, &job).await?;
            parts.jobs.after_verb(&job).await?;
            return Ok(job.id);
        }
    };
    Ok(made.id)
}

async fn steer(parts: &Parts, order: &Order, job: &JobRow) -> Result<()> {
    let verbs = &parts.verbs;
    match order.verb {
        Verb::Hold => verbs.hold(job, "").await,
        Verb::Resume => verbs.resume(job).await,
        Verb::Cancel => verbs.cancel_now(job).await,
        Verb::Answer => verbs.answer(job, order.question_id, &order.text).await,
        Verb::Accept => verbs.accept(job).await,
        Verb::Seen => verbs.mark_seen(job, true).await,
        Verb::Unseen => verbs.mark_seen(job, false).await,
        Verb::Discard => parts.clearing.discard(job, false).await.map(drop),
        Verb::Retry | Verb::Revise | Verb::Rebase | Verb::Goal => unreachable!("these make a job"),
    }
}

/// Mostly the page that the button is on.
async fn page_after(parts: &Parts, at: &Visit, order: &Order, job: &JobId) -> Result<String> {
    let its_page = at.job(job);
    Ok(match order.verb {
        Verb::Retry | Verb::Revise | Verb::Rebase | Verb::Goal => its_page,
        Verb::Seen if at.back() == its_page => format!("{}/", at.base()),
        Verb::Answer => {
            // The person must learn that the change does not follow what they have just said.
            let job = parts.jobs.get(job.as_str()).await?.view;
            let mut questions = job.questions.iter();
            let asked = questions.find(|asked| asked.question_id == order.question_id);
            let is_late = asked.is_some_and(|asked| job.was_made_before_answer(asked));
            if is_late { its_page } else { at.back() }
        }
        _ => at.back(),
    })
}
