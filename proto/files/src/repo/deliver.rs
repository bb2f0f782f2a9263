//! The one commit and the one branch that a job adds. Every step can be repeated after a crash.

use std::path::Path;

use agentloop_proto::v1::{Edit, RepoHome};
use agentloop_proto::{Context, Error, ErrorKind, JobId, Result};
use agentloop_secrets::is_secret;
use agentloop_spec::{RelPath, Spec};
use agentloop_text as text;
use git2::{Commit, Oid, Repository, Signature, Time};

use crate::libgit2::GitContext;
use crate::repo::add::as_added;
use crate::repo::branch::{
    Delivered, find_commit, reference_of, refuse_if_checked_out, unpin_base,
};
use crate::repo::local_filters::LocalFilters;
use crate::repo::message::message;
use crate::repo::open::open;
use crate::snapshot::diff::apply_edits;

/// A result. The same one always gives the same commit id.
pub struct Delivery<'a> {
    pub job: &'a JobId,
    pub spec: &'a Spec,
    pub home: &'a RepoHome,
    pub edits: &'a [Edit],
    /// The model's own account of the change, or empty.
    pub description: &'a str,
    /// RFC 3339.
    pub ended_at: &'a str,
    /// The commit of this job's earlier delivery, or empty.
    pub replaces: &'a str,
}

impl Delivery<'_> {
    /// Makes the commit in the repository at `path`, and puts it on a branch.
    pub fn deliver(&self, path: &Path) -> Result<Delivered> {
        let repo = open(path)?;
        let base = find_commit(&repo, &self.home.base_commit).map_err(|error| {
            let message = format!(
                "{} lacks the job's base commit {}",
                path.display(),
                self.home.base_commit
            );
            Error::refused(message).with_source(error)
        })?;
        let commit = self.commit(&repo, &base)?;
        let branch = self.put_on_a_branch(&repo, commit)?;
        unpin_base(path, self.job)?;
        tracing::debug!(job = %self.job, %commit, ?path, "delivered");
        Ok(Delivered {
            branch,
            commit: commit.to_string(),
        })
    }

    /// An earlier job's branch may have been checked out, moved or deleted since this job began.
    /// Then the result gets its own.
    fn put_on_a_branch(&self, repo: &Repository, commit: Oid) -> Result<String> {
        let own = self.job.branch();
        let shared = &self.home.branch;
        let exists = |branch: &str| repo.refname_to_id(&reference_of(branch)).is_ok();
        if shared.starts_with("agentloop/") && exists(shared) && !exists(&own) {
            match self.point_at(repo, shared, commit) {
                Ok(()) => return Ok(shared.clone()),
                Err(error) if error.kind == ErrorKind::Refused => {}
                Err(error) => return Err(error),
            }
        }
        self.point_at(repo, &own, commit)?;
        Ok(own)
    }

    /// A branch is only ever created, moved forward, or moved from this job's own earlier commit,
    /// and each write fails if it changed since it was read. So no commit of the user's is lost.
    fn point_at(&self, repo: &Repository, branch: &str, commit: Oid) -> Result<()> {
        let name = reference_of(branch);
        let git_dir = repo.commondir();
        // If the branch is there but cannot be read, creating it fails and says why.
        let Ok(tip) = repo.refname_to_id(&name) else {
            repo.reference(&name, commit, false, "agentloop: result")
                .git_cannot_write("write to", git_dir)?;
            return Ok(());
        };
        if tip == commit
            || repo
                .graph_descendant_of(tip, commit)
                .git_cannot("read", git_dir)?
        {
            return Ok(());
        }
        let is_parent = self.home.parents.first() == Some(&tip.to_string());
        if tip.to_string() != self.replaces && !is_parent {
            return Err(Error::refused(format!(
                "{branch} has other work on it. Move that aside: git branch -m {branch} NEW"
            )));
        }
        refuse_if_checked_out(repo, branch)?;
        repo.reference_matching(&name, commit, true, tip, "agentloop: new result")
            .git_cannot_write("write to", git_dir)?;
        Ok(())
    }

    fn commit(&self, repo: &Repository, base: &Commit) -> Result<Oid> {
        let local_filters = LocalFilters::of(repo)?;
        for edit in self.edits {
            let shown = text::quoted(&edit.path);
            let path = match RelPath::portable(&edit.path) {
                Ok(path) if !is_secret(&path) => path,
                _ => {
                    let message = format!("the result has a forbidden path, {shown}");
                    return Err(Error::failed(message));
                }
            };
            if let Some(filter) = local_filters.over(&path) {
                return Err(Error::refused(format!(
                    "{shown} is under {filter} in this clone, so only git can add it. Take the \
                     change with `ctl diff {} --output job.patch` and `git apply`",
                    self.job
                )));
            }
        }
        let git_dir = repo.commondir();
        let base_tree = base.tree().git_cannot("read", git_dir)?;
        let added = as_added(repo, &base_tree, self.edits, &[]).git_cannot("read", git_dir)?;
        let tree = apply_edits(repo, &base_tree, &added).git_cannot_write("write to", git_dir)?;
        let author = self.author()?;
        let mut parents = Vec::new();
        for parent in &self.home.parents {
            parents.push(find_commit(repo, parent)?);
        }
        if parents.is_empty() {
            parents.push(base.clone());
        }
        let parents: Vec<&Commit> = parents.iter().collect();
        repo.commit(None, &author, &author, &self.message(), &tree, &parents)
            .git_cannot_write("write to", git_dir)
    }

    fn author(&self) -> Result<Signature<'static>> {
        let ended_at: jiff::Timestamp = self.ended_at.parse().context("the job has not ended")?;
        let time = Time::new(ended_at.as_second(), 0);
        // The user may have told git no name.
        Signature::new(&self.home.author_name, &self.home.author_email, &time)
            .or_else(|_| Signature::new("AgentLoop", "agentloop@localhost", &time))
            .context("cannot name the commit's author")
    }

    fn message(&self) -> String {
        if self.home.parents.len() > 1 {
            let goal = format!("Merge today's base into {}", self.home.branch);
            return format!("{goal}\n\nAgentLoop-Job: {}\n", self.job);
        }
        if let Some(repo) = &self.spec.repo
            && let Some(given) = &repo.commit_message
        {
            return format!("{}\n", given.replace("\r\n", "\n").trim());
        }
        let mut goal = self.spec.goal.clone();
        // A revision's goal starts with its own wish, which is only a part of such a commit.
        if self.home.parents.is_empty() && !self.home.subject.is_empty() {
            goal = format!("{}\n\n{goal}", self.home.subject);
        }
        message(self.job, &goal, self.description, self.edits)
    }
}
