//! Work in the user's checkout that is not committed: listing it, and making a commit of it.

use std::collections::HashSet;
use std::path::Path;

use agentloop_proto::{Context, Error, Result};
use agentloop_spec::RelPath;
use agentloop_text as text;
use git2::{Oid, Signature};

use crate::libgit2::GitContext;
use crate::repo::git::Git;
use crate::repo::open::open;

/// The subject of the commit that holds a checkout's uncommitted work.
pub const UNCOMMITTED_SUBJECT: &str = "Work in progress, from the checkout";

/// One record of `git status --porcelain`.
struct Difference {
    /// The two letters.
    code: String,
    path: String,
}

impl Difference {
    fn is_untracked(&self) -> bool {
        self.code == "??"
    }

    fn is_conflict(&self) -> bool {
        self.code.contains('U') || self.code == "AA" || self.code == "DD"
    }
}

/// Git itself is asked, because libgit2 cannot read every kind of index.
fn status(top: &Path, options: &[&str]) -> Result<Vec<Difference>> {
    let arguments = [&["status", "--porcelain", "--no-renames", "-z"], options].concat();
    let mut differences = Vec::new();
    for record in Git::at(top, &arguments).run()?.split('\0') {
        if let (Some(code), Some(path)) = (record.get(..2), record.get(3..)) {
            differences.push(Difference {
                code: code.into(),
                path: path.into(),
            });
        }
    }
    Ok(differences)
}

/// What `git status` lists; without git, nothing.
pub fn uncommitted_files(top: &Path) -> Vec<String> {
    match status(top, &[]) {
        Ok(differences) => differences.into_iter().map(|found| found.path).collect(),
        Err(error) => {
            tracing::warn!(?top, %error, "cannot ask git for uncommitted work");
            Vec::new()
        }
    }
}

/// The checkout as it stands.
pub(crate) struct Checkout {
    /// `HEAD` itself, if nothing differs from it.
    pub commit: String,
    pub taken: Vec<String>,
    /// Secret files, and repositories inside this one, whose changes are not in the commit.
    pub left: Vec<String>,
}

/// Why a changed file stays as it is in `HEAD`.
pub(crate) enum Leave {
    Secret,
    /// It is AgentLoop's own, and nobody will miss it.
    NoWork,
}

/// Writes only objects. The index, the files and the references stay as they are.
pub(crate) fn commit_checkout(
    top: &Path,
    why_leave: impl Fn(&RelPath) -> Option<Leave>,
) -> Result<Checkout> {
    let repo = open(top)?;
    let head = repo.head().and_then(|head| head.peel_to_commit());
    let (Ok(head), false) = (head, repo.is_bare()) else {
        return Err(Error::bad_input(format!(
            "--uncommitted needs a checkout with a first commit, and {} is none",
            top.display()
        )));
    };
    let differences = status(top, &["--untracked-files=all", "--ignore-submodules=none"])?;
    refuse_conflicts(&differences)?;
    let mut checkout = Checkout {
        commit: head.id().to_string(),
        taken: Vec::new(),
        left: Vec::new(),
    };
    let mut removed = Vec::new();
    let mut updated = Vec::new();
    for difference in &differences {
        let name = difference.path.trim_end_matches('/');
        let path = RelPath::try_from(name.to_owned()).map_err(Error::bad_input)?;
        // With all files asked for, git lists a folder only if that is a repository of its own.
        let is_inner_repository = difference.is_untracked() && name != difference.path;
        match why_leave(&path) {
            Some(Leave::NoWork) => {}
            Some(Leave::Secret) => checkout.left.push(name.into()),
            None if is_inner_repository => checkout.left.push(difference.path.clone()),
            // After `git rm --cached` the file is still there, and may be ignored now.
            None if difference.code.contains('D') => removed.push(name),
            None => updated.push(name),
        }
    }
    checkout.left.extend(dirty_submodules(top, &updated)?);

    let tree = write_tree(top, &checkout.commit, &removed, &updated)?;
    let tree = Oid::from_str_ext(&tree, repo.object_format())
        .and_then(|id| repo.find_tree(id))
        .git_cannot("read", repo.commondir())?;
    if tree.id() == head.tree_id() {
        return Ok(checkout);
    }
    // With the time of `HEAD`, jobs on the same work share one commit, and their branches merge.
    let time = head.time();
    let author = repo
        .signature()
        .and_then(|user| Signature::new(user.name()?, user.email()?, &time))
        .or_else(|_| Signature::new("AgentLoop", "agentloop@localhost", &time))
        .context("cannot name the commit's author")?;
    let message = format!("{UNCOMMITTED_SUBJECT}\n");
    checkout.commit = repo
        .commit(None, &author, &author, &message, &tree, &[&head])
        .git_cannot_write("write to", repo.commondir())?
        .to_string();
    let mut seen = HashSet::new();
    let changed = updated.into_iter().chain(removed);
    checkout.taken = changed
        .filter(|name| seen.insert(*name))
        .map(String::from)
        .collect();
    Ok(checkout)
}

fn refuse_conflicts(differences: &[Difference]) -> Result<()> {
    let conflicts = differences.iter().filter(|found| found.is_conflict());
    let files = text::list(conflicts.map(|found| &found.path), 8);
    if files.is_empty() {
        return Ok(());
    }
    Err(Error::bad_input(format!(
        "the checkout has a merge under way, with conflicts in {files}. \
         Finish or abort it, or leave out --uncommitted"
    )))
}

/// A commit can hold only which commit a submodule is at.
fn dirty_submodules(top: &Path, changed: &[&str]) -> Result<Vec<String>> {
    let mut dirty = Vec::new();
    for name in changed {
        let folder = top.join(name);
        if !folder.is_symlink() && folder.join(".git").exists() && !status(&folder, &[])?.is_empty()
        {
            dirty.push(format!("{name}/"));
        }
    }
    Ok(dirty)
}

/// In an index of its own, so that line ends and filters are applied as by `git add`.
fn write_tree(top: &Path, head: &str, removed: &[&str], updated: &[&str]) -> Result<String> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let git = |arguments: &[&str]| {
        // A split index would keep its other half in the repository.
        let settings = ["-c", "core.splitIndex=false", "-c", "core.safecrlf=false"];
        Git::at(top, &[&settings, arguments].concat())
            .env("GIT_INDEX_FILE", folder.path().join("index"))
    };
    let records = |paths: &[&str]| -> String { paths.iter().flat_map(|p| [*p, "\0"]).collect() };
    git(&["read-tree", head]).run()?;
    git(&["update-index", "--force-remove", "-z", "--stdin"])
        .input(&records(removed))?
        .run()?;
    git(&["update-index", "--add", "--replace", "-z", "--stdin"])
        .input(&records(updated))?
        .run()?;
    git(&["write-tree"]).run()
}
