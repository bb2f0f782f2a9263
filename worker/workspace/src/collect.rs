//! Reading what a command changed as edits. They have yet to be admitted.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use agentloop_project::Edits;
use agentloop_proto::{MAX_EDIT_BYTES, Result};
use agentloop_rules::{PathRules, generated_folders};
use agentloop_spec::{Globs, Refresh, RelPath};

use crate::checkout::{Changes, Checkout};
use crate::litter::Litter;
use crate::scan::Key;

/// For `run` and `fix`: the project's files that changed, and the new files that are no litter.
/// `base_output` is what the base's checks make too. `None` if it is more than edits may hold.
pub fn from_free_writing(
    checkout: &Checkout,
    changes: &Changes,
    rules: &PathRules,
    base_output: &BTreeSet<Key>,
) -> Result<Option<Edits>> {
    let mut litter = Litter::new(checkout.folder());
    let mut paths: Vec<&RelPath> = changes.altered.iter().collect();
    for path in &changes.new {
        if litter.includes(path) || base_output.contains(OsStr::new(path.as_str())) {
            continue;
        }
        // `dist` and its like hold build output, unless the spec hands them to the model.
        if generated_folders(path).next().is_some() && rules.check_path(path)?.is_some() {
            continue;
        }
        paths.push(path);
    }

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
