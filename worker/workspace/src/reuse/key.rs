//! The names under which things are kept.

use std::fmt;
use std::path::Path;
use std::time::SystemTime;

use agentloop_proto::digest;

/// A digest that is short enough for a path on Windows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Key(String);

impl Key {
    pub fn of(description: &str) -> Self {
        Self(digest(description)[..24].into())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// `None` if nothing is there.
pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|found| found.modified()).ok()
}
