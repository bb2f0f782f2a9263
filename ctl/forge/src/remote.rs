//! The git remote that a branch goes to, and the push.

use agentloop_files::repo::{GitOutput, reference_of};
use agentloop_proto::{Error, Result};
use agentloop_text as text;

use crate::address::{Address, without_login};
use crate::branch::Branch;

pub struct Remote {
    pub name: String,
    /// As git has it, which may be with a login.
    pub url: String,
    /// `None` for a folder.
    pub address: Option<Address>,
}

pub struct Pushed {
    /// The branch's tip on the remote, which may have more commits than this clone.
    pub commit: String,
    /// A page that the remote named in its answer.
    pub link: Option<String>,
}

impl Remote {
    /// The one that is asked for; else where git pushes by default; else `origin` or the only one.
    pub fn choose(branch: &Branch, asked_for: Option<&str>) -> Result<Self> {
        let listing = branch.git(&["remote"]).run()?;
        let names: Vec<_> = listing.lines().collect();
        let by_default = branch.git(&["config", "remote.pushDefault"]).ask()?;
        let name = match (asked_for.or(by_default.as_deref()), &names[..]) {
            (Some(name), _) => name,
            (None, [only]) => only,
            (None, _) => "origin",
        };
        if !names.contains(&name) {
            let fix = if names.is_empty() {
                "Add one with `git remote add origin URL`".into()
            } else {
                format!("Give --remote one of: {}", text::list(&names, 10))
            };
            return Err(Error::bad_input(format!(
                "{} has no remote {}. {fix}",
                branch.repository.display(),
                text::quoted(name)
            )));
        }
        let mut url = branch
            .git(&["remote", "get-url", "--push", "--", name])
            .run()?;
        if Address::parse(&url).is_none() {
            url = branch.git(&["remote", "get-url", "--", name]).run()?;
        }
        let mut address = Address::parse(&url);
        if let Some(address) = &mut address {
            address.resolve_ssh_alias();
        }
        Ok(Self {
            name: name.into(),
            url,
            address,
        })
    }

    /// Sends that one branch, whatever git's settings would send along, and never by force.
    pub fn push(&self, branch: &Branch) -> Result<Pushed> {
        let no_mirror = format!("remote.{}.mirror=false", self.name);
        let refspec = format!("{}:{}", branch.tip, reference_of(&branch.name));
        let push = ["-c", &no_mirror, "push", "--porcelain", "--no-follow-tags"];
        let rest = ["--recurse-submodules=check", "--", &self.name, &refspec];
        let output = branch.git(&[&push[..], &rest].concat()).output()?;
        if output.succeeded {
            return Ok(Pushed {
                commit: branch.tip.clone(),
                link: link_in(&output.stderr),
            });
        }
        // Git itself says this of a push that would drop commits. A hook's refusal reads otherwise.
        if !output.stdout.contains("\t[rejected]") {
            return Err(self.refusal(branch, &output));
        }
        let theirs = self.fetch(branch)?;
        if branch.is_ancestor(&branch.tip, &theirs)? {
            return Ok(Pushed {
                commit: theirs,
                link: None,
            });
        }
        Err(Error::refused(format!(
            "{1} on {0} has commits that yours lacks, and nothing is pushed by force. Run \
             `git switch {1}` and `git pull --no-rebase {0} {1}`, and then publish again",
            self.name, branch.name
        )))
    }

    /// The remote's tip of the branch. No branch here is moved.
    fn fetch(&self, branch: &Branch) -> Result<String> {
        let reference = reference_of(&branch.name);
        let fetch = ["fetch", "--no-tags", "--no-recurse-submodules", "--refmap="];
        let rest = ["--", &self.name, &reference];
        let output = branch.git(&[&fetch[..], &rest].concat()).output()?;
        if !output.succeeded {
            return Err(self.refusal(branch, &output));
        }
        branch.git(&["rev-parse", "FETCH_HEAD"]).run()
    }

    fn refusal(&self, branch: &Branch, output: &GitOutput) -> Error {
        let refused = output.stdout.lines().filter(|line| line.starts_with('!'));
        let reasons = refused.filter_map(|line| line.rsplit('\t').next());
        let said: Vec<_> = reasons.chain(output.stderr.lines()).collect();
        let said = said
            .join("\n")
            .replace(&self.url, &without_login(&self.url));
        Error::refused(format!(
            "{} was not pushed to {}. It is still here, so publish again once this is mended:\n{}",
            branch.name,
            self.name,
            text::shorten(&said, 4000)
        ))
    }
}

/// Most forges answer the push of a new branch with the page that starts a pull request.
fn link_in(stderr: &str) -> Option<String> {
    let from_remote = stderr
        .lines()
        .filter_map(|line| line.strip_prefix("remote:"));
    let mut words = from_remote.flat_map(str::split_whitespace);
    let link = words.find(|word| word.starts_with("https://") || word.starts_with("http://"))?;
    (link.len() < 1000).then(|| without_login(link))
}
