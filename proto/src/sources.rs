//! The snapshots that a job starts from.

use crate::error::{Error, Result};
use crate::v1::{Snapshot, Sources};

impl Sources {
    pub fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        [&self.base, &self.exposed, &self.holdout]
            .into_iter()
            .flatten()
    }

    pub fn base(&self) -> Result<&Snapshot> {
        self.base
            .as_ref()
            .ok_or_else(|| Error::bad_input("the job's sources have no base"))
    }
}
