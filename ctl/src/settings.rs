//! The settings that have no flag, and how a coordinator is configured.

use std::collections::BTreeMap;
use std::path::PathBuf;

use agentloop_coordinator::{
    Ceilings, Channel, Config, DailyCaps, Exposure, Mode, Price, Prices, span_of_days,
};
use agentloop_root::Root;
use agentloop_text as text;
use serde::Deserialize;

use crate::options::PolicyArgs;

/// The parts of `agentloop.toml` that have no flag.
#[derive(Default, Clone, Deserialize)]
#[serde(default)]
pub struct Settings {
    ceilings: Ceilings,
    prices: BTreeMap<String, Price>,
    allowed_paths: Vec<PathBuf>,
    keep_days: Option<f64>,
    pub notify: Vec<Channel>,
}

impl Settings {
    pub const KEYS: [&str; 5] = ["ceilings", "prices", "allowed_paths", "keep_days", "notify"];

    pub fn validate(&self) -> Result<(), String> {
        for (model, price) in &self.prices {
            if !price.is_valid() {
                return Err(format!("a price of {} is below 0", text::quoted(model)));
            }
        }
        if self
            .keep_days
            .is_some_and(|days| span_of_days(days).is_none())
        {
            return Err("keep_days must be between 0 and 36500".into());
        }
        if !self.ceilings.are_positive() {
            return Err("each of the ceilings must be above 0".into());
        }
        Ok(())
    }

    /// For a coordinator that lives for one call or one job.
    pub fn coordinator(&self, root: &Root, mode: Mode) -> Config {
        let mut config = Config::new(root.clone(), mode);
        config.ceilings = self.ceilings;
        config.prices = Prices::with(self.prices.clone());
        for folder in &self.allowed_paths {
            config.allowed_paths.push(root.path().join(folder));
        }
        config
    }

    /// For a coordinator that serves a queue.
    pub fn service(&self, root: &Root, policy: &PolicyArgs) -> Config {
        let mut config = self.coordinator(root, Mode::Service);
        config.caps = DailyCaps {
            calls: policy.daily_cap,
            cost_usd: policy.daily_cost_cap,
            time_zone: policy.time_zone.clone(),
        };
        if let Some(keep) = self.keep_days.and_then(span_of_days) {
            config.keep_history = keep;
        }
        config.poll = policy.poll;
        config.lease = policy.lease_seconds;
        config.listen = policy.listen;
        config.web = Exposure {
            listen: policy.web,
            url: policy.web_url.clone(),
            is_protected: policy.web_protected,
        };
        config.metrics = policy.metrics;
        config.notify = self.notify.clone();
        config
    }
}
