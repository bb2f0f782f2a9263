//! The operator's limits on all jobs.

use std::fmt::Display;

use agentloop_proto::v1::Limits;
use agentloop_text as text;
use jiff::tz::TimeZone;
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
        let mut notes = Vec::new();
        notes.extend(lower("max_rounds", &mut limits.max_rounds, self.max_rounds));
        notes.extend(lower(
            "max_seconds",
            &mut limits.max_seconds,
            self.max_seconds,
        ));
        notes.extend(lower(
            "max_llm_calls",
            &mut limits.max_llm_calls,
            self.max_llm_calls,
        ));
        if let Some(ceiling) = self.max_cost_usd {
            let asked = limits.max_cost_usd.get_or_insert(ceiling);
            notes.extend(lower("max_cost_usd", asked, ceiling));
        }
        notes
    }
}

/// Returns a note if `asked` was above the ceiling.
fn lower<T: PartialOrd + Display>(key: &str, asked: &mut T, ceiling: T) -> Option<String> {
    if *asked <= ceiling {
        return None;
    }
    let note = format!("stop.{key} was lowered from {asked} to the ceiling of {ceiling}");
    *asked = ceiling;
    Some(note)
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
    pub(crate) fn unlimited() -> Self {
        Self {
            calls: u32::MAX,
            cost_usd: None,
            time_zone: Some("UTC".into()),
        }
    }

    pub fn zone(&self) -> TimeZone {
        let Some(name) = &self.time_zone else {
            return TimeZone::system();
        };
        TimeZone::get(name).unwrap_or_else(|error| {
            tracing::warn!(%error, "the daily caps use the machine's time zone");
            TimeZone::system()
        })
    }

    /// The cap that this much use has reached, in words.
    pub(crate) fn reached_by(&self, calls: u32, cost_usd: f64) -> Option<String> {
        if calls >= self.calls {
            return Some(format!(
                "the daily cap of {}",
                text::count(self.calls, "call")
            ));
        }
        match self.cost_usd {
            Some(most) if cost_usd >= most => Some(format!("the daily cost cap of ${most}")),
            _ => None,
        }
    }
}
