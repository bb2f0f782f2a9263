//! A job's two references in the user's repository: its branch, and the pin on its base.

use std::path::Path;

use agentloop_disk as disk;
use agentloop_proto::v1::RepoHome;
use agentloop_proto::{Error, ErrorKind, JobId, Result};
use git2::{ErrorCode, Oid, Reference, Repository};

use crate::libgit2::GitContext;
use crate::repo::open::open;

/// Keeps the base from git's garbage collection. `refs/agentloop/<job>` would shadow the branch's
/// short name.
fn pin_name(job: &JobId) -> String {
    format!("refs/agentloop/base/{job}")
}

pub(super) fn branch_name(job: &JobId) -> String {
    format!("refs/heads/{}", job.branch())
}

pub(super) fn base_id(repo: &Repository, home: &RepoHome) -> Result<Oid> {
    Oid::from_str_ext(&home.base_commit, repo.object_format())
        .git_cannot("look for the job's base in", repo.path())
}

/// One that cannot be read counts as missing, as it does for git.
fn find_reference<'a>(repo: &'a Repository, name: &str) -> Option<Reference<'a>> {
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
    if find_reference(&repo, "refs/heads/agentloop").is_some() {
        return Err(Error::bad_input(format!(
            "the branch \"agentloop\" in {} leaves no room for agentloop/<job_id>. \
             Rename it: git branch -m agentloop NEW",
            home.path
        )));
    }
    let base = base_id(&repo, home)?;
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

/// Removes the job's branch, if it still is as delivered, and its pin. Says whether there was a
/// branch.
pub fn discard(path: &Path, job: &JobId, delivered_commit: &str) -> Result<bool> {
    if !path.exists() {
        return Err(Error::refused(format!(
            "the repository {} is not there, so {} cannot be removed. Bring it back, or discard \
             all else with --leave-branch",
            path.display(),
            job.branch()
        )));
    }
    let repo = open(path)?;
    let Some(mut branch) = find_reference(&repo, &branch_name(job)) else {
        unpin_base(path, job)?;
        return Ok(false);
    };
    refuse_if_checked_out(&repo, job)?;
    let is_as_delivered = branch
        .target()
        .is_some_and(|tip| tip.to_string() == delivered_commit);
    if !is_as_delivered {
        let name = job.branch();
        return Err(Error::refused(format!(
            "{name} has commits of your own. To lose them, run: git branch -D {name}"
        )));
    }
    branch
        .delete()
        .git_cannot_write("write to", repo.commondir())?;
    unpin_base(path, job)?;
    Ok(true)
}

pub(super) fn refuse_if_checked_out(repo: &Repository, job: &JobId) -> Result<()> {
    let branch = branch_name(job);
    for checkout in all_checkouts(repo)? {
        if let Some(head) = find_reference(&checkout, "HEAD")
            && head.symbolic_target_bytes() == Some(branch.as_bytes())
        {
            return Err(Error::refused(format!(
                "{} is checked out in {}. Switch to another branch there first",
                job.branch(),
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
