//! A job's edits against its base, as git would show them.

use git2::{Delta, DiffOptions, FileMode, Odb, Patch, Repository, build::TreeUpdateBuilder};

use super::{ObjectId, Store};
use agentloop_proto::Result;
use agentloop_proto::v1::{Edit, FileChange};

/// The changed files, and a patch that `git apply` takes.
pub fn diff(store: &Store, base: ObjectId, edits: &[Edit]) -> Result<(Vec<FileChange>, Vec<u8>)> {
    let odb = Odb::new()?;
    odb.add_disk_alternate(&store.folder().to_string_lossy())?;
    odb.add_new_mempack_backend(1000)?;
    let repo = Repository::from_odb(odb)?;
    let before = repo.find_tree(base.to_git())?;
    let after = apply_edits(&repo, &before, edits)?;
    let mut options = DiffOptions::new();
    options.show_binary(true).id_abbrev(40);
    let diff = repo.diff_tree_to_tree(Some(&before), Some(&after), Some(&mut options))?;
    let (mut files, mut text) = (Vec::new(), Vec::new());
    for index in 0..diff.deltas().len() {
        let Some(mut patch) = Patch::from_diff(&diff, index)? else {
            continue;
        };
        let (_, added, removed) = patch.line_stats()?;
        let change = match patch.delta().status() {
            Delta::Added => "added",
            Delta::Deleted => "deleted",
            _ => "modified",
        };
        let path =
            String::from_utf8_lossy(patch.delta().new_file().path_bytes().unwrap_or_default())
                .into();
        files.push(FileChange {
            path,
            change: change.into(),
            lines_added: added as u32,
            lines_removed: removed as u32,
        });
        text.extend_from_slice(&patch.to_buf()?);
    }
    Ok((files, text))
}

pub(crate) fn apply_edits<'a>(
    repo: &'a Repository,
    base: &git2::Tree,
    edits: &[Edit],
) -> Result<git2::Tree<'a>> {
    let mut changes = TreeUpdateBuilder::new();
    for edit in edits {
        let mode = if edit.executable {
            FileMode::BlobExecutable
        } else {
            FileMode::Blob
        };
        match &edit.content {
            Some(content) => changes.upsert(&edit.path, repo.blob(content)?, mode)?,
            None => changes.remove(&edit.path)?,
        };
    }
    Ok(repo.find_tree(changes.create_updated(repo, base)?)?)
}
