//! The settings that have no flag, and the folders that commands start from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use agentloop_coordinator::{
    Ceilings, Channel, Config, DailyCaps, Exposure, Mode, Price, Prices, span_of_days,
};
use agentloop_disk as disk;
use agentloop_proto::{Error, Result};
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

/// Where `run` keeps its lessons, settings and frozen files.
pub fn data_folder() -> PathBuf {
    given_data_folder().unwrap_or_else(|| {
        let all_data = dirs::data_local_dir().unwrap_or_else(std::env::temp_dir);
        all_data.join("agentloop")
    })
}

fn given_data_folder() -> Option<PathBuf> {
    let given = std::env::var_os("AGENTLOOP_DATA")?;
    (!given.is_empty()).then(|| given.into())
}

/// Where new workspaces go.
pub fn work_folder() -> PathBuf {
    work_folder_apart().unwrap_or_else(data_folder)
}

/// A place in the work folder. That is made private, as a home folder may be open to others.
pub fn in_work_folder(name: &str) -> Result<PathBuf> {
    disk::create_private_folder(&work_folder())?;
    Ok(work_folder().join(name))
}

/// `None` where the system's own folders will do for a workspace. On Windows, what a Python from
/// the Store writes under AppData lands elsewhere. On macOS, the space in "Application Support"
/// breaks make.
pub fn work_folder_apart() -> Option<PathBuf> {
    if !cfg!(any(windows, target_os = "macos")) || given_data_folder().is_some() {
        return None;
    }
    Some(std::env::home_dir()?.join(".agentloop"))
}

/// The queue of a person who names none.
pub fn default_root() -> PathBuf {
    work_folder().join("queue")
}

/// For a command that may create the root.
pub fn given_or_default_root(given: Option<&Path>) -> Result<Root> {
    match given {
        Some(path) => Root::new(path),
        None => {
            disk::create_private_folder(&work_folder())?;
            Root::new(&default_root())
        }
    }
}

/// A root that already holds a queue.
pub fn require_root(path: &Path) -> Result<Root> {
    let root = Root::new(path)?;
    if root.database().is_file() {
        return Ok(root);
    }
    let what = if root.credential().exists() {
        "a remote worker's root; its queue is on the coordinator"
    } else {
        "not a root: it has no state/agentloop.db"
    };
    Err(Error::bad_input(format!(
        "{} is {what}. Check --root; `submit` and `worker` create a new one",
        root.path().display()
    )))
}
