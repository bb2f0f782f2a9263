//! The web page. It is rendered here, works without scripts, and acts through the same operations as the verbs.

mod metrics;
mod pages;
mod runs;
mod sessions;

use std::net::SocketAddr;
use std::sync::Arc;

use agentloop_proto::{Context, Error, ErrorKind, Result};
use axum::{
    Form, Router,
    extract::{Path, State},
    http::{HeaderValue, header},
    middleware,
    response::{Redirect, Response},
    routing::{get, post},
};
use pages::Problem;
use serde::Deserialize;
pub use sessions::Sessions;
use tokio::{net::TcpListener, task::JoinSet};

use crate::Core;

pub async fn serve(core: &Arc<Core>, tasks: &mut JoinSet<()>) -> Result<()> {
    let signed_in = Router::new()
        .route("/{session}/", get(pages::queue))
        .route("/{session}/runs", get(runs::page))
        .route("/{session}/job/{job}", get(pages::job))
        .route("/{session}/job/{job}/{verb}", post(act))
        .route_layer(middleware::from_fn_with_state(
            core.clone(),
            sessions::require,
        ));
    let asset = |kind: &'static str, content: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind)], content))
    };
    let site = signed_in
        .route("/login/{code}", get(sessions::sign_in))
        .route("/metrics", get(metrics::for_operators))
        .route(
            "/page.css",
            asset("text/css", include_str!("../../templates/page.css")),
        )
        .route(
            "/page.js",
            asset("text/javascript", include_str!("../../templates/page.js")),
        )
        .fallback(async || sessions::not_signed_in())
        .layer(middleware::map_response(harden));
    let address = listen(core, core.config.web, site, tasks).await?;
    core.sessions.address.get_or_init(|| address);
    if let Some(address) = core.config.metrics {
        listen(
            core,
            address,
            Router::new().route("/metrics", get(metrics::for_anyone)),
            tasks,
        )
        .await?;
    }
    Ok(())
}

async fn listen(
    core: &Arc<Core>,
    address: SocketAddr,
    routes: Router<Arc<Core>>,
    tasks: &mut JoinSet<()>,
) -> Result<SocketAddr> {
    let taken = |error| {
        Error::new(
            ErrorKind::NeedsPerson,
            format!("cannot listen on {address}: {error}. Choose another address"),
        )
    };
    let listener = TcpListener::bind(address).await.map_err(taken)?;
    let (bound, core) = (listener.local_addr().map_err(taken)?, core.clone());
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
    tasks.spawn(async move {
        core.report(
            axum::serve(listener, routes.with_state(core.clone()))
                .await
                .context("the web server stopped"),
        )
    });
    Ok(bound)
}

/// Even if text were to get through unescaped, it could run nothing and load nothing.
async fn harden(mut response: Response) -> Response {
    let policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; form-action 'self'; base-uri 'self'; frame-ancestors 'none'";
    let headers = [
        ("content-security-policy", policy),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ];
    for (name, value) in headers {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    reason: String,
    question_id: u32,
    answer: String,
}

async fn act(
    State(core): State<Arc<Core>>,
    axum::Extension(caller): axum::Extension<crate::access::Caller>,
    Path((session, job_id, verb)): Path<(String, String, String)>,
    Form(fields): Form<Fields>,
) -> Result<Redirect, Problem> {
    let acting = async move {
        Ok::<_, Error>(match &*verb {
            "hold" => core.hold(&job_id, &fields.reason).await?.job_id,
            "resume" => core.resume(&job_id).await?.job_id,
            "cancel" => core.cancel(&job_id).await?.job_id,
            "answer" => {
                core.answer(
                    &job_id,
                    fields.question_id,
                    &fields.answer.replace("\r\n", "\n"),
                )
                .await?
                .job_id
            }
            "discard" => core.discard(&job_id).await?.job.unwrap_or_default().job_id,
            "retry" => core
                .retry(
                    &caller,
                    agentloop_proto::v1::RetryJobRequest {
                        job_id,
                        ..Default::default()
                    },
                )
                .await?
                .0
                .to_string(),
            _ => return Err(Error::new(ErrorKind::NotFound, "there is no such action")),
        })
    };
    // Spawned, so that a closed tab cannot stop it half way.
    let job_id = tokio::spawn(acting).await.map_err(Error::from)??;
    Ok(Redirect::to(&format!("/{session}/job/{job_id}")))
}
