//! Sets of changed files, and their form on the wire.

use std::collections::BTreeMap;

use agentloop_files::snapshot::{Mode, Tree};
use agentloop_proto::{Bytes, Error, Result, v1};
use agentloop_spec::RelPath;

use crate::content::Content;

/// Files that differ from some other state. `None` is a deleted file.
pub type Edits = BTreeMap<RelPath, Option<Content>>;

/// All of a tree in memory, to be laid over other files.
pub fn edits_of(tree: &Tree) -> Result<Edits> {
    let mut edits = Edits::new();
    for (path, entry) in tree.manifest()?.entries() {
        edits.insert(path.clone(), Some(Content::of_entry(tree, *entry)?));
    }
    Ok(edits)
}

/// The paths at which two sets of edits differ.
pub fn differences<'a>(ours: &'a Edits, theirs: &'a Edits) -> Vec<&'a RelPath> {
    let mut paths = Vec::new();
    for (path, content) in ours {
        if theirs.get(path) != Some(content) {
            paths.push(path);
        }
    }
    paths.extend(theirs.keys().filter(|path| !ours.contains_key(*path)));
    paths
}

pub fn edit_to_wire(path: &RelPath, content: Option<&Content>) -> v1::Edit {
    v1::Edit {
        path: path.to_string(),
        content: content.map(|content| Bytes::from_owner(content.bytes.clone())),
        executable: content.is_some_and(|content| content.mode == Mode::Executable),
    }
}

pub fn edit_from_wire(edit: v1::Edit) -> Result<(RelPath, Option<Content>)> {
    let path = RelPath::portable(&edit.path).map_err(Error::failed)?;
    let content = edit.content.map(|bytes| Content {
        bytes: bytes[..].into(),
        mode: Mode::of_file(edit.executable),
    });
    Ok((path, content))
}
