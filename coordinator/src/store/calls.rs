//! The ledger of model calls. Triggers keep each day's sums in `daily_usage`.

use std::collections::HashMap;

use agentloop_proto::Result;
use agentloop_proto::v1::{Tokens, Usage, UsageRow};
use jiff::civil::Date;
use sqlx::FromRow;

use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;
use crate::store::job_row::{JobRow, JobSeq};
use crate::worker_id::WorkerId;

/// The sum of some calls.
#[derive(Debug, Clone, Default, FromRow)]
#[sqlx(default)]
pub struct Spend {
    pub calls: u32,
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    /// Of the calls that have a price.
    pub cost: f64,
    unpriced: u32,
    estimated: u32,
}

impl Spend {
    pub fn usage(&self) -> Usage {
        let is_priced = self.unpriced == 0;
        let tokens = Tokens {
            input: self.input,
            output: self.output,
            cache_read: self.cache_read,
            cache_write: self.cache_write,
        };
        Usage {
            tokens: Some(tokens),
            cost_usd: is_priced.then_some(self.cost.max(0.0)),
            cost_is_estimate: is_priced && self.estimated > 0,
            ..Usage::default()
        }
    }
}

#[derive(FromRow)]
struct SpendOfJob {
    job: JobSeq,
    #[sqlx(flatten)]
    spend: Spend,
}

#[derive(FromRow)]
struct SpendOfModel {
    day: String,
    model: String,
    #[sqlx(flatten)]
    spend: Spend,
}

impl From<SpendOfModel> for UsageRow {
    fn from(row: SpendOfModel) -> Self {
        Self {
            day: row.day,
            model: row.model,
            calls: row.spend.calls,
            usage: Some(row.spend.usage()),
        }
    }
}

/// A call whose reply may still come.
#[derive(FromRow)]
pub struct CallInFlight {
    pub model: String,
    pub estimate: Option<f64>,
}

pub struct NewCall<'a> {
    pub job: &'a JobRow,
    pub key: &'a str,
    pub day: Date,
    pub model: &'a str,
    pub estimate: Option<f64>,
}

macro_rules! sum_of_calls {
    ($group_columns:literal, $rest:literal) => {
        sqlx::query_as(concat!(
            "SELECT ",
            $group_columns,
            " count(*) AS calls, total(cost) AS cost, count(*) - count(cost) AS unpriced,
              coalesce(sum(input), 0) AS input, coalesce(sum(output), 0) AS output,
              coalesce(sum(cache_read), 0) AS cache_read,
              coalesce(sum(cache_write), 0) AS cache_write,
              coalesce(sum(estimated), 0) AS estimated
              FROM calls ",
            $rest
        ))
    };
}

impl<C: Connection> Db<C> {
    pub async fn job_spend(&mut self, job: JobSeq) -> Result<Spend> {
        sum_of_calls!("", "WHERE job = ?")
            .bind(job)
            .fetch_one(self.sql())
            .await
            .explained()
    }

    pub async fn run_spend(&mut self, run_id: u32) -> Result<HashMap<JobSeq, Spend>> {
        let query = sum_of_calls!(
            "job,",
            "WHERE job IN (SELECT seq FROM jobs WHERE trial_run = ?) GROUP BY job"
        );
        let rows: Vec<SpendOfJob> = query.bind(run_id).fetch_all(self.sql()).await.explained()?;
        Ok(rows.into_iter().map(|row| (row.job, row.spend)).collect())
    }

    pub async fn job_usage(&mut self, job: JobSeq) -> Result<Vec<UsageRow>> {
        let query = sum_of_calls!(
            "day, model,",
            "WHERE job = ? GROUP BY day, model ORDER BY day DESC, model"
        );
        let rows: Vec<SpendOfModel> = query.bind(job).fetch_all(self.sql()).await.explained()?;
        Ok(rows.into_iter().map(UsageRow::from).collect())
    }

    pub async fn usage_since(&mut self, first_day: Date) -> Result<Vec<UsageRow>> {
        let sql = "SELECT * FROM daily_usage WHERE day >= ? AND calls > 0 ORDER BY day DESC, model";
        let rows: Vec<SpendOfModel> = sqlx::query_as(sql)
            .bind(first_day.to_string())
            .fetch_all(self.sql())
            .await
            .explained()?;
        Ok(rows.into_iter().map(UsageRow::from).collect())
    }

    /// Only the count and the cost are filled in.
    pub async fn day_spend(&mut self, day: Date) -> Result<Spend> {
        let sql = "SELECT coalesce(sum(calls), 0) AS calls, total(cost) AS cost,
                          coalesce(sum(unpriced), 0) AS unpriced
                   FROM daily_usage WHERE day = ?";
        sqlx::query_as(sql)
            .bind(day.to_string())
            .fetch_one(self.sql())
            .await
            .explained()
    }

    pub async fn calls_in_flight(&mut self, day: Date) -> Result<Vec<CallInFlight>> {
        let sql = "SELECT model, cost AS estimate
                   FROM calls
                   JOIN jobs ON jobs.lease_token = calls.lease_token
                   WHERE NOT settled AND day = ? AND status = 'running'";
        sqlx::query_as(sql)
            .bind(day.to_string())
            .fetch_all(self.sql())
            .await
            .explained()
    }

    /// `None` unless this worker has reserved the call and not settled it.
    pub async fn model_of_open_call(
        &mut self,
        key: &str,
        worker: &WorkerId,
    ) -> Result<Option<String>> {
        sqlx::query_scalar(
            "SELECT model FROM calls WHERE key = ? AND worker_id = ? AND NOT settled",
        )
        .bind(key)
        .bind(worker)
        .fetch_optional(self.sql())
        .await
        .explained()
    }
}

impl Transaction {
    pub async fn reserve_call(&mut self, call: NewCall<'_>) -> Result<()> {
        let sql = "INSERT INTO calls (job, key, lease_token, worker_id, day, model, cost)
                   VALUES (?, ?, ?, ?, ?, ?, ?)";
        sqlx::query(sql)
            .bind(call.job.whole())
            .bind(call.key)
            .bind(&call.job.lease_token)
            .bind(&call.job.worker_id)
            .bind(call.day.to_string())
            .bind(call.model)
            .bind(call.estimate)
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }

    pub async fn settle_call(&mut self, key: &str, usage: Usage) -> Result<()> {
        let tokens = usage.tokens.unwrap_or_default();
        let sql = "UPDATE calls SET settled = 1, input = ?, output = ?, cache_read = ?,
                                    cache_write = ?, cost = ?, estimated = ?
                   WHERE key = ?";
        sqlx::query(sql)
            .bind(bounded(tokens.input))
            .bind(bounded(tokens.output))
            .bind(bounded(tokens.cache_read))
            .bind(bounded(tokens.cache_write))
            .bind(usage.cost_usd)
            .bind(usage.cost_is_estimate)
            .bind(key)
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }

    pub async fn refund_call(&mut self, key: &str) -> Result<()> {
        sqlx::query("DELETE FROM calls WHERE key = ?")
            .bind(key)
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }
}

/// So that no count that a worker reports can overflow a sum.
fn bounded(tokens: u64) -> u32 {
    u32::try_from(tokens).unwrap_or(u32::MAX)
}
