//! The buttons of a job's page.

use std::sync::Arc;

use agentloop_proto::v1::RetryJobRequest;
use agentloop_proto::{Error, ErrorKind, JobId, Result};
use axum::extract::{Path, State};
use axum::response::Redirect;
use axum::{Extension, Form};
use serde::Deserialize;

use crate::parts::Parts;
use crate::queue::access::Caller;
use crate::web::page::ErrorPage;

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Action {
    Hold,
    Resume,
    Cancel,
    Answer,
    Discard,
    Retry,
}

#[derive(Deserialize)]
pub struct ActionPath {
    session: String,
    job: String,
    verb: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    reason: String,
    question_id: u32,
    answer: String,
}

pub async fn act(
    State(parts): State<Arc<Parts>>,
    Extension(caller): Extension<Caller>,
    Path(path): Path<ActionPath>,
    Form(fields): Form<Fields>,
) -> Result<Redirect, ErrorPage> {
    let Ok(action) = path.verb.parse() else {
        return Err(Error::new(ErrorKind::NotFound, "there is no such action").into());
    };
    // Spawned, so that a closed tab cannot stop it half way.
    let task = tokio::spawn(perform(parts, caller, path.job, action, fields));
    let performed = task.await.map_err(Error::from)?;
    let job_id = performed?;
    Ok(Redirect::to(&format!("/{}/job/{job_id}", path.session)))
}

/// Returns the job to show next.
async fn perform(
    parts: Arc<Parts>,
    caller: Caller,
    job_id: String,
    action: Action,
    fields: Fields,
) -> Result<JobId> {
    let job = parts.jobs.before_verb(&job_id).await?;
    match action {
        Action::Hold => parts.verbs.hold(&job, &fields.reason).await?,
        Action::Resume => parts.verbs.resume(&job).await?,
        Action::Cancel => parts.verbs.cancel(&job).await?,
        Action::Answer => {
            let answer = fields.answer.replace("\r\n", "\n");
            parts
                .verbs
                .answer(&job, fields.question_id, &answer)
                .await?;
        }
        Action::Discard => {
            parts.clearing.discard(&job, false).await?;
        }
        Action::Retry => {
            let request = RetryJobRequest::default();
            return Ok(parts.intake.retry(&caller, &job, request).await?.id);
        }
    }
    parts.jobs.after_verb(&job).await?;
    Ok(job.id)
}
