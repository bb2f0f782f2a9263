//! The log. An event is written in the transaction that it tells of.

use agentloop_proto::{Result, text, v1::Event};

use super::{Connection, Db, DbResult, JobSeq, Transaction, time_text};

pub const EVENTS_PER_PAGE: usize = 1000;
const MAX_MESSAGE_BYTES: usize = 2000;

impl<C: Connection> Db<C> {
    /// The next page of one job's events, or of all.
    pub async fn events_after(&mut self, job: Option<JobSeq>, sequence: i64) -> Result<Vec<Event>> {
        macro_rules! select {
            ($filter:literal) => {
                sqlx::query_as(concat!(
                    "SELECT sequence, at, coalesce(id, ''), kind, message FROM events LEFT JOIN jobs ON seq = job WHERE ",
                    $filter,
                    " sequence > ? ORDER BY sequence LIMIT ?"
                ))
            };
        }
        let query = match job {
            Some(job) => select!("job = ? AND").bind(job),
            None => select!(""),
        };
        let rows: Vec<_> = query.bind(sequence).bind(EVENTS_PER_PAGE as u32).fetch_all(self.sql()).await.db()?;
        Ok(rows
            .into_iter()
            .map(|(sequence, at, job_id, kind, message)| Event { sequence, at, job_id, kind, message })
            .collect())
    }

    pub async fn last_event(&mut self) -> Result<i64> {
        sqlx::query_scalar("SELECT coalesce(max(sequence), 0) FROM events").fetch_one(self.sql()).await.db()
    }
}

impl Transaction<'_> {
    pub async fn log(&mut self, job: Option<JobSeq>, kind: &str, message: &str) -> Result<()> {
        let query = sqlx::query("INSERT INTO events (at, job, kind, message) VALUES (?, ?, ?, ?)")
            .bind(time_text(self.now))
            .bind(job);
        query.bind(kind).bind(text::shorten(message, MAX_MESSAGE_BYTES)).execute(self.sql()).await.db().map(drop)
    }

    /// Logs a standing condition, unless the latest event of its kind already says the same.
    pub async fn log_once(&mut self, job: Option<JobSeq>, kind: &str, message: &str) -> Result<()> {
        let query =
            sqlx::query_scalar("SELECT message FROM events WHERE job IS ? AND kind = ? ORDER BY sequence DESC LIMIT 1");
        let latest: Option<String> = query.bind(job).bind(kind).fetch_optional(self.sql()).await.db()?;
        if latest.as_deref() == Some(&text::shorten(message, MAX_MESSAGE_BYTES)) {
            Ok(())
        } else {
            self.log(job, kind, message).await
        }
    }
}
