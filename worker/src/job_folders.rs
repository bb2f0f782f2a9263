//! What jobs have left on this worker: workspaces to look at, and records.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use agentloop_disk::{self as disk, Extent};
use agentloop_proto::JobId;
use agentloop_root::{JobFolder, Root};

/// A job writes its files back within this time of its last record. A later write is a person's.
const LEAVING_TAKES: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct LeftFolder {
    pub job: JobId,
    pub folder: JobFolder,
    /// The time of its last record, or without any that of the folder.
    pub left_at: SystemTime,
    /// `None` without a workspace.
    pub workspace_bytes: Option<u64>,
}

impl LeftFolder {
    fn of(root: &Root, job: JobId) -> Self {
        let folder = root.job(&job);
        let records = Extent::of(&folder.runs());
        let mut left_at = records.last_written;
        if records.bytes == 0 {
            let changed = folder.path().metadata().and_then(|found| found.modified());
            left_at = changed.unwrap_or(left_at);
        }
        let parts = [folder.workspace(), folder.scratch()];
        let has_workspace = parts.iter().any(|part| part.exists());
        Self {
            job,
            left_at,
            workspace_bytes: has_workspace
                .then(|| parts.iter().map(|part| Extent::of(part).bytes).sum()),
            folder,
        }
    }

    pub fn has_a_persons_changes(&self) -> bool {
        Extent::of(&self.folder.workspace()).last_written > self.left_at + LEAVING_TAKES
    }
}

/// Remembers what it has measured, so that a look costs little however many jobs there were.
#[derive(Default)]
pub struct JobFolders(HashMap<String, LeftFolder>);

impl JobFolders {
    /// The latest first, without those of `running` jobs.
    pub fn look(&mut self, root: &Root, running: &[String]) -> Vec<LeftFolder> {
        let mut before = std::mem::take(&mut self.0);
        for name in disk::names_in(&root.sandboxes()) {
            if let Ok(job) = name.parse()
                && !running.contains(&name)
            {
                let known = before.remove(&name);
                self.0
                    .insert(name, known.unwrap_or_else(|| LeftFolder::of(root, job)));
            }
        }
        let mut all: Vec<_> = self.0.values().cloned().collect();
        all.sort_by_key(|left| std::cmp::Reverse(left.left_at));
        all
    }

    /// Call it when the folder has changed.
    pub fn forget(&mut self, job: &str) {
        self.0.remove(job);
    }
}
