//! The table of package managers. `tools.toml` says what each field means.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use agentloop_exec::Environment;
use serde::Deserialize;

pub type Variables = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tool {
    pub name: String,
    users: Vec<String>,
    pub packages: Vec<String>,
    pub moved_by: Variables,
    pub always_writes: bool,
    pub found_by: Variables,
    pub settings: Vec<String>,
    pub looks_no_higher: Variables,
    pub linked: Vec<String>,
    pub installing: Variables,
    pub refreshing: Variables,
    pub offline: Variables,
    pub always: Variables,
}

#[derive(Deserialize)]
struct Table {
    tool: Vec<Tool>,
}

pub fn tools() -> &'static [Tool] {
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        toml::from_str(include_str!("tools.toml")).expect("every test of a job reads the table")
    });
    &TABLE.tool
}

impl Tool {
    pub fn users_folder(&self, env: &Environment) -> Option<PathBuf> {
        self.users.iter().find_map(|place| expand(place, env))
    }
}

/// `None` if the variable that it starts with names no folder.
fn expand(place: &str, env: &Environment) -> Option<PathBuf> {
    let (start, rest) = place.split_once('/').unwrap_or((place, ""));
    let value = match start.strip_prefix('$') {
        Some(variable) => env.get(variable)?,
        None => env.get("HOME").or(env.get("USERPROFILE"))?,
    };
    let first = std::env::split_paths(value).next()?;
    first.is_absolute().then(|| inside(&first, rest))
}

/// Unlike `join`, it leaves no slash at the end for an empty `part`.
pub fn inside(folder: &Path, part: &str) -> PathBuf {
    folder.join(part).components().collect()
}
