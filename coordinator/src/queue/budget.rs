//! What the day's calls have used, against the daily caps.

use agentloop_proto::{Context, Result};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::policy::DailyCaps;
use crate::store::calls::Spend;
use crate::store::database::{Connection, Db};

/// A sum of floats may fall this much short of a cap that it has reached.
const ROUNDING: f64 = 1e-9;

#[derive(Clone)]
pub struct Budget {
    pub caps: DailyCaps,
    zone: TimeZone,
}

impl Budget {
    pub fn new(caps: DailyCaps) -> Self {
        Self {
            zone: caps.zone(),
            caps,
        }
    }

    /// The date that the caps count for.
    pub fn day(&self, now: Timestamp) -> Date {
        self.zone.to_datetime(now).date()
    }

    /// Without the estimates of calls in flight.
    pub async fn spent_today(&self, db: &mut Db<impl Connection>) -> Result<Spend> {
        let day = self.day(db.now());
        let mut spent = db.day_spend(day).await?;
        let in_flight = db.calls_in_flight(day).await?;
        spent.cost -= in_flight
            .iter()
            .filter_map(|call| call.estimate)
            .sum::<f64>();
        Ok(spent)
    }

    /// Why no further call may be made today, if none may.
    pub async fn cap_reached(&self, db: &mut Db<impl Connection>) -> Result<Option<String>> {
        let now = db.now();
        // Calls in flight matter only to a cap on money, so without one a query is saved.
        let spent = if self.caps.cost_usd.is_some() {
            self.spent_today(db).await?
        } else {
            db.day_spend(self.day(now)).await?
        };
        let Some(cap) = self.caps.reached_by(spent.calls, spent.cost + ROUNDING) else {
            return Ok(None);
        };
        let tomorrow = now.to_zoned_datetime(self.zone.clone()).tomorrow();
        let midnight = tomorrow
            .and_then(|day| day.start_of_day())
            .context("cannot tell when the day ends")?;
        let midnight = midnight.strftime("%Y-%m-%d %H:%M %Z");
        Ok(Some(format!(
            "{cap} is reached; work goes on at {midnight}"
        )))
    }
}
