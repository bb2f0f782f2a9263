//! A job's edits against its base, as git would show them.

use agentloop_proto::Result;
use agentloop_proto::v1::{Edit, FileChange, Sources};
use git2::{Delta, DiffOptions, FileMode, Odb, Patch, Repository, build::TreeUpdateBuilder};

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
    let base = sources.base()?.tree.parse()?;
    compare(store, base, sources, edits)
        .git_cannot("compare the edits with the files in", store.folder())
}

fn compare(
    store: &Store,
    base: ObjectId,
    sources: &Sources,
    edits: &[Edit],
) -> Result<Diff, git2::Error> {
    let odb = Odb::new()?;
    odb.add_disk_alternate(&store.folder().to_string_lossy())?;
    // The edited files go to memory, so that the store is only read.
    odb.add_new_mempack_backend(1000)?;
    let repo = Repository::from_odb(odb)?;
    let before = repo.find_tree(base.to_git())?;
    let edits = match sources.repo {
        Some(_) => &as_added(&repo, &before, edits, &sources.read_only)?,
        None => edits,
    };
    let after = apply_edits(&repo, &before, edits)?;
    let mut options = DiffOptions::new();
    options.show_binary(true).id_abbrev(40);
    let changes = repo.diff_tree_to_tree(Some(&before), Some(&after), Some(&mut options))?;
    let mut diff = Diff::default();
    for index in 0..changes.deltas().len() {
        if let Some(mut patch) = Patch::from_diff(&changes, index)? {
            diff.files.push(describe(&patch)?);
            diff.patch.extend_from_slice(&patch.to_buf()?);
        }
    }
    Ok(diff)
}

fn describe(patch: &Patch) -> Result<FileChange, git2::Error> {
    let (_context, added, removed) = patch.line_stats()?;
    let change = match patch.delta().status() {
        Delta::Added => "added",
        Delta::Deleted => "deleted",
        _ => "modified",
    };
    let path = patch.delta().new_file().path_bytes().unwrap_or_default();
    Ok(FileChange {
        path: String::from_utf8_lossy(path).into(),
        change: change.into(),
        lines_added: added as u32,
        lines_removed: removed as u32,
    })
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
