//! Finding the files that a run of the checks wrote, and that no code may touch.

use std::collections::BTreeSet;

use agentloop_project::Base;
use agentloop_proto::Result;
use agentloop_rules::{PathRules, generated_folders};
use agentloop_spec::RelPath;
use agentloop_workspace::Disturbance;

const MAX_CREATED_LOOKED_AT: usize = 1000;

/// Whether it is a file of the base that the model may not change.
pub fn is_locked(path: &RelPath, base: &Base, rules: &PathRules) -> Result<bool> {
    Ok(base.has(path) && (rules.is_protected(path) || rules.guard(path, true)?.is_some()))
}

/// `usual` are the files that the checks write on the base too.
pub fn tampered_files<'a>(
    disturbance: &'a Disturbance,
    usual: &BTreeSet<RelPath>,
    base: &Base,
    rules: &PathRules,
) -> Result<Vec<&'a RelPath>> {
    let mut tampered = Vec::new();
    let rewritten = disturbance
        .touched
        .iter()
        .filter(|path| !usual.contains(*path));
    for path in disturbance.altered.iter().chain(rewritten) {
        if is_locked(path, base, rules)? {
            tampered.push(path);
        }
    }
    let created = disturbance
        .created
        .iter()
        .filter(|path| !is_tools_own(path) && !usual.contains(*path));
    for path in created.take(MAX_CREATED_LOOKED_AT) {
        // Tests write their output into folders of their own, under any name.
        let is_beside_project =
            path.folder().is_empty() || base.tree.entry(path.folder())?.is_some();
        if is_beside_project && rules.guard(path, false)?.is_some() {
            tampered.push(path);
        }
    }
    Ok(tampered)
}

/// Tools put all sorts of files into their own folders.
fn is_tools_own(path: &RelPath) -> bool {
    let is_tools_folder = |folder: &str| {
        let is_hidden = folder.starts_with('.') && folder != ".cargo";
        is_hidden || folder.ends_with("target") || folder.ends_with(".egg-info")
    };
    generated_folders(path).next().is_some() || path.ancestors().any(is_tools_folder)
}
