//! The use of today and of the days before it.

use agentloop_proto::Result;
use agentloop_proto::v1::{GetUsageRequest, Usage, UsageRow};
use jiff::Span;
use jiff::civil::Date;

use crate::queue::reports::Reports;

const CHART_DAYS: u32 = 14;
/// In percent, so that a day without calls still shows.
const LOWEST_BAR: f64 = 1.5;

pub struct Chart {
    /// Oldest first.
    pub bars: Vec<Bar>,
    /// False if a price is unknown. The bars then show calls.
    pub shows_cost: bool,
}

pub struct Bar {
    pub day: String,
    pub calls: u32,
    pub usage: Usage,
    /// In percent of the tallest.
    pub height: f64,
}

impl Chart {
    pub async fn of_last_days(reports: &Reports) -> Result<Self> {
        let request = GetUsageRequest {
            days: CHART_DAYS,
            job_id: String::new(),
        };
        Ok(Self::new(&reports.usage(request).await?, reports.today()))
    }

    /// The same figures as `ctl usage` has, with its estimates for calls under way.
    pub fn today(&self) -> &Bar {
        self.bars.last().expect("each day has a bar")
    }

    fn new(rows: &[UsageRow], today: Date) -> Self {
        let mut bars = Vec::new();
        for days_back in (0..CHART_DAYS).rev() {
            let day = today.saturating_sub(Span::new().days(days_back));
            bars.push(Bar::of_day(day.to_string(), rows));
        }
        let shows_cost = bars.iter().all(|bar| bar.usage.cost_usd.is_some());
        let sizes = bars.iter().map(|bar| bar.size(shows_cost));
        let tallest = sizes.fold(f64::MIN_POSITIVE, f64::max);
        for bar in &mut bars {
            bar.height = LOWEST_BAR.max(bar.size(shows_cost) / tallest * 100.0);
        }
        Self { bars, shows_cost }
    }
}

impl Bar {
    fn of_day(day: String, rows: &[UsageRow]) -> Self {
        let mut calls = 0;
        let mut usage = Usage::FREE;
        for row in rows.iter().filter(|row| row.day == day) {
            calls += row.calls;
            usage = usage + row.usage.unwrap_or(Usage::FREE);
        }
        Self {
            day,
            calls,
            usage,
            height: 0.0,
        }
    }

    fn size(&self, by_cost: bool) -> f64 {
        match self.usage.cost_usd {
            Some(cost) if by_cost => cost,
            _ => self.calls.into(),
        }
    }
}
