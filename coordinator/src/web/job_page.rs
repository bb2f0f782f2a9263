//! The page of one job.

use std::sync::Arc;

use agentloop_proto::EventKind;
use agentloop_proto::v1::{Event, Status};
use askama::Template;
use axum::extract::{Path, State};
use serde::Deserialize;

use crate::current_jobs::CurrentJob;
use crate::parts::Parts;
use crate::web::diff::{self, DiffLine};
use crate::web::page::{Page, render};
use crate::web::shown_job::{ShownJob, as_words};

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage {
    session: String,
    it: ShownJob,
    is_discarded: bool,
    changes: Vec<DiffLine>,
    timeline: Vec<Stage>,
}

/// The events from the first call of a round up to that of the next.
struct Stage {
    title: String,
    events: Vec<Event>,
}

#[derive(Deserialize)]
pub struct JobPath {
    session: String,
    job: String,
}

pub async fn show(State(parts): State<Arc<Parts>>, Path(path): Path<JobPath>) -> Page {
    let CurrentJob { row, view } = parts.jobs.get(&path.job).await?;
    let changed = parts.results.diff(&row, view).await?;
    let mut events = parts.views.latest_events(row.seq).await?;
    // A check is shown as running only while it is.
    let still_running = match events.last() {
        Some(last) if row.status() == Status::Running => Some(last.sequence),
        _ => None,
    };
    events.retain(|event| !event.is_start_of_check() || Some(event.sequence) == still_running);
    render(&JobPage {
        session: path.session,
        it: ShownJob::from(changed.job.unwrap_or_default()),
        is_discarded: row.is_discarded(),
        changes: diff::of_job(&changed.patch, &changed.files),
        timeline: timeline(events),
    })
}

fn timeline(events: Vec<Event>) -> Vec<Stage> {
    let mut stages = Vec::new();
    let mut stage = Stage {
        title: "Start".into(),
        events: Vec::new(),
    };
    let mut rounds_ended = 0;
    let mut is_in_round = false;
    for event in events {
        match event.known_kind() {
            Some(EventKind::Call) if !is_in_round => {
                stages.push(stage);
                stage = Stage {
                    title: format!("Round {}", rounds_ended + 1),
                    events: Vec::new(),
                };
                is_in_round = true;
            }
            Some(EventKind::Round) => {
                rounds_ended += 1;
                is_in_round = false;
            }
            _ => {}
        }
        stage.events.push(event);
    }
    stages.push(stage);
    stages
}

/// An event without the capitals that make its kind stand out in a terminal.
fn quietly(event: &Event) -> String {
    if event.known_kind().is_some_and(EventKind::is_from_worker) {
        return event.to_string();
    }
    let kind = as_words(&event.kind);
    if event.message.is_empty() {
        return kind;
    }
    format!("{kind} {}", event.message)
}

/// The event's detail, if that is a patch.
fn patch_of(event: &Event) -> Option<Vec<DiffLine>> {
    match event.known_kind() {
        Some(EventKind::Round) => Some(diff::of_round(&event.detail)),
        _ => None,
    }
}
