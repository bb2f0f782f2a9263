//! Strategies and benchmark runs.

use agentloop_proto::Result;
use agentloop_proto::v1::{Run, Strategy};
use sqlx::types::Json;

use super::{Connection, Db, DbResult, JobRow, Transaction, time_text};

impl<C: Connection> Db<C> {
    /// All of them, or the one with this version.
    pub async fn strategies(&mut self, version: Option<u32>) -> Result<Vec<Strategy>> {
        let query = sqlx::query_as(
            "SELECT version, content FROM strategies WHERE version BETWEEN coalesce(?1, 0) AND coalesce(?1, 1e9)",
        );
        let rows: Vec<(u32, Json<Strategy>)> =
            query.bind(version).fetch_all(self.sql()).await.db()?;
        Ok(rows
            .into_iter()
            .map(|(version, Json(content))| Strategy { version, ..content })
            .collect())
    }

    pub async fn current_strategy(&mut self) -> Result<u32> {
        Ok(self.fact("strategy").await?.unwrap_or(1))
    }

    /// The latest ones, or the one with this id, without their trials.
    pub async fn runs(&mut self, run_id: Option<u32>) -> Result<Vec<Run>> {
        let query = sqlx::query_as(
            "SELECT run_id, label, strategy, size, started_at FROM runs WHERE run_id = coalesce(?, run_id) ORDER BY run_id DESC LIMIT 50",
        );
        let rows: Vec<_> = query.bind(run_id).fetch_all(self.sql()).await.db()?;
        Ok(rows
            .into_iter()
            .map(|(run_id, label, strategy, size, started_at)| Run {
                run_id,
                label,
                strategy,
                size,
                started_at,
                trials: Vec::new(),
            })
            .collect())
    }

    pub async fn jobs_of_run(&mut self, run_id: u32) -> Result<Vec<JobRow>> {
        sqlx::query_as("SELECT * FROM jobs WHERE trial_run = ? ORDER BY seq")
            .bind(run_id)
            .fetch_all(self.sql())
            .await
            .db()
    }

    /// Of the goal that has had the most, leaving out the use with this key.
    pub async fn held_out_uses(&mut self, goals: &[String], key: &str) -> Result<u32> {
        let query = sqlx::query_scalar(
            "SELECT coalesce(max((SELECT count(*) FROM held_out_uses WHERE goal = value AND request_key != ?)), 0) FROM json_each(?)",
        );
        query
            .bind(key)
            .bind(Json(goals))
            .fetch_one(self.sql())
            .await
            .db()
    }
}

impl Transaction<'_> {
    pub async fn add_strategy(&mut self, strategy: &Strategy) -> Result<u32> {
        let query = sqlx::query_scalar(
            "INSERT INTO strategies (content) VALUES (?) ON CONFLICT DO UPDATE SET content = content RETURNING version",
        );
        Ok(query
            .bind(Json(strategy))
            .fetch_all(self.sql())
            .await
            .db()?
            .pop()
            .unwrap_or(0))
    }

    pub async fn open_run(&mut self, key: &str, run: &Run) -> Result<u32> {
        let query = sqlx::query_scalar(
            "SELECT run_id FROM runs WHERE key = ? AND strategy = ?
             AND size > (SELECT count(*) FROM jobs WHERE trial_run = run_id AND ended_at IS NOT NULL)",
        );
        if let Some(unfinished) = query
            .bind(key)
            .bind(run.strategy)
            .fetch_optional(self.sql())
            .await
            .db()?
        {
            return Ok(unfinished);
        }
        let query = sqlx::query(
            "INSERT INTO runs (key, label, strategy, size, started_at) VALUES (?, ?, ?, ?, ?)",
        )
        .bind(key)
        .bind(&run.label);
        Ok(query
            .bind(run.strategy)
            .bind(run.size)
            .bind(time_text(self.now))
            .execute(self.sql())
            .await
            .db()?
            .last_insert_rowid() as u32)
    }

    pub async fn use_held_out(&mut self, goals: &[String], key: &str) -> Result<()> {
        let query =
            sqlx::query("INSERT OR IGNORE INTO held_out_uses SELECT value, ? FROM json_each(?)");
        query
            .bind(key)
            .bind(Json(goals))
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }
}
