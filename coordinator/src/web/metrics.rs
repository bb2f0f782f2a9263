//! Prometheus gauges. They hold counts only, and no text from a job.

use std::sync::Arc;

use axum::{
    extract::State,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};

use super::Problem;
use crate::Core;
use crate::store::TokenKind;

pub async fn for_operators(
    State(core): State<Arc<Core>>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let bearer = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    core.access
        .identify(bearer.unwrap_or_default(), core.now())?
        .may_act_as(TokenKind::Operator)?;
    for_anyone(State(core)).await
}

pub async fn for_anyone(State(core): State<Arc<Core>>) -> Result<Response, Problem> {
    let status = core.status().await?;
    let runnable = if status.waiting_for.is_empty() {
        status.jobs.get("queued").copied().unwrap_or(0)
    } else {
        0
    };
    let gauges = [
        (
            "queue_depth",
            "Queued jobs that no cap or STOP file holds back.",
            Some(runnable.into()),
        ),
        (
            "workers_online",
            "Workers that have been heard from within a lease.",
            Some(status.workers_online.into()),
        ),
        (
            "calls_today",
            "Model calls since midnight.",
            Some(status.calls_today.into()),
        ),
        (
            "daily_cap_calls",
            "The daily cap on calls.",
            Some(status.daily_cap.into()),
        ),
        (
            "cost_today_usd",
            "Dollars since midnight; absent while a price is unknown.",
            status.cost_today_usd,
        ),
        (
            "daily_cap_usd",
            "The daily cap on dollars, if there is one.",
            status.daily_cost_cap_usd,
        ),
    ];
    let heading = |name: &str, help: &str| {
        format!("# HELP agentloop_{name} {help}\n# TYPE agentloop_{name} gauge\n")
    };
    let mut text = heading("jobs", "Jobs by status.");
    text.extend(
        status
            .jobs
            .iter()
            .map(|(status, count)| format!("agentloop_jobs{{status=\"{status}\"}} {count}\n")),
    );
    text.extend(gauges.into_iter().filter_map(|(name, help, value)| {
        Some(format!(
            "{}agentloop_{name} {}\n",
            heading(name, help),
            value?
        ))
    }));
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text).into_response())
}
