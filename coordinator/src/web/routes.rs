//! Every address of the page.

use std::sync::Arc;

use agentloop_proto::{Error, ErrorKind};
use axum::routing::{get, post};
use axum::{Router, middleware};

use crate::web::problem::Problem;
use crate::web::site::Site;
use crate::web::{
    actions, assets, changes, conversation, door, front_page, goal_page, job_page, list_page,
    metrics, runs_page, sign_in,
};

pub fn of_page(site: Arc<Site>) -> Router {
    let signed_in = Router::new()
        .route("/{session}/", get(front_page::show))
        .route("/{session}/jobs", get(list_page::show))
        .route("/{session}/new", get(goal_page::show))
        .route("/{session}/runs", get(runs_page::show))
        .route("/{session}/job/{job}", get(job_page::show))
        .route("/{session}/job/{job}/merge", get(job_page::merge))
        .route("/{session}/job/{job}/patch", get(changes::patch))
        .route("/{session}/job/{job}/files", get(changes::files))
        .route("/{session}/job/{job}/lines", get(changes::lines))
        .route("/{session}/job/{job}/log", get(conversation::earlier))
        .route("/{session}/job/{job}/whole", get(conversation::whole))
        .route("/{session}/do/{verb}", post(actions::act))
        .route("/{session}/language", post(sign_in::choose_language))
        .route("/{session}/sign-out", post(sign_in::sign_out))
        .fallback(async || Problem::from(Error::new(ErrorKind::NotFound, "there is no such page")))
        .layer(middleware::from_fn(door::require_session));
    signed_in
        // A link checker asks with HEAD, and must not use the link up.
        .route("/login/{code}", get(sign_in::sign_in).head(async || ()))
        .route("/metrics", get(metrics::for_operators))
        .route("/page.css", get(assets::style))
        .route("/page.js", get(assets::script))
        .layer(middleware::from_fn_with_state(site.clone(), door::let_in))
        .with_state(site)
}

pub fn of_metrics(site: Arc<Site>) -> Router {
    Router::new()
        .route("/metrics", get(metrics::for_anyone))
        .with_state(site)
}
