//! A job's two references in the user's repository: its branch, and the pin on its base.

use std::path::Path;

use agentloop_disk as disk;
use agentloop_proto::v1::RepoHome;
use agentloop_proto::{Error, ErrorKind, JobId, Result};
use agentloop_text as text;
use git2::{Commit, ErrorCode, Reference, Repository};

use crate::libgit2::GitContext;
use crate::repo::open::open;

/// A commit on a branch.
#[derive(Clone, Default)]
pub struct Delivered {
    pub branch: String,
    pub commit: String,
}

/// Keeps the base from git's garbage collection. `refs/agentloop/<job>` would shadow the branch's
/// short name.
fn pin_name(job: &JobId) -> String {
    format!("refs/agentloop/base/{job}")
}

/// A branch's full name, which no tag can shadow.
pub fn reference_of(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// `name` is an id, or anything else that git takes for a commit.
pub(super) fn find_commit<'a>(repo: &'a Repository, name: &str) -> Result<Commit<'a>> {
    let found = repo
        .revparse_single(name)
        .and_then(|found| found.peel_to_commit());
    found.map_err(|error| {
        let top = repo.workdir().unwrap_or(repo.path()).display();
        Error::refused(format!("{top} has no commit {}", text::quoted(name))).with_source(error)
    })
}

/// What the job's result is to be merged into, as that stands now: `base_ref` if the spec has one,
/// else the branch that the job started from.
pub fn todays_base(home: &RepoHome, base_ref: Option<&str>) -> Result<String> {
    let repo = open(Path::new(&home.path))?;
    let has_branch = find_reference(&repo, &reference_of(&home.base_branch)).is_some();
    Ok(match base_ref {
        Some(named) if named != "HEAD" => named.into(),
        _ if has_branch => home.base_branch.clone(),
        _ => "HEAD".into(),
    })
}

/// One that cannot be read counts as missing, as it does for git.
fn find_reference<'a>(repo: &'a Repository, name: &str) -> Option<Reference<'a>> {
    if !Reference::is_valid_name(name) {
        return None;
    }
    match repo.find_reference(name) {
        Ok(reference) => Some(reference),
        Err(error) => {
            if error.code() != ErrorCode::NotFound {
                tracing::warn!(name, %error, "cannot read the reference");
            }
            None
        }
    }
}

/// Also finds out now, not after the work, that the repository cannot take the branch.
pub fn pin_base(home: &RepoHome, job: &JobId) -> Result<()> {
    let path = Path::new(&home.path);
    let repo = open(path)?;
    if find_reference(&repo, &reference_of("agentloop")).is_some() {
        return Err(Error::bad_input(format!(
            "the branch \"agentloop\" in {} leaves no room for agentloop/<job_id>. \
             Rename it: git branch -m agentloop NEW",
            home.path
        )));
    }
    let base = find_commit(&repo, &home.base_commit)?.id();
    repo.reference(&pin_name(job), base, true, "agentloop: submit")
        .git_cannot("write to", path)
        .map_err(|error| error.with_kind(ErrorKind::BadInput))
        .map_err(|error| disk::blame_if_nearly_full(error, repo.commondir()))?;
    Ok(())
}

pub fn unpin_base(path: &Path, job: &JobId) -> Result<()> {
    let repo = open(path)?;
    if let Some(mut pin) = find_reference(&repo, &pin_name(job)) {
        pin.delete()
            .git_cannot_write("write to", repo.commondir())?;
    }
    Ok(())
}

/// Removes the job's pin, and its commit if that is still the tip: with the branch if that is the
/// job's own, and else by moving the branch back. Says what it removed.
pub fn discard(home: &RepoHome, job: &JobId, delivered: &Delivered) -> Result<Option<String>> {
    let path = Path::new(&home.path);
    let own = job.branch();
    let name = match delivered.branch.as_str() {
        "" => own.as_str(),
        name => name,
    };
    if !path.exists() {
        return Err(Error::refused(format!(
            "the repository {} is not there, so {name} cannot be removed. Bring it back, or \
             discard all else with --leave-branch",
            path.display(),
        )));
    }
    let repo = open(path)?;
    let before = home.parents.first().filter(|_| name != own);
    let tip_of = |branch: &Reference| branch.target().map(|tip| tip.to_string());
    let branch = find_reference(&repo, &reference_of(name));
    let Some(mut branch) = branch.filter(|branch| tip_of(branch).as_ref() != before) else {
        unpin_base(path, job)?;
        return Ok(None);
    };
    refuse_if_checked_out(&repo, name)?;
    if tip_of(&branch).as_ref() != Some(&delivered.commit) {
        return Err(Error::refused(format!(
            "{name} has commits of your own, or of a later job. Discard that job first, or keep \
             the branch with --leave-branch. To lose them, run: git branch -D {name}"
        )));
    }
    let (moved, removed) = match before {
        Some(before) => {
            let moved = branch.set_target(find_commit(&repo, before)?.id(), "agentloop: discard");
            (moved.map(drop), format!("its commit from {name}"))
        }
        None => (branch.delete(), format!("the branch {name}")),
    };
    moved.git_cannot_write("write to", repo.commondir())?;
    unpin_base(path, job)?;
    Ok(Some(removed))
}

pub(super) fn refuse_if_checked_out(repo: &Repository, name: &str) -> Result<()> {
    let branch = reference_of(name);
    for checkout in all_checkouts(repo)? {
        if let Some(head) = find_reference(&checkout, "HEAD")
            && head.symbolic_target_bytes() == Some(branch.as_bytes())
        {
            return Err(Error::refused(format!(
                "{name} is checked out in {}. Switch to another branch there first",
                checkout.workdir().unwrap_or(checkout.path()).display()
            )));
        }
    }
    Ok(())
}

/// The linked worktrees that still exist, and the main one.
fn all_checkouts(repo: &Repository) -> Result<Vec<Repository>> {
    let main = Repository::open(repo.commondir()).git_cannot("open", repo.commondir())?;
    let mut checkouts = Vec::new();
    for name in disk::names_in(&repo.commondir().join("worktrees")) {
        let worktree = main.find_worktree(&name);
        match worktree.and_then(|worktree| Repository::open_from_worktree(&worktree)) {
            Ok(checkout) => checkouts.push(checkout),
            Err(error) => tracing::debug!(name, %error, "passing over a worktree"),
        }
    }
    checkouts.push(main);
    Ok(checkouts)
}

#[cfg(test)]
mod tests {
    use agentloop_spec::RelPath;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn any_spec_id_gives_a_portable_folder_and_branch(
            id in "\\PC{0,80}|nul|\\.\\.|a\\.lock",
            key in ".*",
        ) {
            let job = JobId::derive(&id, &key);
            prop_assert_eq!(job.as_str().parse::<JobId>().unwrap(), job.clone());
            prop_assert!(RelPath::portable(job.as_str()).is_ok());
            prop_assert!(git2::Branch::name_is_valid(&job.branch()).unwrap());
        }
    }
}
