//! The service as a whole: its status and what it has used. Nothing here writes.

use std::path::PathBuf;

use agentloop_proto::v1::{GetStatusResponse, GetUsageRequest, UsageRow};
use agentloop_proto::{Result, VERSION};
use agentloop_report::summary::round_dollars;
use jiff::Span;
use jiff::civil::Date;

use crate::clock::MAX_DAYS;
use crate::mode::Mode;
use crate::queue::budget::Budget;
use crate::queue::fleet::Fleet;
use crate::store::database::Database;

const USUAL_DAYS: u32 = 30;

#[derive(Clone)]
pub struct Reports {
    pub database: Database,
    pub fleet: Fleet,
    pub budget: Budget,
    pub mode: Mode,
    pub stop_file: PathBuf,
}

impl Reports {
    /// The date that the daily caps count for.
    pub fn today(&self) -> Date {
        self.budget.day(self.database.now())
    }

    pub async fn status(&self) -> Result<GetStatusResponse> {
        let mut db = self.database.read().await?;
        let spent = self.budget.spent_today(&mut db).await?;
        let waiting_for = if self.stop_file.exists() {
            format!("{} is there; delete it to go on", self.stop_file.display())
        } else {
            self.budget.cap_reached(&mut db).await?.unwrap_or_default()
        };
        Ok(GetStatusResponse {
            running: self.mode == Mode::Service,
            jobs: db.status_counts().await?,
            day: self.budget.day(db.now()).to_string(),
            calls_today: spent.calls,
            daily_cap: self.budget.caps.calls,
            cost_today_usd: spent.usage().cost_usd.map(round_dollars),
            daily_cost_cap_usd: self.budget.caps.cost_usd,
            waiting_for,
            workers_online: self.fleet.online_count() as u32,
            version: VERSION.into(),
        })
    }

    pub async fn usage(&self, request: GetUsageRequest) -> Result<Vec<UsageRow>> {
        let mut db = self.database.read().await?;
        if !request.job_id.is_empty() {
            let job = db.find_job(&request.job_id).await?;
            return db.job_usage(job.seq).await;
        }
        let days = match request.days {
            0 => USUAL_DAYS,
            days => days.min(MAX_DAYS),
        };
        let first_day = self.today().saturating_sub(Span::new().days(days - 1));
        db.usage_since(first_day).await
    }
}
