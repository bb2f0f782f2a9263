//! Carrying a job's work over to a job that follows it.
//!
//! The work is always kept in two parts. What people have committed is the new job's base, which
//! setup runs on and whose tests are locked. What the model wrote stays edits, so it is judged again
//! and may still be changed. Only objects are written; no reference moves.

use std::collections::HashSet;
use std::path::Path;

use agentloop_proto::v1::{Edit, RepoHome};
use agentloop_proto::{Error, Result};
use git2::build::TreeUpdateBuilder;
use git2::{Commit, Delta, FileMode, Oid, Repository, Signature, Tree};

use crate::libgit2::GitContext;
use crate::repo::add::as_added;
use crate::repo::branch::{Delivered, find_commit, reference_of};
use crate::repo::merging::{Merge, clean_merge};
use crate::repo::open::open;
use crate::repo::uncommitted::UNCOMMITTED_SUBJECT;
use crate::snapshot::diff::apply_edits;

/// A job's work, and where its result goes.
#[derive(Clone)]
pub struct Carried {
    pub home: RepoHome,
    pub edits: Vec<Edit>,
}

pub struct Rebased {
    pub work: Carried,
    /// The files that now have conflict marks.
    pub conflicts: Vec<String>,
    /// Whether the new base is just the commit that was asked for.
    pub is_base_plain: bool,
}

impl Carried {
    /// For a job that adds a commit to the branch, if there is one.
    pub fn onto_branch(mut self, delivered: Option<Delivered>) -> Result<Self> {
        let repo = open(Path::new(&self.home.path))?;
        self.home.fork_commit = fork_of(&repo, &self.home)?.id().to_string();
        if let Some(Delivered { branch, commit }) = delivered {
            self.home.branch = branch;
            self.home.parents = vec![commit];
        }
        let Some(known) = self.home.parents.first() else {
            return Ok(self);
        };
        let known = find_commit(&repo, known)?;
        let tip = tip_above(&repo, &self.home.branch, &known)?;
        self.home.parents[0] = tip.id().to_string();
        if tip.id() != known.id() {
            let base = find_commit(&repo, &self.home.base_commit)?;
            self.take_in_commits(&repo, &base, &known, &tip)
                .git_cannot_write("write to", repo.commondir())?;
        }
        Ok(self)
    }

    /// A file that a person has changed on the branch is theirs from now on.
    fn take_in_commits(
        &mut self,
        repo: &Repository,
        base: &Commit,
        known: &Commit,
        tip: &Commit,
    ) -> Result<(), git2::Error> {
        let changes = repo.diff_tree_to_tree(Some(&known.tree()?), Some(&tip.tree()?), None)?;
        let base_tree = base.tree()?;
        let mut theirs = HashSet::new();
        // Removals come first, in case a file gives way to a folder.
        let (mut removals, mut writes) = (TreeUpdateBuilder::new(), TreeUpdateBuilder::new());
        for change in changes.deltas() {
            let file = change.new_file();
            let path = String::from_utf8_lossy(file.path_bytes().unwrap_or_default()).into_owned();
            if change.status() != Delta::Deleted {
                writes.upsert(&path, file.id(), file.mode())?;
            } else if base_tree.get_path(Path::new(&path)).is_ok() {
                removals.remove(&path)?;
            }
            theirs.insert(path);
        }
        let tree = repo.find_tree(removals.create_updated(repo, &base_tree)?)?;
        let tree = repo.find_tree(writes.create_updated(repo, &tree)?)?;
        let message = "The branch without the model's edits\n";
        self.home.base_commit = commit_on(repo, tip, &tree, message)?.to_string();
        self.edits.retain(|edit| !theirs.contains(&edit.path));
        Ok(())
    }

    /// Call it after [`Self::onto_branch`]. A published branch must keep its commits, so it gets a
    /// merge. Any other change gets a branch of its own.
    pub fn onto_commit(self, onto: &str, is_published: bool) -> Result<Rebased> {
        let repo = open(Path::new(&self.home.path))?;
        let git_dir = repo.commondir();
        let onto = find_commit(&repo, onto)?;
        let base = find_commit(&repo, &self.home.base_commit)?;
        let tip = match self.home.parents.first() {
            Some(tip) => find_commit(&repo, tip)?,
            None => base.clone(),
        };
        let is_merge = is_published && !is_above(&repo, &tip, onto.id());
        let fork = fork_of(&repo, &self.home)?;
        // A rebase takes along only this line of work, also to a branch that split off before it
        // began.
        let shared = repo.merge_base(tip.id(), onto.id());
        let ancestor = match shared.and_then(|shared| repo.find_commit(shared)) {
            Ok(shared) if is_merge || is_above(&repo, &shared, fork.id()) => shared,
            _ => fork.clone(),
        };

        let trees = || -> Result<_, git2::Error> {
            let base = base.tree()?;
            let whole = apply_edits(&repo, &base, &as_added(&repo, &base, &self.edits, &[])?)?;
            let (ancestor, fork) = (ancestor.tree()?, fork.tree()?);
            // Some of the model's edits may have been merged already. That the base lacks them is
            // not a change that a person made.
            let id_in = |tree: &Tree, path: &Path| tree.get_path(path).ok().map(|it| it.id());
            let merged = edits_between(&repo, &base, &ancestor, |path| {
                id_in(&base, path) == id_in(&fork, path)
            })?;
            let base = apply_edits(&repo, &base, &merged)?;
            Ok((ancestor, onto.tree()?, base, whole))
        };
        let (ancestor, today, base, whole) = trees().git_cannot_write("write to", git_dir)?;
        let new_base = clean_merge(&repo, &ancestor, &today, &base)?;
        let merge = Merge::of(&repo, &base, &new_base, &whole)?;
        let conflicts = merge
            .conflicts
            .iter()
            .map(|edit| edit.path.clone())
            .collect();
        let mut edits =
            edits_between(&repo, &new_base, &merge.tree, |_| true).git_cannot("read", git_dir)?;
        edits.retain(|edit| merge.conflicts.iter().all(|other| other.path != edit.path));
        edits.extend(merge.conflicts);

        let mut home = self.home;
        home.fork_commit = onto.id().to_string();
        home.base_job.clear();
        home.base_commit = onto.id().to_string();
        let is_base_plain = new_base.id() == today.id();
        if !is_base_plain {
            let message = "Earlier work on this branch, rebased\n";
            let commit = commit_on(&repo, &onto, &new_base, message);
            home.base_commit = commit.git_cannot_write("write to", git_dir)?.to_string();
        }
        if is_merge {
            home.parents = vec![tip.id().to_string(), onto.id().to_string()];
        } else {
            home.parents.clear();
            home.branch.clear();
        }
        Ok(Rebased {
            work: Self { home, edits },
            conflicts,
            is_base_plain,
        })
    }
}

fn is_above(repo: &Repository, commit: &Commit, other: Oid) -> bool {
    commit.id() == other || repo.graph_descendant_of(commit.id(), other) == Ok(true)
}

fn fork_of<'a>(repo: &'a Repository, home: &RepoHome) -> Result<Commit<'a>> {
    let start = match home.fork_commit.as_str() {
        "" => find_commit(repo, &home.base_commit)?,
        fork => find_commit(repo, fork)?,
    };
    // Uncommitted work is part of what the branch adds.
    if start.summary_bytes() == Some(UNCOMMITTED_SUBJECT.as_bytes()) {
        return start.parent(0).git_cannot("read", repo.commondir());
    }
    Ok(start)
}

fn tip_above<'a>(repo: &'a Repository, branch: &str, known: &Commit) -> Result<Commit<'a>> {
    let commit = known.id();
    let Ok(tip) = repo.refname_to_id(&reference_of(branch)) else {
        return Err(Error::refused(format!(
            "the branch {branch} is gone. If it was merged, submit a new goal. To go on from it, \
             run: git branch {branch} {commit}"
        )));
    };
    let tip = repo.find_commit(tip).git_cannot("read", repo.commondir())?;
    // With the same files, only its message or its history was reworded.
    if !is_above(repo, &tip, commit) && tip.tree_id() != known.tree_id() {
        return Err(Error::refused(format!(
            "{branch} was rewritten, and no longer has the job's commit. To go on from that, run: \
             git branch -m {branch} NEW; git branch {branch} {commit}. To go on from the branch as \
             it is, check it out and submit a goal"
        )));
    }
    Ok(tip)
}

/// The same arguments give the same commit.
fn commit_on(
    repo: &Repository,
    parent: &Commit,
    tree: &Tree,
    message: &str,
) -> Result<Oid, git2::Error> {
    let author = Signature::new("AgentLoop", "agentloop@localhost", &parent.time())?;
    repo.commit(None, &author, &author, message, tree, &[parent])
}

fn edits_between(
    repo: &Repository,
    before: &Tree,
    after: &Tree,
    is_wanted: impl Fn(&Path) -> bool,
) -> Result<Vec<Edit>, git2::Error> {
    let mut edits = Vec::new();
    let changes = repo.diff_tree_to_tree(Some(before), Some(after), None)?;
    for change in changes.deltas() {
        let file = change.new_file();
        let path = String::from_utf8_lossy(file.path_bytes().unwrap_or_default()).into_owned();
        if !is_wanted(Path::new(&path)) {
            continue;
        }
        let mut content = None;
        if change.status() != Delta::Deleted {
            content = Some(repo.find_blob(file.id())?.content().to_vec().into());
        }
        edits.push(Edit {
            path,
            content,
            executable: file.mode() == FileMode::BlobExecutable,
        });
    }
    Ok(edits)
}
