//! A home for a command whose sandbox cannot put an empty folder over the real one.
//!
//! There a tool would see that `~/.gitconfig` exists, be refused it, and give up.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_exec::{Access, Environment, Plan};
use agentloop_proto::{Context, Result};

use crate::environment;

/// Makes `folder` the command's home, with a link to each thing in the real one that it may read.
pub fn stand_in(env: &mut Environment, plan: &Plan, folder: &Path) -> Result<()> {
    disk::create_folder(folder)?;
    let real = PathBuf::from(env.get("HOME").cloned().unwrap_or_default());
    let homes = [real.canonicalize().unwrap_or_default(), real];
    for (path, access) in &plan.paths {
        if !matches!(access, Access::Read | Access::LinkTo(_)) || folder.starts_with(path) {
            continue;
        }
        let mut homes = homes.iter().filter(|home| home.parent().is_some());
        let Some(within) = homes.find_map(|home| path.strip_prefix(home).ok()) else {
            continue;
        };
        let link = folder.join(within);
        // Folders come before what is in them, so this may be behind a link already.
        if path.exists() && !link.exists() {
            disk::create_folder(link.parent().unwrap_or(folder))?;
            let target = path.as_os_str().as_encoded_bytes();
            disk::create_link(&link, target).cannot("create", &link)?;
        }
    }
    environment::set(env, "HOME", folder);
    Ok(())
}
