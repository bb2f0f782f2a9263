//! The first page: the day's use, the workers and the jobs.

use std::sync::Arc;

use agentloop_proto::WorkerState;
use agentloop_proto::v1::{
    GetStatusResponse, GetUsageRequest, ListJobsRequest, Status, Usage, UsageRow, Worker,
};
use agentloop_text as text;
use askama::Template;
use axum::extract::{Path, Query, State};
use jiff::Span;
use jiff::civil::Date;
use serde::Deserialize;

use crate::parts::Parts;
use crate::web::page::{Page, render};
use crate::web::shown_job::ShownJob;

const JOBS_SHOWN: u32 = 30;
const CHART_DAYS: u32 = 14;
/// In percent, so that a day without calls still shows.
const LOWEST_BAR: f64 = 1.5;

#[derive(Template)]
#[template(path = "queue.html")]
struct QueuePage {
    session: String,
    status: GetStatusResponse,
    filter: String,
    jobs: Vec<ShownJob>,
    next_page: String,
    workers: Vec<Worker>,
    chart: Chart,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    status: String,
    page: String,
}

pub async fn show(
    State(parts): State<Arc<Parts>>,
    Path(session): Path<String>,
    Query(filter): Query<Filter>,
) -> Page {
    let wanted = if filter.status.is_empty() {
        Status::Unspecified
    } else {
        filter.status.parse()?
    };
    let jobs_request = ListJobsRequest {
        status: wanted.into(),
        page_size: JOBS_SHOWN,
        page_token: filter.page,
    };
    let listed = parts.views.list(jobs_request).await?;
    let usage_request = GetUsageRequest {
        days: CHART_DAYS,
        job_id: String::new(),
    };
    let usage = parts.reports.usage(usage_request).await?;
    let mut workers = parts.workers.list().await?;
    workers.sort_by_key(|worker| worker.known_state() == Some(WorkerState::Offline));
    render(&QueuePage {
        session,
        status: parts.reports.status().await?,
        filter: filter.status,
        jobs: listed.jobs.into_iter().map(ShownJob::from).collect(),
        next_page: listed.next_page_token,
        workers,
        chart: Chart::new(&usage, parts.reports.today()),
    })
}

fn is_paused(worker: &Worker) -> bool {
    worker.known_state() == Some(WorkerState::Paused)
}

struct Chart {
    /// Oldest first.
    bars: Vec<Bar>,
    /// False if a price is unknown. The bars then show calls.
    shows_cost: bool,
}

struct Bar {
    day: String,
    calls: u32,
    usage: Usage,
    /// In percent of the tallest.
    height: f64,
}

impl Chart {
    fn new(rows: &[UsageRow], today: Date) -> Self {
        let mut bars = Vec::new();
        for days_back in (0..CHART_DAYS).rev() {
            let day = today.saturating_sub(Span::new().days(days_back));
            bars.push(Bar::of_day(day.to_string(), rows));
        }
        let shows_cost = bars.iter().all(|bar| bar.usage.cost_usd.is_some());
        let sizes = bars.iter().map(|bar| bar.size(shows_cost));
        let tallest = sizes.fold(f64::MIN_POSITIVE, f64::max);
        for bar in &mut bars {
            bar.height = LOWEST_BAR.max(bar.size(shows_cost) / tallest * 100.0);
        }
        Self { bars, shows_cost }
    }
}

impl Bar {
    fn of_day(day: String, rows: &[UsageRow]) -> Self {
        let mut calls = 0;
        let mut usage = Usage::FREE;
        for row in rows.iter().filter(|row| row.day == day) {
            calls += row.calls;
            usage = usage + row.usage.unwrap_or(Usage::FREE);
        }
        Self {
            day,
            calls,
            usage,
            height: 0.0,
        }
    }

    fn size(&self, by_cost: bool) -> f64 {
        match self.usage.cost_usd {
            Some(cost) if by_cost => cost,
            _ => self.calls.into(),
        }
    }
}
