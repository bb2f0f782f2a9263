//! What each page shows. The templates escape every value.

use std::sync::Arc;

use agentloop_proto::v1::{
    DiffJobResponse, Event, FileChange, GetStatusResponse, GetUsageRequest, Job, Limits,
    ListJobsRequest, Outcome, Progress, Status, Usage, Worker,
};
use agentloop_proto::{Context, Error, ErrorKind, Result};
use agentloop_text as text;
use askama::Template;
use axum::{
    extract::{Path, Query, State},
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use serde::Deserialize;

use crate::Core;

const CHART_DAYS: i8 = 14;
const MAX_DIFF_LINES: usize = 5000;

pub type Page = Result<Html<String>, Problem>;

pub fn render(page: &impl Template) -> Page {
    Ok(Html(page.render().context("cannot show the page")?))
}

#[derive(Template)]
#[template(path = "problem.html")]
pub struct Problem {
    error: Error,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self { error }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = match self.error.kind {
            ErrorKind::BadInput => StatusCode::BAD_REQUEST,
            ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Refused => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Html(self.render().unwrap_or_default())).into_response()
    }
}

/// A job with its optional parts filled in.
struct Shown {
    job: Job,
    progress: Progress,
    limits: Limits,
    usage: Usage,
}

impl From<Job> for Shown {
    fn from(job: Job) -> Self {
        Self {
            progress: job.progress.clone().unwrap_or_default(),
            limits: job.limits.unwrap_or_default(),
            usage: job.usage.unwrap_or_default(),
            job,
        }
    }
}

impl Shown {
    fn status(&self) -> &'static str {
        self.job.status().name()
    }

    fn label(&self) -> String {
        let name = if self.job.outcome() == Outcome::Unspecified {
            self.status()
        } else {
            self.job.outcome().name()
        };
        name.to_lowercase().replace('_', " ")
    }

    fn open_questions(&self) -> usize {
        self.job
            .questions
            .iter()
            .filter(|asked| asked.is_open())
            .count()
    }

    fn is(&self, statuses: &str) -> bool {
        statuses.split(' ').any(|status| status == self.status())
    }
}

struct Bar {
    day: String,
    calls: u32,
    usage: Usage,
    /// In percent of the tallest.
    height: f64,
}

#[derive(Template)]
#[template(path = "queue.html")]
struct QueuePage {
    session: String,
    status: GetStatusResponse,
    filter: String,
    jobs: Vec<Shown>,
    next_page: String,
    workers: Vec<Worker>,
    bars: Vec<Bar>,
    charts_cost: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    status: String,
    page: String,
}

pub async fn queue(
    State(core): State<Arc<Core>>,
    Path(session): Path<String>,
    Query(filter): Query<Filter>,
) -> Page {
    let wanted = if filter.status.is_empty() {
        Status::Unspecified
    } else {
        filter.status.parse()?
    };
    let page = core
        .list_jobs(ListJobsRequest {
            status: wanted.into(),
            page_size: 30,
            page_token: filter.page,
        })
        .await?;
    let rows = core
        .usage(GetUsageRequest {
            days: CHART_DAYS as u32,
            job_id: String::new(),
        })
        .await?;
    let today = core.zone.to_datetime(core.now()).date();
    let bar = |back: i8| {
        let day = today
            .saturating_sub(jiff::Span::new().days(back))
            .to_string();
        let of_day = || rows.iter().filter(|row| row.day == day);
        Bar {
            calls: of_day().map(|row| row.calls).sum(),
            usage: of_day()
                .filter_map(|row| row.usage)
                .fold(Usage::FREE, |a, b| a + b),
            height: 0.0,
            day,
        }
    };
    let mut bars: Vec<_> = (0..CHART_DAYS).rev().map(bar).collect();
    let charts_cost = bars.iter().all(|bar| bar.usage.cost_usd.is_some());
    let size = |bar: &Bar| {
        bar.usage
            .cost_usd
            .filter(|_| charts_cost)
            .unwrap_or(bar.calls.into())
    };
    let tallest = bars.iter().map(size).fold(f64::MIN_POSITIVE, f64::max);
    bars.iter_mut()
        .for_each(|bar| bar.height = (size(bar) / tallest * 100.0).max(1.5));
    let mut workers = core.workers().await?;
    workers.sort_by_key(|worker| worker.state == "offline");
    let jobs = page.jobs.into_iter().map(Shown::from).collect();
    render(&QueuePage {
        session,
        status: core.status().await?,
        filter: filter.status,
        jobs,
        next_page: page.next_page_token,
        workers,
        bars,
        charts_cost,
    })
}

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage {
    session: String,
    it: Shown,
    /// Each group ends with its round.
    timeline: Vec<(String, Vec<Event>)>,
    files: Vec<FileChange>,
    patch: String,
}

pub async fn job(
    State(core): State<Arc<Core>>,
    Path((session, job_id)): Path<(String, String)>,
) -> Page {
    let DiffJobResponse {
        job, files, patch, ..
    } = core.diff(&job_id, true).await?;
    let it = Shown::from(job.unwrap_or_default());
    let mut db = core.store.read().await?;
    let seq = db.find_job(&it.job.job_id).await?.seq;
    let mut events = db.latest_events(seq).await?;
    // A check is shown as running only while it is.
    let last = events
        .last()
        .map(|event| event.sequence)
        .filter(|_| it.is("running"));
    events.retain(|event| !event.message.ends_with(": running") || Some(event.sequence) == last);
    let (mut timeline, mut rounds) = (vec![("Start".to_owned(), Vec::<Event>::new())], 0);
    for event in events {
        let is_in_round = timeline.last().is_some_and(|(_, so_far)| {
            so_far.iter().any(|it| it.kind == "CALL") && so_far.iter().all(|it| it.kind != "ROUND")
        });
        if event.kind == "CALL" && !is_in_round {
            timeline.push((format!("Round {}", rounds + 1), Vec::new()));
        }
        rounds += u32::from(event.kind == "ROUND");
        timeline
            .last_mut()
            .into_iter()
            .for_each(|(_, group)| group.push(event.clone()));
    }
    render(&JobPage {
        session,
        it,
        timeline,
        files,
        patch: String::from_utf8_lossy(&patch).into(),
    })
}

/// Each line of a patch with its style, without git's own headers.
fn diff_lines(patch: &str) -> Vec<(&'static str, String)> {
    let (mut lines, mut in_header) = (Vec::new(), false);
    for line in patch.lines().take(MAX_DIFF_LINES) {
        in_header = line.starts_with("diff --git ") || in_header && !line.starts_with("@@");
        let style = match line.bytes().next() {
            _ if line.starts_with("diff --git ") => "file",
            _ if in_header => continue,
            Some(b'+') => "add",
            Some(b'-') => "del",
            Some(b'@') => "hunk",
            _ => "same",
        };
        lines.push((style, text::printable(&text::shorten(line, 2000))));
    }
    lines.extend(patch.lines().nth(MAX_DIFF_LINES).map(|_| {
        (
            "hunk",
            "The rest is left out here; `ctl diff --full` has it all.".into(),
        )
    }));
    lines
}

impl JobPage {
    /// Git escapes Thai names in a patch, so headers take their names from the list of files, which has the same order.
    fn whole_diff(&self) -> Vec<(&'static str, String)> {
        let mut names = self.files.iter().map(|file| {
            format!(
                "{}  ({}, +{} −{})",
                file.path, file.change, file.lines_added, file.lines_removed
            )
        });
        diff_lines(&self.patch)
            .into_iter()
            .map(|(style, line)| {
                (
                    style,
                    if style == "file" {
                        names.next().unwrap_or(line)
                    } else {
                        line
                    },
                )
            })
            .collect()
    }
}

/// An event without the capitals that make its kind stand out in a terminal.
fn quietly(event: &Event) -> String {
    let said = event.to_string();
    said.strip_prefix(&event.kind).map_or(said.clone(), |rest| {
        event.kind.to_lowercase().replace('_', " ") + rest
    })
}

fn round_diff(detail: &str) -> Vec<(&'static str, String)> {
    diff_lines(detail)
        .into_iter()
        .map(|(style, line)| (style, line.trim_start_matches("diff --git ").into()))
        .collect()
}
