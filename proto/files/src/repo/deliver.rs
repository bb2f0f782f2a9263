//! The one commit and the one branch that a job adds. Every step can be repeated after a crash.

use std::path::Path;

use git2::{Commit, Oid, Repository, Signature, Time};

use super::open;
use crate::snapshot::apply_edits;
use agentloop_proto::v1::{Edit, RepoHome};
use agentloop_proto::{Context, Error, JobId, Result};
use agentloop_secrets::is_secret;
use agentloop_spec::{RelPath, Spec};
use agentloop_text as text;

/// Keeps the base from git's garbage collection. `refs/agentloop/<job>` would shadow the branch's short name.
fn pin_name(job: &JobId) -> String {
    format!("refs/agentloop/base/{job}")
}

fn branch_name(job: &JobId) -> String {
    format!("refs/heads/{}", job.branch())
}

fn parse_id(repo: &Repository, hex: &str) -> Result<Oid> {
    Ok(Oid::from_str_ext(hex, repo.object_format())?)
}

/// Also finds out now, not after the work, that the repository cannot take the branch.
pub fn pin_base(home: &RepoHome, job: &JobId) -> Result<()> {
    let repo = open(Path::new(&home.path))?;
    if repo.find_reference("refs/heads/agentloop").is_ok() {
        return Err(Error::bad_input(format!(
            "the branch \"agentloop\" in {} leaves no room for agentloop/<job_id>. Rename it: git branch -m agentloop NEW",
            home.path
        )));
    }
    let pinned = repo.reference(
        &pin_name(job),
        parse_id(&repo, &home.base_commit)?,
        true,
        "agentloop: submit",
    );
    pinned.map(drop).map_err(|error| {
        Error::bad_input(format!(
            "cannot write to {}: {}",
            home.path,
            error.message()
        ))
    })
}

pub fn unpin_base(path: &Path, job: &JobId) -> Result<()> {
    Ok(open(path)?
        .find_reference(&pin_name(job))
        .map_or(Ok(()), |mut pin| pin.delete())?)
}

/// A result. The same one always gives the same commit id.
pub struct Delivery<'a> {
    pub job: &'a JobId,
    pub spec: &'a Spec,
    pub home: &'a RepoHome,
    pub edits: &'a [Edit],
    /// RFC 3339.
    pub ended_at: &'a str,
    /// The commit of this job's earlier delivery, or empty.
    pub replaces: &'a str,
}

impl Delivery<'_> {
    /// Creates the branch in the repository at `path`, and returns its commit.
    pub fn deliver(&self, path: &Path) -> Result<String> {
        let repo = open(path)?;
        let base = repo
            .find_commit(parse_id(&repo, &self.home.base_commit)?)
            .map_err(|_| {
                Error::refused(format!(
                    "{} lacks the job's base commit {}",
                    path.display(),
                    self.home.base_commit
                ))
            })?;
        let commit = self.commit(&repo, &base)?;
        let name = branch_name(self.job);
        match repo.refname_to_id(&name) {
            Err(_) => drop(repo.reference(&name, commit, false, "agentloop: result")?),
            Ok(tip) if tip == commit || repo.graph_descendant_of(tip, commit)? => {}
            Ok(tip) if tip.to_string() == self.replaces => {
                refuse_if_checked_out(&repo, self.job)?;
                repo.reference_matching(&name, commit, true, tip, "agentloop: new result")?;
            }
            Ok(_) => {
                let branch = self.job.branch();
                return Err(Error::refused(format!(
                    "{branch} has other work on it. Move that aside: git branch -m {branch} NEW"
                )));
            }
        }
        unpin_base(path, self.job)?;
        Ok(commit.to_string())
    }

    fn commit(&self, repo: &Repository, base: &Commit) -> Result<Oid> {
        let is_forbidden =
            |edit: &&Edit| !RelPath::portable(&edit.path).is_ok_and(|path| !is_secret(&path));
        if let Some(edit) = self.edits.iter().find(is_forbidden) {
            return Err(Error::failed(format!(
                "the result has a forbidden path, {}",
                text::quoted(&edit.path)
            )));
        }
        let tree = apply_edits(repo, &base.tree()?, self.edits)?;
        let time = Time::new(
            self.ended_at
                .parse::<jiff::Timestamp>()
                .context("the job has not ended")?
                .as_second(),
            0,
        );
        let author = Signature::new(&self.home.author_name, &self.home.author_email, &time)
            .or_else(|_| Signature::new("AgentLoop", "agentloop@localhost", &time))?;
        Ok(repo.commit(None, &author, &author, &self.message(), &tree, &[base])?)
    }

    fn message(&self) -> String {
        if let Some(given) = self
            .spec
            .repo
            .as_ref()
            .and_then(|repo| repo.commit_message.as_ref())
        {
            return format!("{}\n", given.replace("\r\n", "\n").trim());
        }
        let goal = text::printable(self.spec.goal.trim());
        let first_line = goal.lines().next().unwrap_or_default();
        let subject = match first_line.char_indices().nth(71) {
            Some((cut, _)) => format!(
                "{}…",
                first_line[..cut]
                    .rsplit_once(' ')
                    .filter(|(start, _)| start.len() > cut / 2)
                    .map_or(&first_line[..cut], |(start, _)| start)
            ),
            None => first_line.into(),
        };
        let body = if subject == goal {
            String::new()
        } else {
            format!("{}\n\n", text::shorten(&goal, 4000))
        };
        format!("{subject}\n\n{body}AgentLoop-Job: {}\n", self.job)
    }
}

/// Removes the job's branch, if it still is as delivered, and its pin. Says whether there was a branch.
pub fn discard(path: &Path, job: &JobId, delivered_commit: &str) -> Result<bool> {
    let repo = open(path)?;
    let mut branch = repo.find_reference(&branch_name(job)).ok();
    if let Some(branch) = &mut branch {
        refuse_if_checked_out(&repo, job)?;
        if branch
            .target()
            .is_none_or(|tip| tip.to_string() != delivered_commit)
        {
            let name = job.branch();
            return Err(Error::refused(format!(
                "{name} has commits of your own. To lose them, run: git branch -D {name}"
            )));
        }
        branch.delete()?;
    }
    unpin_base(path, job)?;
    Ok(branch.is_some())
}

fn refuse_if_checked_out(repo: &Repository, job: &JobId) -> Result<()> {
    let main = Repository::open(repo.commondir())?;
    let linked = agentloop_disk::names_in(&repo.commondir().join("worktrees"));
    let linked = linked
        .iter()
        .filter_map(|name| Repository::open_from_worktree(&main.find_worktree(name).ok()?).ok());
    let is_on_branch = |checkout: &Repository| {
        checkout
            .find_reference("HEAD")
            .is_ok_and(|head| head.symbolic_target_bytes() == Some(branch_name(job).as_bytes()))
    };
    let checkouts: Vec<_> = linked.collect();
    match checkouts
        .iter()
        .chain([&main])
        .find(|checkout| is_on_branch(checkout))
    {
        Some(checkout) => Err(Error::refused(format!(
            "{} is checked out in {}. Switch to another branch there first",
            job.branch(),
            checkout.workdir().unwrap_or(checkout.path()).display()
        ))),
        None => Ok(()),
    }
}
