//! A job's branch in the clone on this machine.

use std::path::{Path, PathBuf};

use agentloop_files::repo::{Git, UNCOMMITTED_SUBJECT, reference_of};
use agentloop_proto::v1::Job;
use agentloop_proto::{Error, Result};
use agentloop_text as text;

pub struct Branch {
    pub repository: PathBuf,
    pub name: String,
    /// The job's commit, or a later one.
    pub tip: String,
}

impl Branch {
    /// Refuses a branch that no longer holds the commit that was checked.
    pub fn of(job: &Job, repository: &Path) -> Result<Self> {
        let (id, name) = (&job.job_id, &job.branch);
        let reference = reference_of(name);
        let Some(tip) =
            Git::at(repository, &["show-ref", "--hash", "--verify", &reference]).ask()?
        else {
            return Err(Error::refused(format!(
                "{} has no branch {name}. `ctl fetch {id}` makes it again",
                repository.display()
            )));
        };
        let branch = Self {
            repository: repository.into(),
            name: name.clone(),
            tip,
        };
        if !branch.holds(&job.commit)? {
            return Err(Error::refused(format!(
                "{name} was rewritten, and no longer holds the commit that was checked. Push it \
                 yourself, or move it aside with `git branch -m {name} NEW` and run \
                 `ctl fetch {id}`"
            )));
        }
        Ok(branch)
    }

    pub(crate) fn git(&self, arguments: &[&str]) -> Git {
        Git::at(&self.repository, arguments)
    }

    pub fn holds(&self, commit: &str) -> Result<bool> {
        self.is_ancestor(commit, &self.tip)
    }

    /// A commit that this clone lacks is none.
    pub(crate) fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        let question = [
            "merge-base",
            "--is-ancestor",
            "--end-of-options",
            earlier,
            later,
        ];
        Ok(self.git(&question).ask()?.is_some())
    }

    /// The commits under `top` that the remote did not have when it was last fetched.
    pub(crate) fn unpushed(&self, top: &str, remote: &str) -> Result<Vec<Commit>> {
        let known = format!("--remotes={remote}");
        let listing = [
            "rev-list",
            "--format=%s",
            "--ignore-missing",
            "--not",
            &known,
            "--not",
        ];
        let listing = self
            .git(&[&listing[..], &["--end-of-options", top]].concat())
            .run()?;
        let mut commits = Vec::new();
        for record in format!("\n{listing}").split("\ncommit ").skip(1) {
            let (id, subject) = record.split_once('\n').unwrap_or((record, ""));
            commits.push(Commit {
                id: id.into(),
                subject: subject.into(),
            });
        }
        Ok(commits)
    }

    /// `--uncommitted` takes files that nobody has looked over for a commit.
    pub(crate) fn refuse_unseen_secrets(&self, remote: &str) -> Result<()> {
        for commit in self.unpushed(&self.tip, remote)? {
            if commit.subject != UNCOMMITTED_SUBJECT {
                continue;
            }
            let settings = ["-c", "core.quotePath=false"];
            let diff = ["diff-tree", "-p", "-M", "-U0", "--no-commit-id", &commit.id];
            let patch = self.git(&[&settings[..], &diff].concat()).run()?;
            let files = text::list(files_that_gain_secrets(&patch), 8);
            if !files.is_empty() {
                return Err(Error::refused(format!(
                    "the uncommitted work that {0} starts with seems to hold a secret, in {files}. \
                     If it may be seen, run `git push {remote} {0}`, and then publish again",
                    self.name
                )));
            }
        }
        Ok(())
    }
}

pub(crate) struct Commit {
    id: String,
    subject: String,
}

fn files_that_gain_secrets(patch: &str) -> Vec<&str> {
    let mut files = Vec::new();
    for part in patch.split("\ndiff --git ") {
        let Some((name, hunks)) = part
            .split_once("\n+++ ")
            .and_then(|(_, rest)| rest.split_once('\n'))
        else {
            continue;
        };
        let added: Vec<_> = hunks
            .lines()
            .filter_map(|line| line.strip_prefix('+'))
            .collect();
        if !agentloop_secrets::find(&added.join("\n")).is_empty() {
            files.push(name.strip_prefix("b/").unwrap_or(name).trim_end());
        }
    }
    files
}
