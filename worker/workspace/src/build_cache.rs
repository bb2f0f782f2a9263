//! A folder for tools that insist on a cache outside the workspace. It is reset with the workspace.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::Result;

use crate::scan::Scan;

pub struct BuildCache {
    folder: PathBuf,
    trusted: Scan,
}

impl BuildCache {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            trusted: Scan::default(),
        }
    }

    /// What is in it now stays.
    pub fn keep(&mut self) {
        self.trusted = Scan::of(&self.folder);
    }

    pub fn keeps_anything(&self) -> bool {
        !self.trusted.entries.is_empty()
    }

    pub fn clear_leftovers(&mut self) -> Result<()> {
        let now = Scan::of(&self.folder);
        for key in now.changes_since(&self.trusted) {
            // What is gone may have lain under a folder that is now a link.
            if now.has(&key) {
                disk::remove(&self.folder.join(key))?;
            }
        }
        self.keep();
        Ok(())
    }
}
