//! Cutting a job's folder down to what a person may want to look at.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use agentloop_disk as disk;
use agentloop_project::Project;
use agentloop_proto::{Context, Result, random_secret};
use agentloop_root::JobFolder;

use crate::folder::is_real_folder;

const MAX_JOBS_IN_TRASH: usize = 20;

/// Removes all but the project's files and git's view of them: what setup and commands made, the
/// exposed secrets, and the caches. It needs no account of them, so it also works after a failure.
///
/// Removing a tree of packages can take half a minute, so folders go to `trash` if that has room.
pub fn strip(folder: &JobFolder, project: &Project, trash: Option<&Path>) -> Result<()> {
    let trash = trash.filter(|trash| disk::names_in(trash).len() < MAX_JOBS_IN_TRASH);
    let bin = trash.map(|trash| trash.join(random_secret()));
    for name in disk::names_in(&folder.scratch()) {
        if name != "git" {
            throw_away(&folder.scratch().join(name), bin.as_deref())?;
        }
    }
    let of_base = project.base.manifest.entries().iter().map(|(path, _)| path);
    let mut kept = Kept::default();
    kept.entries.insert(".git");
    for path in of_base.chain(project.edits.keys()) {
        kept.entries.insert(path.as_str());
        kept.folders.extend(path.ancestors());
    }
    kept.remove_others(&folder.workspace(), "", bin.as_deref())
}

fn throw_away(path: &Path, bin: Option<&Path>) -> Result<()> {
    let is_moved = bin.filter(|_| is_real_folder(path)).is_some_and(|bin| {
        disk::create_folder(bin).is_ok() && fs::rename(path, bin.join(random_secret())).is_ok()
    });
    if is_moved { Ok(()) } else { disk::remove(path) }
}

#[derive(Default)]
struct Kept<'a> {
    entries: HashSet<&'a str>,
    folders: HashSet<&'a str>,
}

impl Kept<'_> {
    /// `prefix` is the folder's path in the project, with its slash.
    fn remove_others(&self, folder: &Path, prefix: &str, bin: Option<&Path>) -> Result<()> {
        if !is_real_folder(folder) {
            return Ok(());
        }
        for child in fs::read_dir(folder).cannot("read", folder)? {
            let child = child.cannot("read", folder)?;
            let path = format!("{prefix}{}", child.file_name().to_string_lossy());
            if !self.entries.contains(&*path) && !self.folders.contains(&*path) {
                throw_away(&child.path(), bin)?;
            } else if child.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.remove_others(&child.path(), &format!("{path}/"), bin)?;
            }
        }
        Ok(())
    }
}
