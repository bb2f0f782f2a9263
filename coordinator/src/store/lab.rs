//! Strategies and benchmark runs.

use agentloop_proto::v1::{Run, Strategy};
use agentloop_proto::{Error, ErrorKind, Result};
use sqlx::FromRow;
use sqlx::types::Json;

use crate::clock::time_text;
use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;
use crate::store::facts::Fact;
use crate::store::job_row::JobRow;

const BUILT_IN_STRATEGY: u32 = 1;

#[derive(FromRow)]
struct StrategyRow {
    version: u32,
    #[sqlx(json)]
    content: Strategy,
}

impl From<StrategyRow> for Strategy {
    fn from(row: StrategyRow) -> Self {
        Self {
            version: row.version,
            ..row.content
        }
    }
}

#[derive(FromRow)]
struct RunRow {
    run_id: u32,
    label: String,
    strategy: u32,
    size: u32,
    started_at: String,
}

impl From<RunRow> for Run {
    fn from(row: RunRow) -> Self {
        Self {
            run_id: row.run_id,
            label: row.label,
            strategy: row.strategy,
            size: row.size,
            started_at: row.started_at,
            trials: Vec::new(),
        }
    }
}

impl<C: Connection> Db<C> {
    pub async fn strategies(&mut self) -> Result<Vec<Strategy>> {
        let rows: Vec<StrategyRow> = sqlx::query_as("SELECT * FROM strategies ORDER BY version")
            .fetch_all(self.sql())
            .await
            .explained()?;
        Ok(rows.into_iter().map(Strategy::from).collect())
    }

    pub async fn strategy(&mut self, version: u32) -> Result<Strategy> {
        let row: Option<StrategyRow> = sqlx::query_as("SELECT * FROM strategies WHERE version = ?")
            .bind(version)
            .fetch_optional(self.sql())
            .await
            .explained()?;
        let Some(row) = row else {
            let message = format!("there is no strategy {version}. `strategy list` shows them");
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        Ok(row.into())
    }

    /// The version that new jobs get.
    pub async fn current_strategy(&mut self) -> Result<u32> {
        let chosen = self.fact(Fact::Strategy).await?;
        Ok(chosen.unwrap_or(BUILT_IN_STRATEGY))
    }

    /// Without its trials.
    pub async fn run(&mut self, run_id: u32) -> Result<Option<Run>> {
        let row: Option<RunRow> = sqlx::query_as("SELECT * FROM runs WHERE run_id = ?")
            .bind(run_id)
            .fetch_optional(self.sql())
            .await
            .explained()?;
        Ok(row.map(Run::from))
    }

    /// Newest first, and without their trials.
    pub async fn latest_runs(&mut self) -> Result<Vec<Run>> {
        let rows: Vec<RunRow> = sqlx::query_as("SELECT * FROM runs ORDER BY run_id DESC LIMIT 50")
            .fetch_all(self.sql())
            .await
            .explained()?;
        Ok(rows.into_iter().map(Run::from).collect())
    }

    /// The id of a run with this key and strategy, some of whose jobs have not ended.
    pub async fn unfinished_run(&mut self, key: &str, strategy: u32) -> Result<Option<u32>> {
        let sql = "SELECT run_id FROM runs
                   WHERE key = ? AND strategy = ? AND size > (
                       SELECT count(*) FROM jobs WHERE trial_run = run_id AND ended_at IS NOT NULL
                   )";
        sqlx::query_scalar(sql)
            .bind(key)
            .bind(strategy)
            .fetch_optional(self.sql())
            .await
            .explained()
    }

    pub async fn jobs_of_run(&mut self, run_id: u32) -> Result<Vec<JobRow>> {
        sqlx::query_as("SELECT * FROM jobs WHERE trial_run = ? ORDER BY seq")
            .bind(run_id)
            .fetch_all(self.sql())
            .await
            .explained()
    }

    /// Of the goal that has had the most, leaving out the use with this key.
    pub async fn held_out_uses(&mut self, goals: &[String], key: &str) -> Result<u32> {
        let sql = "SELECT coalesce(max((
                       SELECT count(*) FROM held_out_uses WHERE goal = value AND request_key != ?
                   )), 0) FROM json_each(?)";
        sqlx::query_scalar(sql)
            .bind(key)
            .bind(Json(goals))
            .fetch_one(self.sql())
            .await
            .explained()
    }
}

impl Transaction {
    /// The same content gives the same version.
    pub async fn add_strategy(&mut self, strategy: &Strategy) -> Result<u32> {
        let sql = "INSERT INTO strategies (content) VALUES (?)
                   ON CONFLICT DO UPDATE SET content = content RETURNING version";
        // `fetch_all` runs the statement to its end, which a commit needs.
        let mut versions = sqlx::query_scalar(sql)
            .bind(Json(strategy))
            .fetch_all(self.sql())
            .await
            .explained()?;
        Ok(versions.pop().expect("an upsert returns its row"))
    }

    pub async fn insert_run(&mut self, key: &str, run: &Run) -> Result<u32> {
        let sql = "INSERT INTO runs (key, label, strategy, size, started_at)
                   VALUES (?, ?, ?, ?, ?)";
        let inserted = sqlx::query(sql)
            .bind(key)
            .bind(&run.label)
            .bind(run.strategy)
            .bind(run.size)
            .bind(time_text(self.now()))
            .execute(self.sql())
            .await
            .explained()?;
        Ok(inserted.last_insert_rowid() as u32)
    }

    pub async fn use_held_out(&mut self, goals: &[String], key: &str) -> Result<()> {
        sqlx::query("INSERT OR IGNORE INTO held_out_uses SELECT value, ? FROM json_each(?)")
            .bind(key)
            .bind(Json(goals))
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }
}
