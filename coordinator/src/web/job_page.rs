//! The page of one job, in the order of a review: what it claims, what it changed, and how it went.

use agentloop_files::repo::Prospect;
use agentloop_files::snapshot::Remark;
use agentloop_proto::v1::Status;
use agentloop_proto::{Context, Result};
use agentloop_spec::Spec;
use agentloop_text as text;
use askama::Template;
use axum::Extension;
use axum::extract::{Query, State};

use crate::web::changes::{Change, Since, Start, revised_by};
use crate::web::conversation::Conversation;
use crate::web::problem::Answer;
use crate::web::shown_job::ShownJob;
use crate::web::site::OnSite;
use crate::web::visit::{Visit, tagged};

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage<'a> {
    at: &'a Visit,
    it: ShownJob,
    spec: Spec,
    earlier: Option<ShownJob>,
    later: Vec<ShownJob>,
    /// `None` for a discarded job, whose files are read again only on request.
    change: Option<Result<Change>>,
    since: Since,
    is_revision: bool,
    conversation: Conversation,
}

pub async fn show(
    State(site): OnSite,
    Extension(at): Extension<Visit>,
    it: ShownJob,
    Query(Start { since, .. }): Query<Start>,
) -> Answer {
    let parts = &site.parts;
    let related = async |job_id: &str| ShownJob::of(parts, parts.views.find(job_id).await?).await;
    let mut earlier = None;
    if !it.job.follows.is_empty() {
        earlier = Some(related(&it.job.follows).await?);
    }
    let mut later = Vec::new();
    for job_id in &it.job.followed_by {
        later.push(related(job_id).await?);
    }
    let conversation = Conversation::before(parts, &it, i64::MAX).await?;

    // An open page asks each second, and working out the change is the costly part. The edits never
    // change without the job's progress.
    let labels = Vec::from_iter(earlier.iter().chain(&later).map(ShownJob::label));
    let state = (&it.job, it.row.is_seen, labels, conversation.end());
    let tag = at.tag_for(&format!("{state:?}"));
    if let Some(unchanged) = at.unchanged(&tag) {
        return Ok(unchanged);
    }
    let mut change = None;
    if !it.row.is_discarded() {
        change = Some(Change::of(parts, &it, since).await);
    }
    let page = JobPage {
        at: &at,
        spec: it.inputs.spec()?,
        since,
        is_revision: revised_by(parts, &it).await?.is_some(),
        it,
        earlier,
        later,
        change,
        conversation,
    };
    Ok(tagged(tag, page.render().context("cannot show the page")?))
}

#[derive(Template)]
#[template(path = "merge.html")]
struct MergePage<'a> {
    at: &'a Visit,
    it: ShownJob,
    prospect: Result<Option<Prospect>>,
}

/// A part of its own, since a merge takes its time in a large repository.
pub async fn merge(State(site): OnSite, Extension(at): Extension<Visit>, it: ShownJob) -> Answer {
    let prospect = site.parts.results.prospect(&it.row).await;
    Ok(at.show(&MergePage {
        at: &at,
        it,
        prospect,
    })?)
}
