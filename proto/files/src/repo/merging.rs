//! Merging trees in memory, and what stands in the way of that.

use std::path::Path;

use agentloop_proto::v1::{Edit, RepoHome};
use agentloop_proto::{Error, Result};
use agentloop_spec::Spec;
use agentloop_text as text;
use git2::{FileMode, Index, IndexConflict, IndexEntry, MergeFileInput, MergeFileOptions};
use git2::{Repository, Tree};

use crate::libgit2::GitContext;
use crate::repo::branch::{find_commit, todays_base};
use crate::repo::open::open;

const BASE_LABEL: &str = "today's base";
const CHANGE_LABEL: &str = "your earlier change";

/// Whether a file still has a line that a rebase put around a conflict.
pub fn has_conflict_marks(content: &[u8]) -> bool {
    let marks = [
        format!("<<<<<<< {BASE_LABEL}"),
        format!(">>>>>>> {CHANGE_LABEL}"),
    ];
    let mut lines = content.split(|byte| *byte == b'\n');
    lines.any(|line| {
        marks
            .iter()
            .any(|mark| line.trim_ascii() == mark.as_bytes())
    })
}

/// How a job's commit stands to today's state of its base.
pub struct Prospect {
    /// Such as `main`.
    pub base: String,
    /// The base has the commit already.
    pub is_merged: bool,
    /// The files in which the two cannot be merged.
    pub conflicts: Vec<String>,
}

impl Prospect {
    /// `commit` may be a branch. Nothing is written.
    pub fn of(home: &RepoHome, spec: &Spec, commit: &str) -> Result<Self> {
        let base_ref = spec.repo.as_ref().and_then(|repo| repo.base_ref.as_deref());
        let base = todays_base(home, base_ref)?;
        let repo = open(Path::new(&home.path))?;
        let odb = repo.odb().git_cannot("read", repo.commondir())?;
        odb.add_new_mempack_backend(1000)
            .git_cannot("read", repo.commondir())?;
        let (today, change) = (find_commit(&repo, &base)?, find_commit(&repo, commit)?);
        let merged = repo.merge_commits(&today, &change, None);
        let conflicts = merged.and_then(|index| conflicts_in(&index));
        let conflicts = conflicts.git_cannot("merge in", repo.commondir())?;
        let shared = repo.merge_base(today.id(), change.id());
        Ok(Self {
            base,
            is_merged: shared.is_ok_and(|shared| shared == change.id()),
            conflicts: conflicts.iter().map(path_of).collect(),
        })
    }
}

pub(super) struct Merge<'a> {
    /// It lacks the files that are in conflict.
    pub tree: Tree<'a>,
    /// Those, with both sides between marks. A side that deleted the file is empty.
    pub conflicts: Vec<Edit>,
}

impl<'a> Merge<'a> {
    pub fn of(repo: &'a Repository, ancestor: &Tree, today: &Tree, change: &Tree) -> Result<Self> {
        let git_dir = repo.commondir();
        let mut index = repo
            .merge_trees(ancestor, today, change, None)
            .git_cannot_write("merge in", git_dir)?;
        let mut conflicts = Vec::new();
        for conflict in conflicts_in(&index).git_cannot("merge in", git_dir)? {
            let path = path_of(&conflict);
            index
                .conflict_remove(Path::new(&path))
                .git_cannot("merge in", git_dir)?;
            if conflict.our.is_some() || conflict.their.is_some() {
                conflicts.push(with_marks(repo, &conflict, path)?);
            }
        }
        let tree = index.write_tree_to(repo).and_then(|id| repo.find_tree(id));
        Ok(Self {
            tree: tree.git_cannot_write("write to", git_dir)?,
            conflicts,
        })
    }
}

/// For people's commits, which are not a model's to merge.
pub(super) fn clean_merge<'a>(
    repo: &'a Repository,
    ancestor: &Tree,
    today: &Tree,
    change: &Tree,
) -> Result<Tree<'a>> {
    let merge = Merge::of(repo, ancestor, today, change)?;
    if merge.conflicts.is_empty() {
        return Ok(merge.tree);
    }
    Err(Error::refused(format!(
        "work on the branch that is not this job's conflicts with the new base, in {}. \
         Merge the base into the branch yourself, then rebase again",
        text::list(merge.conflicts.iter().map(|edit| &edit.path), 8)
    )))
}

fn conflicts_in(index: &Index) -> Result<Vec<IndexConflict>, git2::Error> {
    index.conflicts()?.collect()
}

fn path_of(conflict: &IndexConflict) -> String {
    let sides = [&conflict.their, &conflict.our, &conflict.ancestor];
    let path = sides
        .into_iter()
        .flatten()
        .next()
        .map(|side| &side.path[..]);
    String::from_utf8_lossy(path.unwrap_or_default()).into()
}

fn with_marks(repo: &Repository, conflict: &IndexConflict, path: String) -> Result<Edit> {
    let executable = u32::from(FileMode::BlobExecutable);
    let text_of = |side: &Option<IndexEntry>| {
        let Some(side) = side else {
            return Ok(Vec::new());
        };
        let is_file = side.mode == u32::from(FileMode::Blob) || side.mode == executable;
        match repo.find_blob(side.id) {
            Ok(blob) if is_file && !blob.is_binary() => Ok(blob.content().to_vec()),
            _ => Err(Error::refused(format!(
                "{path} has changed on both sides and is not text, so no model can merge it. \
                 Merge the base into the branch yourself, then rebase again"
            ))),
        }
    };
    let texts = [
        text_of(&conflict.ancestor)?,
        text_of(&conflict.our)?,
        text_of(&conflict.their)?,
    ];
    let [ancestor, today, change] = texts.each_ref().map(|text| {
        let mut input = MergeFileInput::new();
        input.content(text);
        input
    });
    let merge = || {
        let mut options = MergeFileOptions::new();
        options
            .our_label(BASE_LABEL)?
            .ancestor_label("what both started from")?
            .their_label(CHANGE_LABEL)?
            .style_zdiff3(true);
        git2::merge_file(&ancestor, &today, &change, Some(&mut options))
    };
    let merged = merge().git_cannot("merge", Path::new(&path))?;
    let side = conflict.their.as_ref().or(conflict.our.as_ref());
    Ok(Edit {
        content: Some(merged.content().to_vec().into()),
        executable: side.is_some_and(|side| side.mode == executable),
        path,
    })
}
