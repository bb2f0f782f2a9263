//! The rules of one sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// How mechanisms differ, for those who prepare a command.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Traits {
    pub loopback: Loopback,
    /// Whether it can give a command [`Access::Private`] folders. If not, those are closed.
    pub has_private_folders: bool,
    /// Whether a path with no rule can be read.
    pub shows_the_rest: bool,
    /// Whether ordinary tools are known to work differently in it.
    pub may_change_results: bool,
    /// Whether its system and toolchains are not this machine's. `setup` then runs in it too.
    pub has_own_system: bool,
}

/// What `127.0.0.1` is to a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Loopback {
    /// Its own, or the machine's if it has the network.
    Private,
    /// Closed, or the machine's if it has the network.
    WithNetwork,
    Closed,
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
    pub traits: Traits,
    /// Where rules overlap, the one for the longer path holds.
    pub paths: BTreeMap<PathBuf, Access>,
    pub network: bool,
}

impl Plan {
    pub fn has_own_loopback(&self) -> bool {
        self.traits.loopback == Loopback::Private && !self.network
    }

    /// Whether a command can talk to a server beside it.
    pub fn has_loopback(&self) -> bool {
        match self.traits.loopback {
            Loopback::Private => true,
            Loopback::WithNetwork => self.network,
            Loopback::Closed => false,
        }
    }

    /// The rule that holds for a path.
    fn access(&self, path: &Path) -> Option<&Access> {
        path.ancestors().find_map(|above| self.paths.get(above))
    }

    pub fn can_read(&self, path: &Path) -> bool {
        match self.access(path) {
            Some(access) => matches!(access, Access::Read | Access::Write),
            None => self.traits.shows_the_rest,
        }
    }

    /// Whether it exists, and cannot be read.
    pub fn keeps_out_of(&self, path: &Path) -> bool {
        dunce::canonicalize(path).is_ok_and(|real| !self.can_read(&real))
    }

    /// Whether it can be read, with nothing hidden below it.
    pub(crate) fn shows_all_of(&self, path: &Path) -> bool {
        let mut hidden = self.paths_with(Access::Hidden);
        self.can_read(path) && !hidden.any(|hidden| hidden.starts_with(path))
    }

    /// Whether it has been hidden by name, also if it is a link to such a file.
    pub fn hides(&self, path: &Path) -> bool {
        dunce::canonicalize(path).is_ok_and(|real| self.paths.get(&real) == Some(&Access::Hidden))
    }

    /// A path that does not exist needs no rule.
    pub fn allow(&mut self, path: &Path, access: Access) {
        let Ok(real) = dunce::canonicalize(path) else {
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
        if let Ok(real) = dunce::canonicalize(path)
            && self.can_read(&real)
            && self.access(&real) != Some(&Access::Write)
        {
            self.paths.insert(real, Access::Hidden);
        }
    }

    /// For a file that the mechanism itself would open to commands.
    pub(super) fn hide_whatever_the_rules(&mut self, path: &Path) {
        if let Ok(real) = dunce::canonicalize(path) {
            self.paths.insert(real, Access::Hidden);
        }
    }

    /// The folders of a command's own whose files take memory.
    pub fn memory_folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        if self.traits.has_private_folders {
            folders.extend(self.paths_with(Access::Private).cloned());
            folders.push("/dev/shm".into());
        }
        folders
    }

    pub fn paths_with(&self, wanted: Access) -> impl Iterator<Item = &PathBuf> {
        let matching = self
            .paths
            .iter()
            .filter(move |(_, access)| **access == wanted);
        matching.map(|(path, _)| path)
    }
}
