//! A job's edits against its base, as git would show them.

use agentloop_proto::Result;
use agentloop_proto::v1::{Edit, FileChange, Sources};
use git2::{
    Delta, DiffDelta, DiffOptions, FileMode, Odb, Patch, Repository, build::TreeUpdateBuilder,
};

use crate::libgit2::GitContext;
use crate::repo::add::as_added;
use crate::snapshot::object::ObjectId;
use crate::snapshot::store::Store;

#[derive(Default)]
pub struct Diff {
    pub files: Vec<FileChange>,
    /// As `git apply` takes it.
    pub patch: Vec<u8>,
}

pub fn diff(store: &Store, sources: &Sources, edits: &[Edit]) -> Result<Diff> {
    compare(store, sources, &[], edits, |_, changes| {
        let mut diff = Diff::default();
        for index in 0..changes.deltas().len() {
            if let Some(mut patch) = Patch::from_diff(changes, index)? {
                diff.files.push(describe(&patch)?);
                diff.patch.extend_from_slice(&patch.to_buf()?);
            }
        }
        Ok(diff)
    })
}

/// Gives `read` the differences between the base with `earlier` and the base with `edits`, and a
/// repository in memory that has both sides.
pub(super) fn compare<T>(
    store: &Store,
    sources: &Sources,
    earlier: &[Edit],
    edits: &[Edit],
    read: impl FnOnce(&Repository, &mut git2::Diff) -> Result<T, git2::Error>,
) -> Result<T> {
    let base: ObjectId = sources.base()?.tree.parse()?;
    let comparing = || {
        let odb = Odb::new()?;
        odb.add_disk_alternate(&store.folder().to_string_lossy())?;
        // The edited files go to memory, so that the store is only read.
        odb.add_new_mempack_backend(1000)?;
        let repo = Repository::from_odb(odb)?;
        let base = repo.find_tree(base.to_git())?;
        let with = |edits| match sources.repo {
            Some(_) => apply_edits(
                &repo,
                &base,
                &as_added(&repo, &base, edits, &sources.read_only)?,
            ),
            None => apply_edits(&repo, &base, edits),
        };
        let (before, after) = (with(earlier)?, with(edits)?);
        let mut options = DiffOptions::new();
        options.show_binary(true).id_abbrev(40);
        let mut changes =
            repo.diff_tree_to_tree(Some(&before), Some(&after), Some(&mut options))?;
        read(&repo, &mut changes)
    };
    comparing().git_cannot("compare the edits with the files in", store.folder())
}

fn describe(patch: &Patch) -> Result<FileChange, git2::Error> {
    let (_context, added, removed) = patch.line_stats()?;
    Ok(FileChange {
        lines_added: added as u32,
        lines_removed: removed as u32,
        ..without_counts(&patch.delta())
    })
}

pub(super) fn without_counts(delta: &DiffDelta) -> FileChange {
    let change = match delta.status() {
        Delta::Added => "added",
        Delta::Deleted => "deleted",
        _ => "modified",
    };
    let path = delta.new_file().path_bytes().unwrap_or_default();
    FileChange {
        path: String::from_utf8_lossy(path).into(),
        change: change.into(),
        ..FileChange::default()
    }
}

pub fn apply_edits<'a>(
    repo: &'a Repository,
    base: &git2::Tree,
    edits: &[Edit],
) -> Result<git2::Tree<'a>, git2::Error> {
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
    repo.find_tree(changes.create_updated(repo, base)?)
}
