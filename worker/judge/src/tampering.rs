//! What a run of the checks wrote, and should not have.

use std::collections::BTreeSet;

use agentloop_files::snapshot::ObjectId;
use agentloop_project::{Base, Project};
use agentloop_proto::Result;
use agentloop_rules::{PathRules, generated_folders};
use agentloop_spec::RelPath;
use agentloop_workspace::Disturbance;

use crate::kinds;

const MAX_CREATED_LOOKED_AT: usize = 1000;

/// Whether it is a file of the base that the model may not change.
pub fn is_locked(path: &RelPath, base: &Base, rules: &PathRules) -> Result<bool> {
    Ok(base.has(path) && (rules.is_protected(path) || rules.guard(path, true)?.is_some()))
}

/// Whether a file is state that tests may keep, as a database or a log is, and not part of what
/// is being judged.
pub fn may_be_state(path: &RelPath) -> bool {
    !kinds::is_source(path) && !kinds::is_named_as_expected(path) && !kinds::is_lock_file(path)
}

/// The files that the checks did not judge as they are delivered, since they rewrote them. `usual`
/// is what they did on the base.
pub fn rewritten_files<'a>(
    disturbance: &'a Disturbance,
    usual: &Disturbance,
    project: &Project,
) -> Result<Vec<&'a RelPath>> {
    let mut rewritten = Vec::new();
    for (path, made) in &disturbance.altered {
        let is_edited = project.edits.contains_key(path);
        let delivered = project.file(path)?;
        let only_mode = *made == delivered.map(|content| ObjectId::of_file(&content.bytes));
        let is_as_on_base = usual.altered.get(path) == Some(made);
        let is_churn = is_as_on_base && !kinds::is_named_as_expected(path);
        let is_harmless = !is_edited && (may_be_state(path) || is_churn);
        if !only_mode && !is_harmless && (is_edited || project.base.has(path)) {
            rewritten.push(path);
        }
    }
    Ok(rewritten)
}

/// The files that no code may touch, and that the checks wrote.
pub fn tampered_files<'a>(
    disturbance: &'a Disturbance,
    usual: &Disturbance,
    base: &Base,
    rules: &PathRules,
) -> Result<Vec<&'a RelPath>> {
    let mut usual_files: BTreeSet<&RelPath> = usual.altered.keys().collect();
    usual_files.extend(usual.touched.iter().chain(&usual.created));
    let mut tampered = Vec::new();
    for path in disturbance.altered.keys() {
        let is_state = may_be_state(path) && usual.altered.contains_key(path);
        if !is_state && is_locked(path, base, rules)? {
            tampered.push(path);
        }
    }
    for path in &disturbance.touched {
        if !usual_files.contains(path) && is_locked(path, base, rules)? {
            tampered.push(path);
        }
    }
    let created = disturbance
        .created
        .iter()
        .filter(|path| !is_tools_own(path) && !usual_files.contains(path));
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
