//! A project, with a note of which of its edits are not the model's own.

use agentloop_project::Project;
use serde::{Deserialize, Serialize};

use crate::made::Made;

#[derive(Clone)]
pub struct Draft {
    pub project: Project,
    pub generated: Generated,
}

/// A generator that ran again over its own output would pile a second migration on an abandoned
/// first. So what `fix` and `refresh` made is taken back before they next run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Generated {
    /// One for each command, in the order in which they ran.
    pub(crate) by_fix: Vec<Made>,
    pub(crate) by_refresh: Made,
}
