//! Prometheus gauges. They hold counts only, and no text from a job.

use agentloop_proto::TokenKind;
use agentloop_proto::v1::{GetStatusResponse, Status};
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use crate::web::problem::Answer;
use crate::web::site::OnSite;
use crate::web::visit::header;

pub async fn for_operators(State(site): OnSite, headers: HeaderMap) -> Answer {
    let authorization = header(&headers, "authorization").unwrap_or_default();
    let caller = site.parts.access.identify(authorization)?;
    caller.require(TokenKind::Operator)?;
    for_anyone(State(site)).await
}

pub async fn for_anyone(State(site): OnSite) -> Answer {
    let text = gauges(&site.parts.reports.status().await?);
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], text).into_response())
}

fn gauges(status: &GetStatusResponse) -> String {
    let mut text = heading("jobs", "Jobs by status.");
    for (name, count) in &status.jobs {
        text += &format!("agentloop_jobs{{status=\"{name}\"}} {count}\n");
    }
    let runnable = match status.jobs.get(Status::Queued.name()) {
        Some(queued) if status.waiting_for.is_empty() => *queued,
        _ => 0,
    };
    text += &gauge(
        "queue_depth",
        "Queued jobs that no cap or STOP file holds back.",
        runnable,
    );
    let running = status.jobs.get(Status::Running.name()).unwrap_or(&0);
    text += &gauge(
        "slots_wanted",
        "The queue's depth plus the jobs that are running.",
        runnable + running,
    );
    text += &gauge(
        "workers_online",
        "Workers that have been heard from within a lease.",
        status.workers_online,
    );
    text += &gauge(
        "calls_today",
        "Model calls since midnight.",
        status.calls_today,
    );
    text += &gauge(
        "daily_cap_calls",
        "The daily cap on calls.",
        status.daily_cap,
    );
    if let Some(cost) = status.cost_today_usd {
        let help = "Dollars since midnight; absent while a price is unknown.";
        text += &gauge("cost_today_usd", help, cost);
    }
    if let Some(cap) = status.daily_cost_cap_usd {
        let help = "The daily cap on dollars, if there is one.";
        text += &gauge("daily_cap_usd", help, cap);
    }
    text
}

fn gauge(name: &str, help: &str, value: impl Into<f64>) -> String {
    format!("{}agentloop_{name} {}\n", heading(name, help), value.into())
}

fn heading(name: &str, help: &str) -> String {
    format!("# HELP agentloop_{name} {help}\n# TYPE agentloop_{name} gauge\n")
}
