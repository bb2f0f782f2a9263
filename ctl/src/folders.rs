//! The folders that commands start from.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_proto::{Error, Result};
use agentloop_root::Root;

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
