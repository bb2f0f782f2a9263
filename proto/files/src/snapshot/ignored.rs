//! Files on disk that git does not keep, which is where people put their secrets.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use agentloop_spec::RelPath;
use ignore::{DirEntry, WalkBuilder};

/// What tools install and build. These have many files and no secret of the owner's, and every
/// command may need them.
const TOOLS_FOLDERS: [&str; 12] = [
    "node_modules",
    ".venv",
    "venv",
    "site-packages",
    ".tox",
    "vendor",
    "target",
    "build",
    "dist",
    "bin",
    "obj",
    ".next",
];

fn is_tools_folder(name: &str) -> bool {
    TOOLS_FOLDERS.contains(&name) || name.ends_with(".egg-info")
}

/// Those of `files` that a `.gitignore` under `top` names, but for what tools made.
pub fn ignored_among(top: &Path, files: &[RelPath]) -> HashSet<RelPath> {
    if !files.iter().any(|file| file.file_name() == ".gitignore") {
        return HashSet::new();
    }
    let mut walker = WalkBuilder::new(top);
    walker.standard_filters(false);
    walker.git_ignore(true).require_git(false);
    walker.filter_entry(|entry| entry.file_name() != ".git");
    let kept: HashSet<RelPath> = paths(&walker, top).collect();
    let is_ignored =
        |file: &&RelPath| !kept.contains(*file) && !file.folder().split('/').any(is_tools_folder);
    files.iter().filter(is_ignored).cloned().collect()
}

/// The files of a checkout, tracked or not. A tool's folder is entered only if a pattern spells
/// it out, or `*.pem` would find the certificates of each installed package.
pub fn files_of_checkout(top: &Path, skip: &[PathBuf], patterns: &[String]) -> Vec<RelPath> {
    let skip = skip.to_vec();
    let spelt_out = patterns.iter().flat_map(|pattern| pattern.split('/'));
    let spelt_out: HashSet<String> = spelt_out.map(String::from).collect();
    let mut walker = WalkBuilder::new(top);
    walker.standard_filters(false);
    walker.filter_entry(move |entry| {
        let name = entry.file_name().to_string_lossy();
        let is_tools = is_folder(entry) && is_tools_folder(&name) && !spelt_out.contains(&*name);
        name != ".git" && !is_tools && !skip.iter().any(|folder| folder == entry.path())
    });
    paths(&walker, top).collect()
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

fn paths(walker: &WalkBuilder, top: &Path) -> impl Iterator<Item = RelPath> {
    walker.build().filter_map(move |entry| match entry {
        Ok(entry) if is_folder(&entry) => None,
        Ok(entry) => {
            // No pattern or project file has a name that is not Unicode.
            let relative = entry.path().strip_prefix(top).ok()?.to_str()?;
            RelPath::try_from(relative.replace(std::path::MAIN_SEPARATOR, "/")).ok()
        }
        Err(error) => {
            tracing::debug!(%error, "passing over what cannot be listed");
            None
        }
    })
}
