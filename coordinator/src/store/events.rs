//! The log. An event is written in the transaction that it tells of.

use agentloop_proto::Result;
use agentloop_proto::v1::Event;
use agentloop_text as text;
use sqlx::{Sqlite, query::QueryAs, sqlite::SqliteArguments};

use super::{Connection, Db, DbResult, JobSeq, Transaction, time_text};

pub const EVENTS_PER_PAGE: usize = 1000;
const MAX_DETAIL_BYTES: usize = 8000;
const MAX_MESSAGE_BYTES: usize = 2000;

macro_rules! select_events {
    ($detail:literal, $rest:literal) => {
        sqlx::query_as(concat!(
            "SELECT sequence, at, coalesce(id, ''), kind, message, ",
            $detail,
            " FROM events LEFT JOIN jobs ON seq = job WHERE ",
            $rest
        ))
    };
}

type EventRow = (i64, String, String, String, String, String);

impl<C: Connection> Db<C> {
    async fn page_of_events(
        &mut self,
        query: QueryAs<'_, Sqlite, EventRow, SqliteArguments>,
    ) -> Result<Vec<Event>> {
        let rows = query
            .bind(EVENTS_PER_PAGE as u32)
            .fetch_all(self.sql())
            .await
            .db()?;
        Ok(rows
            .into_iter()
            .map(|(sequence, at, job_id, kind, message, detail)| Event {
                sequence,
                at,
                job_id,
                kind,
                message,
                detail,
            })
            .collect())
    }

    /// The next page of one job's events, or of all events without their details.
    pub async fn events_after(&mut self, job: Option<JobSeq>, sequence: i64) -> Result<Vec<Event>> {
        let query = match job {
            Some(job) => select_events!(
                "detail",
                "job = ? AND sequence > ? ORDER BY sequence LIMIT ?"
            )
            .bind(job),
            None => select_events!("''", "sequence > ? ORDER BY sequence LIMIT ?"),
        };
        self.page_of_events(query.bind(sequence)).await
    }

    /// The next page of those that a person may want to be told of.
    pub async fn notable_events_after(&mut self, sequence: i64) -> Result<Vec<Event>> {
        self.page_of_events(
            select_events!(
                "''",
                "sequence > ? AND trial_run IS NULL ORDER BY sequence LIMIT ?"
            )
            .bind(sequence),
        )
        .await
    }

    /// The last page of a job's events.
    pub async fn latest_events(&mut self, job: JobSeq) -> Result<Vec<Event>> {
        let newest_first = self
            .page_of_events(
                select_events!("detail", "job = ? ORDER BY sequence DESC LIMIT ?").bind(job),
            )
            .await?;
        Ok(newest_first.into_iter().rev().collect())
    }

    pub async fn last_event(&mut self) -> Result<i64> {
        sqlx::query_scalar("SELECT coalesce(max(sequence), 0) FROM events")
            .fetch_one(self.sql())
            .await
            .db()
    }
}

impl Transaction<'_> {
    pub async fn log(&mut self, job: Option<JobSeq>, kind: &str, message: &str) -> Result<()> {
        self.log_with_detail(job, kind, message, "").await
    }

    pub async fn log_with_detail(
        &mut self,
        job: Option<JobSeq>,
        kind: &str,
        message: &str,
        detail: &str,
    ) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO events (at, job, kind, message, detail) VALUES (?, ?, ?, ?, ?)",
        )
        .bind(time_text(self.now))
        .bind(job);
        let query = query
            .bind(kind)
            .bind(text::shorten(message, MAX_MESSAGE_BYTES))
            .bind(text::shorten(detail, MAX_DETAIL_BYTES));
        query.execute(self.sql()).await.db().map(drop)
    }

    /// Logs a standing condition, unless the latest event of its kind already says the same.
    pub async fn log_once(&mut self, job: Option<JobSeq>, kind: &str, message: &str) -> Result<()> {
        let query = sqlx::query_scalar(
            "SELECT message FROM events WHERE job IS ? AND kind = ? ORDER BY sequence DESC LIMIT 1",
        );
        let latest: Option<String> = query
            .bind(job)
            .bind(kind)
            .fetch_optional(self.sql())
            .await
            .db()?;
        if latest.as_deref() == Some(&text::shorten(message, MAX_MESSAGE_BYTES)) {
            Ok(())
        } else {
            self.log(job, kind, message).await
        }
    }
}
