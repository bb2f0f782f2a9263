//! A job's log as a conversation, and on request all that is behind one of its lines.

use agentloop_proto::v1::{Event, Status};
use agentloop_proto::{EventKind, Result};
use agentloop_text as text;
use askama::Template;
use axum::Extension;
use axum::extract::{Query, State};
use serde::Deserialize;

use crate::parts::Parts;
use crate::queue::verbs::HELD_BY_A_PERSON;
use crate::web::language::as_words;
use crate::web::problem::Answer;
use crate::web::shown_job::ShownJob;
use crate::web::site::OnSite;
use crate::web::visit::Visit;

const LINES_AT_ONCE: u32 = 300;
const FILE_HEADER: &str = "diff --git ";

pub struct Conversation {
    /// Oldest first.
    pub lines: Vec<Line>,
    /// The first line's number, if there may be some before it.
    pub more_before: Option<i64>,
}

pub struct Line {
    pub event: Event,
}

impl Conversation {
    pub async fn before(parts: &Parts, it: &ShownJob, sequence: i64) -> Result<Self> {
        let views = &parts.views;
        let mut events = views
            .events_before(it.row.seq, sequence, LINES_AT_ONCE)
            .await?;
        let is_full = events.len() == LINES_AT_ONCE as usize;
        let more_before = is_full.then(|| events[0].sequence);
        // A check is shown as running only while it is.
        let is_latest = sequence == i64::MAX && it.job.status() == Status::Running;
        let going_on = events.last().filter(|_| is_latest).map(|it| it.sequence);
        events.retain(|event| !event.is_start_of_check() || Some(event.sequence) == going_on);
        Ok(Self {
            lines: events.into_iter().map(|event| Line { event }).collect(),
            more_before,
        })
    }

    /// The last line's number.
    pub fn end(&self) -> Option<i64> {
        self.lines.last().map(|line| line.event.sequence)
    }
}

impl Line {
    /// Its class in the style sheet.
    pub fn class(&self) -> String {
        self.event.kind.to_lowercase()
    }

    /// Without the capitals that make its kind stand out in a terminal.
    pub fn words(&self) -> String {
        if self
            .event
            .known_kind()
            .is_some_and(EventKind::is_from_worker)
        {
            return text::printable(&self.event.to_string());
        }
        let message = self.event.message.trim_end_matches(HELD_BY_A_PERSON);
        let line = format!("{} {message}", as_words(&self.event.kind));
        // A message may start with the word that its kind ends with.
        let mut words: Vec<_> = line.trim_end().splitn(4, ' ').collect();
        words.dedup();
        text::printable(&words.join(" "))
    }

    /// The model's words stand in the open, and all else is behind its line.
    pub fn is_speech(&self) -> bool {
        self.event.known_kind() == Some(EventKind::Said)
    }

    /// Some text of this event in runs of lines, each with its class in the style sheet.
    pub fn styled(&self, content: &str) -> Vec<(&'static str, String)> {
        let content = text::printable(&console::strip_ansi_codes(content));
        let is_round = self.event.known_kind() == Some(EventKind::Round);
        if !is_round || !content.starts_with(FILE_HEADER) {
            return vec![("same", content)];
        }
        let styled = content
            .lines()
            .map(|line| match line.strip_prefix(FILE_HEADER) {
                Some(path) => ("file", path.into()),
                None if line.starts_with('+') => ("add", line.into()),
                None if line.starts_with('-') => ("del", line.into()),
                None => ("same", line.into()),
            });
        styled.collect()
    }
}

#[derive(Deserialize)]
pub struct Place {
    line: i64,
}

#[derive(Template)]
#[template(path = "log.html")]
struct LogPage<'a> {
    at: &'a Visit,
    it: ShownJob,
    conversation: Conversation,
}

pub async fn earlier(
    State(site): OnSite,
    Extension(at): Extension<Visit>,
    it: ShownJob,
    Query(place): Query<Place>,
) -> Answer {
    Ok(at.show(&LogPage {
        at: &at,
        conversation: Conversation::before(&site.parts, &it, place.line).await?,
        it,
    })?)
}

#[derive(Template)]
#[template(path = "whole.html")]
struct WholePage<'a> {
    at: &'a Visit,
    it: ShownJob,
    line: Line,
}

pub async fn whole(
    State(site): OnSite,
    Extension(at): Extension<Visit>,
    it: ShownJob,
    Query(place): Query<Place>,
) -> Answer {
    let event = site.parts.views.whole_event(it.row.seq, place.line).await?;
    Ok(at.show(&WholePage {
        at: &at,
        it,
        line: Line { event },
    })?)
}
