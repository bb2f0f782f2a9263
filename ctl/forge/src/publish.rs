//! The two steps of `ctl publish`: the push, and then the pull request. Both can be repeated.

use agentloop_proto::v1::{Job, Publication, RepoHome};
use agentloop_proto::{Error, Result};

use crate::address::without_login;
use crate::branch::Branch;
use crate::description::{OtherCommits, describe};
use crate::forge::Forge;
use crate::pull_request::{NewPullRequest, PullRequest};
use crate::remote::Remote;
use crate::site::{Named, Site};

#[derive(Default)]
pub struct Options {
    pub remote: Option<String>,
    /// The branch that the pull request goes into.
    pub base: Option<String>,
    pub is_draft: bool,
}

pub struct Publishing {
    /// The jobs that built the branch before `last`, oldest first.
    earlier: Vec<Job>,
    last: Job,
    /// That of the first job.
    home: RepoHome,
    branch: Branch,
    remote: Remote,
    options: Options,
    named: Named,
    /// How things stand on the remote. Its commit is empty before the first push.
    pub publication: Publication,
    /// What a person should know beside the result.
    pub notes: Vec<String>,
}

impl Publishing {
    pub fn new(
        earlier: Vec<Job>,
        last: Job,
        home: RepoHome,
        branch: Branch,
        options: Options,
    ) -> Result<Self> {
        let recorded = last.publication.clone().unwrap_or_default();
        let used_before = Some(recorded.remote.as_str()).filter(|name| !name.is_empty());
        let remote = Remote::choose(&branch, options.remote.as_deref().or(used_before))?;
        let mut publication = Publication {
            remote: remote.name.clone(),
            remote_url: without_login(&remote.url),
            ..Publication::default()
        };
        // A pull request's number means nothing on another remote.
        if recorded.remote_url == publication.remote_url {
            publication.commit = recorded.commit;
            publication.pull_request = recorded.pull_request;
            publication.url = recorded.url;
        }
        Ok(Self {
            earlier,
            last,
            home,
            branch,
            remote,
            options,
            named: Named::in_environment()?,
            publication,
            notes: Vec::new(),
        })
    }

    /// Whether the branch's pull request has been merged with all of it. A push would then only
    /// bring back a branch that was deleted. A forge that does not answer holds up no push.
    pub async fn is_merged(&self) -> Result<bool> {
        let request = match self.recorded_request().await {
            Ok(Some(request)) => request,
            Ok(None) => return Ok(false),
            Err(error) => {
                tracing::debug!(%error, "cannot tell how the pull request stands");
                return Ok(false);
            }
        };
        let has_news = !self
            .branch
            .is_ancestor(&self.branch.tip, &self.publication.commit)?;
        if request.is_open() || has_news {
            return Ok(false);
        }
        if request.is_merged() {
            return Ok(true);
        }
        Err(Error::refused(format!(
            "{} was closed, and the branch has nothing new. Reopen it there, or revise the job",
            request.html_url
        )))
    }

    async fn recorded_request(&self) -> Result<Option<PullRequest>> {
        if self.publication.pull_request == 0 {
            return Ok(None);
        }
        let Some(site) = self.site().await? else {
            return Ok(None);
        };
        let forge = Forge::open(&site, &self.remote, &self.branch.repository).await?;
        let request = PullRequest::numbered(&forge, self.publication.pull_request).await?;
        Ok(Some(request))
    }

    async fn site(&self) -> Result<Option<Site>> {
        match &self.remote.address {
            Some(address) => Site::of(address, &self.named).await,
            None => Ok(None),
        }
    }

    pub fn push(&mut self) -> Result<()> {
        self.branch.refuse_unseen_secrets(&self.remote.name)?;
        let unpushed = self
            .branch
            .unpushed(&self.home.base_commit, &self.remote.name)?;
        let pushed = self.remote.push(&self.branch)?;
        if !unpushed.is_empty() {
            self.notes.push(format!(
                "{} of your own, which the job started from, went along",
                agentloop_text::count(unpushed.len(), "commit")
            ));
        }
        if pushed.commit != self.branch.tip {
            self.notes.push(format!(
                "{0} has later commits on the branch. To get them: git fetch {0} {1}:{1}",
                self.remote.name, self.branch.name
            ));
        }
        self.publication.commit = pushed.commit;
        if self.publication.url.is_empty() {
            let address = self.remote.address.as_ref();
            let known = address.and_then(|address| address.page_for_new_request(&self.branch.name));
            self.publication.url = known.map(String::from).or(pushed.link).unwrap_or_default();
        }
        Ok(())
    }

    /// Opens or updates the pull request, if the remote is on a forge that has a client here.
    pub async fn propose(&mut self) -> Result<()> {
        let Some(site) = self.site().await? else {
            if self.publication.pull_request > 0 {
                return Err(Error::failed(
                    "the remote's host does not answer as a forge",
                ));
            }
            if let (Some(address), "") = (&self.remote.address, self.publication.url.as_str()) {
                self.notes.push(format!(
                    "{} does not answer as GitHub or Gitea, so no pull request was opened. If it \
                     is one, set GH_HOST or GITEA_URL",
                    address.host()
                ));
            }
            return Ok(());
        };
        if self.publication.pull_request == 0 {
            let base = self.options.base.as_ref().unwrap_or(&self.home.base_branch);
            self.publication.url = site.comparison(base, &self.branch.name);
        }
        let forge = Forge::open(&site, &self.remote, &self.branch.repository).await?;
        let others = OtherCommits {
            are_above: self.publication.commit != self.last.commit,
            starts_with_uncommitted: self.home.uncommitted,
        };
        let description = describe(&self.earlier, &self.last, &others);
        let request = match PullRequest::open_from(&forge, &self.branch.name).await? {
            Some(open) => {
                self.note_request(&open);
                open.update(&forge, &description).await?;
                open
            }
            None => {
                let base = self.base_on(&forge).await?;
                let new = NewPullRequest {
                    branch: &self.branch.name,
                    base: &base,
                    description: &description,
                    is_draft: self.options.is_draft,
                };
                PullRequest::create(&forge, new).await?
            }
        };
        self.note_request(&request);
        Ok(())
    }

    fn note_request(&mut self, request: &PullRequest) {
        self.publication.pull_request = request.number;
        self.publication.url.clone_from(&request.html_url);
    }

    async fn base_on(&mut self, forge: &Forge) -> Result<String> {
        let remote = &self.remote.name;
        if let Some(asked_for) = &self.options.base {
            if forge.has_branch(asked_for).await? {
                return Ok(asked_for.clone());
            }
            return Err(Error::bad_input(format!(
                "--base: {remote} has no branch {asked_for}"
            )));
        }
        let started_from = &self.home.base_branch;
        let default = &forge.repository.default_branch;
        if started_from.is_empty() || started_from == default {
            return Ok(default.clone());
        }
        if forge.has_branch(started_from).await? {
            return Ok(started_from.clone());
        }
        self.notes.push(format!(
            "{remote} has no branch {started_from}, so the pull request goes into {default}"
        ));
        Ok(default.clone())
    }
}
