//! The rules of one sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Level {
    /// Namespaces: a private view of files, processes and the network.
    Full,
    /// Landlock alone: files are guarded, but the network and other processes are in reach.
    FilesOnly,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
    Hidden,
    /// An empty folder that lasts as long as the command.
    Private,
    /// Another name for a path that has a rule of its own.
    LinkTo(PathBuf),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    pub level: Level,
    /// Where rules overlap, the one for the longer path holds.
    pub paths: BTreeMap<PathBuf, Access>,
    pub network: bool,
}

impl Plan {
    pub fn is_offline(&self) -> bool {
        match self.level {
            Level::Full => !self.network,
            Level::FilesOnly => false,
        }
    }

    pub fn has_own_temporary_folder(&self) -> bool {
        match self.level {
            Level::Full => true,
            Level::FilesOnly => false,
        }
    }

    /// The rule that holds for a path.
    fn access(&self, path: &Path) -> Option<&Access> {
        path.ancestors().find_map(|above| self.paths.get(above))
    }

    pub fn can_read(&self, path: &Path) -> bool {
        matches!(self.access(path), Some(Access::Read | Access::Write))
    }

    /// A path that does not exist needs no rule.
    pub fn allow(&mut self, path: &Path, access: Access) {
        let Ok(real) = path.canonicalize() else {
            return;
        };
        let is_link = real != path && path.is_absolute();
        let is_reachable =
            self.can_read(path) || matches!(self.access(path), Some(Access::LinkTo(_)));
        if is_link && !is_reachable {
            self.paths.insert(path.into(), Access::LinkTo(real.clone()));
        }
        if self.access(&real) != Some(&access) {
            self.paths.insert(real, access);
        }
    }

    pub fn hide(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize()
            && self.access(&real) == Some(&Access::Read)
        {
            self.paths.insert(real, Access::Hidden);
        }
    }

    pub fn paths_with(&self, wanted: Access) -> impl Iterator<Item = &PathBuf> {
        let matching = self
            .paths
            .iter()
            .filter(move |(_, access)| **access == wanted);
        matching.map(|(path, _)| path)
    }
}
