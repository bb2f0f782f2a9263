//! Reading a commit's regular files where they are, without freezing them.

use std::path::Path;

use agentloop_proto::{Error, Result};
use agentloop_spec::RelPath;
use git2::{ErrorCode, FileMode, Oid, Repository, Tree, TreeEntry, TreeWalkMode, TreeWalkResult};

use crate::libgit2::GitContext;
use crate::repo::open::open;

/// The files of a repository's `HEAD`.
pub struct Committed {
    repo: Repository,
    tree: Oid,
    pub paths: Vec<RelPath>,
}

impl Committed {
    pub fn open(top: &Path) -> Result<Self> {
        let repo = open(top)?;
        let head = repo.head().and_then(|head| head.peel_to_tree());
        let head = head.map_err(|error| {
            let message = format!("{} has no commit. Make a first commit", top.display());
            Error::refused(message).with_source(error)
        })?;
        let paths = files_in(&head).git_cannot("read", top)?;
        let tree = head.id();
        drop(head);
        Ok(Self { repo, tree, paths })
    }

    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let tree = self.repo.find_tree(self.tree);
        tree.and_then(|tree| file_in(&self.repo, &tree, path))
            .git_cannot("read", self.repo.path())
    }
}

pub(super) fn is_executable(entry: &TreeEntry) -> bool {
    entry.filemode() == i32::from(FileMode::BlobExecutable)
}

fn is_file(entry: &TreeEntry) -> bool {
    entry.filemode() == i32::from(FileMode::Blob) || is_executable(entry)
}

pub(super) fn file_in(
    repo: &Repository,
    tree: &Tree,
    path: &str,
) -> Result<Option<Vec<u8>>, git2::Error> {
    match tree.get_path(Path::new(path)) {
        Ok(entry) if is_file(&entry) => Ok(Some(repo.find_blob(entry.id())?.content().to_vec())),
        Err(error) if error.code() != ErrorCode::NotFound => Err(error),
        _ => Ok(None),
    }
}

pub(super) fn files_in(tree: &Tree) -> Result<Vec<RelPath>, git2::Error> {
    let mut paths = Vec::new();
    tree.walk(TreeWalkMode::PreOrder, |folder, entry| {
        // A name that is no path of ours is refused, with its fix, when a job is submitted.
        if is_file(entry)
            && let Ok(name) = entry.name()
            && let Ok(path) = RelPath::try_from([folder, name].concat())
        {
            paths.push(path);
        }
        TreeWalkResult::Ok
    })?;
    Ok(paths)
}
