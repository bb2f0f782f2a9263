//! The form for a new goal.

use agentloop_proto::Result;
use agentloop_spec::Spec;
use askama::Template;
use axum::Extension;
use axum::extract::{Query, State};
use serde::Deserialize;

use crate::queue::projects::Project;
use crate::web::problem::Answer;
use crate::web::shown_job::last_part;
use crate::web::site::OnSite;
use crate::web::visit::Visit;

#[derive(Template)]
#[template(path = "goal.html")]
struct GoalPage<'a> {
    at: &'a Visit,
    /// Each with the spec that a job on it would have.
    projects: Vec<(Project, Result<Spec>)>,
}

#[derive(Deserialize)]
pub struct Preferred {
    /// A job whose project is to come first.
    like: Option<String>,
}

pub async fn show(
    State(site): OnSite,
    Extension(at): Extension<Visit>,
    Query(preferred): Query<Preferred>,
) -> Answer {
    let parts = &site.parts;
    let mut known = parts.projects.list().await?;
    if let Some(job_id) = preferred.like {
        let its = parts
            .views
            .inputs(&parts.views.find(&job_id).await?)
            .await?;
        known.sort_by_key(|project| project.inputs.project() != its.project());
    }
    let mut projects = Vec::new();
    for project in known {
        let spec = project.with_goal("any").and_then(|inputs| inputs.spec());
        projects.push((project, spec));
    }
    Ok(at.show(&GoalPage { at: &at, projects })?)
}
