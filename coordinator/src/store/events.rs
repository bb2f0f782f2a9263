//! The log. An event is written in the transaction that it tells of.

use agentloop_proto::v1::{Event, Outcome};
use agentloop_proto::{EventKind, Result};
use agentloop_text as text;
use sqlx::FromRow;

use crate::clock::time_text;
use crate::store::database::{Connection, Database, Db, Transaction};
use crate::store::errors::Explained;
use crate::store::job_row::JobSeq;
use crate::store::wholes::Whole;

pub const EVENTS_PER_PAGE: usize = 1000;
const MAX_DETAIL_BYTES: usize = 8000;
const MAX_MESSAGE_BYTES: usize = 2000;

pub struct NewEvent<'a> {
    /// `None` for an event of the service itself.
    pub job: Option<JobSeq>,
    pub kind: EventKind,
    pub message: &'a str,
    pub detail: &'a str,
    pub whole: Option<&'a Whole>,
    /// For [`EventKind::Ended`].
    pub outcome: Option<Outcome>,
}

#[derive(FromRow)]
pub struct EventRow {
    pub sequence: i64,
    at: String,
    job_id: Option<String>,
    kind: String,
    message: String,
    #[sqlx(default)]
    detail: String,
    #[sqlx(default)]
    whole_lines: u32,
    #[sqlx(default)]
    outcome: Option<String>,
}

impl EventRow {
    /// How the job ended, if this event tells of an end.
    pub fn outcome(&self) -> Option<Outcome> {
        Outcome::from_name(self.outcome.as_deref()?)
    }
}

impl From<EventRow> for Event {
    fn from(row: EventRow) -> Self {
        Self {
            sequence: row.sequence,
            at: row.at,
            job_id: row.job_id.unwrap_or_default(),
            kind: row.kind,
            message: row.message,
            detail: row.detail,
            whole: String::new(),
            whole_lines: row.whole_lines,
        }
    }
}

/// A query for one page. Its last parameter is the page's size.
macro_rules! select_events {
    ($more_columns:literal, $filter_and_order:literal) => {
        sqlx::query_as::<_, EventRow>(concat!(
            "SELECT sequence, at, id AS job_id, kind, message",
            $more_columns,
            " FROM events LEFT JOIN jobs ON seq = job WHERE ",
            $filter_and_order,
            " LIMIT ?"
        ))
    };
}

impl<C: Connection> Db<C> {
    /// The next page of one job's events.
    pub async fn job_events_after(&mut self, job: JobSeq, sequence: i64) -> Result<Vec<Event>> {
        let rows = select_events!(
            ", detail, whole_lines",
            "job = ? AND sequence > ? ORDER BY sequence"
        )
        .bind(job)
        .bind(sequence)
        .bind(EVENTS_PER_PAGE as u32)
        .fetch_all(self.sql())
        .await
        .explained()?;
        Ok(rows.into_iter().map(Event::from).collect())
    }

    /// The latest of one job's events before this one, oldest first.
    pub async fn job_events_before(
        &mut self,
        job: JobSeq,
        sequence: i64,
        most: u32,
    ) -> Result<Vec<Event>> {
        let query = select_events!(
            ", detail, whole_lines",
            "job = ? AND sequence < ? ORDER BY sequence DESC"
        );
        let query = query.bind(job).bind(sequence).bind(most);
        let rows = query.fetch_all(self.sql()).await.explained()?;
        Ok(rows.into_iter().rev().map(Event::from).collect())
    }

    /// The next page of all events, without their details.
    pub async fn events_after(&mut self, sequence: i64) -> Result<Vec<Event>> {
        let rows = select_events!("", "sequence > ? ORDER BY sequence")
            .bind(sequence)
            .bind(EVENTS_PER_PAGE as u32)
            .fetch_all(self.sql())
            .await
            .explained()?;
        Ok(rows.into_iter().map(Event::from).collect())
    }

    /// The next page of those that a person may want to be told of: all but a benchmark's.
    pub async fn notable_events_after(&mut self, sequence: i64) -> Result<Vec<EventRow>> {
        select_events!(
            ", events.outcome",
            "sequence > ? AND trial_run IS NULL ORDER BY sequence"
        )
        .bind(sequence)
        .bind(EVENTS_PER_PAGE as u32)
        .fetch_all(self.sql())
        .await
        .explained()
    }

    pub async fn last_event_sequence(&mut self) -> Result<i64> {
        sqlx::query_scalar("SELECT coalesce(max(sequence), 0) FROM events")
            .fetch_one(self.sql())
            .await
            .explained()
    }

    /// Whether the latest event of this kind has this message.
    async fn has_just_logged(
        &mut self,
        job: Option<JobSeq>,
        kind: EventKind,
        message: &str,
    ) -> Result<bool> {
        let sql = "SELECT message FROM events WHERE job IS ? AND kind = ?
                   ORDER BY sequence DESC LIMIT 1";
        let latest: Option<String> = sqlx::query_scalar(sql)
            .bind(job)
            .bind(<&str>::from(kind))
            .fetch_optional(self.sql())
            .await
            .explained()?;
        Ok(latest.as_deref() == Some(&text::shorten(message, MAX_MESSAGE_BYTES)))
    }
}

impl Transaction {
    pub async fn insert_event(&mut self, event: NewEvent<'_>) -> Result<()> {
        let sql = "INSERT INTO events (at, job, kind, message, detail, outcome, whole_lines, whole)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let now = time_text(self.now());
        self.later(sql)
            .bind(now)
            .bind(event.job)
            .bind(<&str>::from(event.kind))
            .bind(text::shorten(event.message, MAX_MESSAGE_BYTES))
            .bind(text::shorten(event.detail, MAX_DETAIL_BYTES))
            .bind(event.outcome.map(Outcome::name))
            .bind(event.whole.map_or(0, |whole| whole.lines))
            .bind(event.whole.map(|whole| &whole.deflated));
        Ok(())
    }

    pub async fn log(&mut self, job: Option<JobSeq>, kind: EventKind, message: &str) -> Result<()> {
        let event = NewEvent {
            job,
            kind,
            message,
            detail: "",
            whole: None,
            outcome: None,
        };
        self.insert_event(event).await
    }

    /// Logs a standing condition, unless the latest event of its kind already says the same.
    pub async fn log_once(
        &mut self,
        job: Option<JobSeq>,
        kind: EventKind,
        message: &str,
    ) -> Result<()> {
        if self.has_just_logged(job, kind, message).await? {
            return Ok(());
        }
        self.log(job, kind, message).await
    }
}

/// For an event that goes with no other write.
impl Database {
    pub async fn log(&self, job: Option<JobSeq>, kind: EventKind, message: &str) -> Result<()> {
        let mut db = self.write().await?;
        db.log(job, kind, message).await?;
        db.commit().await
    }

    /// Leaves the writer alone for as long as the condition stays the same.
    pub async fn log_once(
        &self,
        job: Option<JobSeq>,
        kind: EventKind,
        message: &str,
    ) -> Result<()> {
        let is_logged = self
            .read()
            .await?
            .has_just_logged(job, kind, message)
            .await?;
        if is_logged {
            return Ok(());
        }
        let mut db = self.write().await?;
        db.log_once(job, kind, message).await?;
        db.commit().await
    }
}
