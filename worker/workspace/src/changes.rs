//! What a command did to a checkout.

use std::collections::BTreeMap;

use agentloop_files::snapshot::ObjectId;
use agentloop_spec::RelPath;
use serde::{Deserialize, Serialize};

use crate::scan::Key;

/// What checks did to the workspace.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Disturbance {
    /// Project files that had to be put back, each with the id of what was in its place.
    pub altered: BTreeMap<RelPath, Option<ObjectId>>,
    /// Project files that were written, but ended as they began.
    pub touched: Vec<RelPath>,
    /// Other files that were made or changed.
    pub created: Vec<RelPath>,
}

/// What a command changed, before anything is done about it.
#[derive(Default)]
pub struct Changes {
    /// Project files that are not as they should be.
    pub altered: Vec<RelPath>,
    pub touched: Vec<RelPath>,
    /// Other files that were made or changed.
    pub others: Vec<RelPath>,
    /// Those of the others that were not there before.
    pub new: Vec<RelPath>,
    /// Every entry that changed and is no project file, folders and removed ones included.
    pub keys: Vec<Key>,
}
