//! The operator's limits on all jobs.

use agentloop_proto::v1::Limits;
use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};

/// The most that a spec may ask for.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ceilings {
    pub max_rounds: u32,
    pub max_seconds: f64,
    pub max_llm_calls: u32,
    pub max_cost_usd: Option<f64>,
}

impl Default for Ceilings {
    fn default() -> Self {
        Self {
            max_rounds: 50,
            max_seconds: 14_400.0,
            max_llm_calls: 100,
            max_cost_usd: None,
        }
    }
}

impl Ceilings {
    pub fn are_positive(&self) -> bool {
        self.max_rounds > 0
            && self.max_seconds > 0.0
            && self.max_llm_calls > 0
            && self.max_cost_usd.is_none_or(|most| most > 0.0)
    }

    /// Lowers the limits, and says which it lowered.
    pub fn clamp(&self, limits: &mut Limits) -> Vec<String> {
        fn lower<T: PartialOrd + Copy + std::fmt::Display>(
            key: &str,
            asked: &mut T,
            ceiling: T,
        ) -> Option<String> {
            let note = (*asked > ceiling).then(|| {
                format!("stop.{key} was lowered from {asked} to the ceiling of {ceiling}")
            })?;
            *asked = ceiling;
            Some(note)
        }
        let notes = [
            lower("max_rounds", &mut limits.max_rounds, self.max_rounds),
            lower("max_seconds", &mut limits.max_seconds, self.max_seconds),
            lower(
                "max_llm_calls",
                &mut limits.max_llm_calls,
                self.max_llm_calls,
            ),
            self.max_cost_usd.and_then(|most| {
                lower(
                    "max_cost_usd",
                    limits.max_cost_usd.get_or_insert(most),
                    most,
                )
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}

/// What all jobs together may use in a day.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DailyCaps {
    pub calls: u32,
    pub cost_usd: Option<f64>,
    /// An IANA name. Default: the machine's.
    pub time_zone: Option<String>,
}

impl Default for DailyCaps {
    fn default() -> Self {
        Self {
            calls: 300,
            cost_usd: None,
            time_zone: None,
        }
    }
}

impl DailyCaps {
    pub fn zone(&self) -> TimeZone {
        self.time_zone
            .as_deref()
            .and_then(|name| TimeZone::get(name).ok())
            .unwrap_or_else(TimeZone::system)
    }

    /// Why no further call may be made today, if none may.
    pub fn reached(&self, calls: u32, cost_usd: f64, now: Timestamp) -> Option<String> {
        let cap = match self.cost_usd {
            _ if calls >= self.calls => {
                format!(
                    "the daily cap of {}",
                    agentloop_text::count(self.calls, "call")
                )
            }
            Some(most) if cost_usd >= most => format!("the daily cost cap of ${most}"),
            _ => return None,
        };
        let reset = now
            .to_zoned_datetime(self.zone())
            .tomorrow()
            .and_then(|day| day.start_of_day())
            .ok()?;
        Some(format!(
            "{cap} is reached; work goes on at {}",
            reset.strftime("%Y-%m-%d %H:%M %Z")
        ))
    }
}
