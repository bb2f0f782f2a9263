//! Reading what a command changed as edits. They have yet to be admitted.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;

use agentloop_files::snapshot::ObjectId;
use agentloop_project::{Edits, Project};
use agentloop_proto::{MAX_EDIT_BYTES, Result};
use agentloop_rules::{PathRules, generated_folders};
use agentloop_spec::{Globs, Refresh, RelPath};

use crate::changes::Changes;
use crate::checkout::Checkout;
use crate::litter::Litter;
use crate::scan::Key;

/// The files that `run` or `fix` made, less those that tools make for their own use.
#[derive(Default)]
pub struct NewFiles {
    pub wanted: Vec<RelPath>,
    pub left_out: Vec<RelPath>,
}

/// `base_output` is what the base's checks make too.
pub fn sort_new_files(
    checkout: &Checkout,
    changes: &Changes,
    rules: &PathRules,
    base_output: &BTreeSet<Key>,
) -> Result<NewFiles> {
    let mut litter = Litter::new(checkout.folder());
    let mut files = NewFiles::default();
    for path in &changes.new {
        if litter.is_tools_own(path) || base_output.contains(OsStr::new(path.as_str())) {
            continue;
        }
        // `dist` and its like hold build output, unless the spec hands them to the model.
        let is_built =
            generated_folders(path).next().is_some() && rules.check_path(path)?.is_some();
        if is_built || litter.is_ignored(path) {
            files.left_out.push(path.clone());
        } else {
            files.wanted.push(path.clone());
        }
    }
    Ok(files)
}

/// `None` if it is more than edits may hold.
pub fn read_edits<'a>(
    checkout: &Checkout,
    paths: impl Iterator<Item = &'a RelPath>,
) -> Result<Option<Edits>> {
    let mut edits = Edits::new();
    let mut bytes = 0;
    for path in paths {
        let content = checkout.read_as_edit(path)?;
        bytes += content.as_ref().map_or(0, |content| content.bytes.len());
        if bytes > MAX_EDIT_BYTES {
            return Ok(None);
        }
        edits.insert(path.clone(), content);
    }
    Ok(Some(edits))
}

/// The files that a command moved to a place that is not delivered, each with that place. To keep
/// only the removal would lose them. A move is known by the file's name or by its bytes.
pub fn lost_by_moving(
    checkout: &Checkout,
    changes: &Changes,
    before: &Project,
    admitted: &Project,
) -> Result<BTreeMap<RelPath, RelPath>> {
    let mut removed = Vec::new();
    for path in &changes.altered {
        if admitted.file(path)?.is_none()
            && let Some(content) = before.file(path)?
        {
            removed.push((path, content.bytes));
        }
    }
    let mut lost = BTreeMap::new();
    let Some(largest) = removed.iter().map(|(_, bytes)| bytes.len()).max() else {
        return Ok(lost);
    };

    // What is on disk and will not be delivered.
    let mut by_name = HashMap::new();
    let mut by_content = HashMap::new();
    let mut delivered = HashSet::new();
    for path in changes.altered.iter().chain(&changes.others) {
        let on_disk = checkout.folder().read(path, largest as u64);
        let id = on_disk.map(|content| ObjectId::of_file(&content.bytes));
        let kept = admitted.file(path)?;
        if kept.is_none() && checkout.folder().has(path) {
            by_name.insert(path.file_name(), path);
        }
        if id == kept.map(|content| ObjectId::of_file(&content.bytes)) {
            delivered.extend(id);
        } else {
            by_content.extend(id.map(|id| (id, path)));
        }
    }
    for (from, bytes) in removed {
        let id = ObjectId::of_file(&bytes);
        let twin = by_content.get(&id).filter(|_| !bytes.is_empty());
        if !delivered.contains(&id)
            && let Some(&to) = twin.or(by_name.get(from.file_name()))
        {
            lost.insert(from.clone(), to.clone());
        }
    }
    Ok(lost)
}

/// For `refresh`: the regular files that its `deliver` names.
pub fn from_refresh(
    checkout: &Checkout,
    changes: &Changes,
    rules: &PathRules,
    refresh: &Refresh,
) -> Result<Edits> {
    let deliver = Globs::allowing(Some(&refresh.deliver));
    let mut edits = Edits::new();
    for path in changes.altered.iter().chain(&changes.others) {
        if deliver.matches(path)
            && rules.check_path(path)?.is_none()
            && let Some(content) = checkout.read_as_edit(path)?
            && content.mode.is_file()
        {
            edits.insert(path.clone(), Some(content));
        }
    }
    Ok(edits)
}
