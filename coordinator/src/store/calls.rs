//! The ledger of model calls.

use std::collections::HashMap;

use agentloop_proto::Result;
use agentloop_proto::v1::{Tokens, Usage, UsageRow};
use sqlx::FromRow;

use super::{Connection, Db, DbResult, JobRow, JobSeq, Transaction};

/// The sum of some calls.
#[derive(Debug, Clone, Default, FromRow)]
pub struct Spend {
    #[sqlx(default)]
    job: i64,
    #[sqlx(default)]
    day: String,
    #[sqlx(default)]
    model: String,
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
        let Self {
            input,
            output,
            cache_read,
            cache_write,
            ..
        } = *self;
        let cost_usd = (self.unpriced == 0).then_some(self.cost.max(0.0));
        let tokens = Some(Tokens {
            input,
            output,
            cache_read,
            cache_write,
        });
        Usage {
            tokens,
            cost_usd,
            cost_is_estimate: self.estimated > 0 && cost_usd.is_some(),
        }
    }

    fn into_row(self) -> UsageRow {
        UsageRow {
            usage: Some(self.usage()),
            day: self.day,
            model: self.model,
            calls: self.calls,
        }
    }
}

macro_rules! sum_of_calls {
    ($columns:literal, $rest:literal) => {
        concat!(
            "SELECT ", $columns, " count(*) AS calls, coalesce(sum(input), 0) AS input, coalesce(sum(output), 0) AS output,
                 coalesce(sum(cache_read), 0) AS cache_read, coalesce(sum(cache_write), 0) AS cache_write, total(cost) AS cost,
                 count(*) - count(cost) AS unpriced, coalesce(sum(estimated), 0) AS estimated
             FROM calls ", $rest
        )
    };
}

pub struct NewCall<'a> {
    pub job: &'a JobRow,
    pub key: &'a str,
    pub day: &'a str,
    pub model: &'a str,
    pub estimate: Option<f64>,
}

impl<C: Connection> Db<C> {
    pub async fn job_spend(&mut self, job: JobSeq) -> Result<Spend> {
        sqlx::query_as(sum_of_calls!("", "WHERE job = ?"))
            .bind(job)
            .fetch_one(self.sql())
            .await
            .db()
    }

    pub async fn run_spend(&mut self, run_id: u32) -> Result<HashMap<JobSeq, Spend>> {
        let query = sqlx::query_as(sum_of_calls!(
            "job,",
            "WHERE job IN (SELECT seq FROM jobs WHERE trial_run = ?) GROUP BY job"
        ));
        let rows: Vec<Spend> = query.bind(run_id).fetch_all(self.sql()).await.db()?;
        Ok(rows
            .into_iter()
            .map(|spent| (JobSeq(spent.job), spent))
            .collect())
    }

    pub async fn job_usage(&mut self, job: JobSeq) -> Result<Vec<UsageRow>> {
        let query = sqlx::query_as(sum_of_calls!(
            "day, model,",
            "WHERE job = ? GROUP BY day, model ORDER BY day DESC, model"
        ));
        Ok(query
            .bind(job)
            .fetch_all(self.sql())
            .await
            .db()?
            .into_iter()
            .map(Spend::into_row)
            .collect())
    }

    pub async fn usage_since(&mut self, first_day: &str) -> Result<Vec<UsageRow>> {
        let query = sqlx::query_as(
            "SELECT * FROM daily_usage WHERE day >= ? AND calls > 0 ORDER BY day DESC, model",
        );
        Ok(query
            .bind(first_day)
            .fetch_all(self.sql())
            .await
            .db()?
            .into_iter()
            .map(Spend::into_row)
            .collect())
    }

    /// Only the count and the cost are filled in.
    pub async fn day_spend(&mut self, day: &str) -> Result<Spend> {
        let query = sqlx::query_as(
            "SELECT coalesce(sum(calls), 0), total(cost), coalesce(sum(unpriced), 0) FROM daily_usage WHERE day = ?",
        );
        let (calls, cost, unpriced) = query.bind(day).fetch_one(self.sql()).await.db()?;
        Ok(Spend {
            calls,
            cost,
            unpriced,
            ..Spend::default()
        })
    }

    /// The model and the estimate of each call whose reply may still come.
    pub async fn calls_in_flight(&mut self, day: &str) -> Result<Vec<(String, Option<f64>)>> {
        let query = sqlx::query_as(
            "SELECT model, cost FROM calls JOIN jobs ON jobs.seq = calls.job AND jobs.lease_token = calls.lease_token
             WHERE NOT settled AND day = ? AND status = 'running'",
        );
        query.bind(day).fetch_all(self.sql()).await.db()
    }

    /// The model of a call that this worker has reserved and not settled.
    pub async fn open_call(&mut self, key: &str, worker_id: &str) -> Result<Option<String>> {
        let query = sqlx::query_scalar(
            "SELECT model FROM calls WHERE key = ? AND worker_id = ? AND NOT settled",
        );
        query
            .bind(key)
            .bind(worker_id)
            .fetch_optional(self.sql())
            .await
            .db()
    }
}

impl Transaction<'_> {
    pub async fn reserve_call(&mut self, call: NewCall<'_>) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO calls (job, key, lease_token, worker_id, day, model, cost) VALUES (?, ?, ?, ?, ?, ?, ?)",
        );
        let query = query
            .bind(call.job.seq)
            .bind(call.key)
            .bind(&call.job.lease_token)
            .bind(&call.job.worker_id);
        query
            .bind(call.day)
            .bind(call.model)
            .bind(call.estimate)
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }

    pub async fn settle_call(&mut self, key: &str, usage: Usage) -> Result<()> {
        let tokens = usage.tokens.unwrap_or_default();
        let mut query = sqlx::query(
            "UPDATE calls SET settled = 1, input = ?, output = ?, cache_read = ?, cache_write = ?, cost = ?, estimated = ? WHERE key = ?",
        );
        for count in [
            tokens.input,
            tokens.output,
            tokens.cache_read,
            tokens.cache_write,
        ] {
            query = query.bind(u32::try_from(count).unwrap_or(u32::MAX));
        }
        query
            .bind(usage.cost_usd)
            .bind(usage.cost_is_estimate)
            .bind(key)
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }

    pub async fn refund_call(&mut self, key: &str) -> Result<()> {
        sqlx::query("DELETE FROM calls WHERE key = ?")
            .bind(key)
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }
}
