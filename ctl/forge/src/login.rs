//! The login for a forge's API: a token that was set for that site, or else the one that git has.

use std::path::Path;

use agentloop_files::repo::Git;
use agentloop_proto::{Error, ErrorKind, Result};

use crate::api::Login;
use crate::remote::Remote;
use crate::site::{Kind, Site, variable};

pub fn find(site: &Site, remote: &Remote, repository: &Path) -> Result<Login> {
    for name in site.token_variables {
        if let Some(token) = variable(name) {
            return Ok(Login {
                user: None,
                secret: token,
                origin: (*name).into(),
            });
        }
    }
    let login = from_git(site, remote, repository)?;
    login.ok_or_else(|| {
        let fix = match (site.token_variables.first(), site.kind) {
            (Some(name), _) => format!("Set {name} to a token"),
            (None, Kind::GitHub) => {
                format!(
                    "Set GH_HOST to {} and GH_TOKEN to a token",
                    site.page.authority()
                )
            }
            (None, Kind::Gitea) => {
                format!("Set GITEA_URL to {} and GITEA_TOKEN to a token", site.page)
            }
        };
        let message = format!(
            "there is no login for {}. {fix} that may write pull requests",
            site.page
        );
        Error::new(ErrorKind::NeedsPerson, message)
    })
}

/// Git keeps logins by host, in a credential helper or in the remote's address. Nobody is asked.
fn from_git(site: &Site, remote: &Remote, repository: &Path) -> Result<Option<Login>> {
    let mut url = format!("{}{}", site.page, site.repository);
    if remote.url.starts_with("http") {
        url.clone_from(&remote.url);
    }
    let quietly = ["-c", "credential.interactive=false", "-c", "core.askPass="];
    let answer = Git::at(
        repository,
        &[&quietly[..], &["credential", "fill"]].concat(),
    )
    .env("GIT_TERMINAL_PROMPT", "0")
    .env("GIT_ASKPASS", "")
    .env("SSH_ASKPASS", "")
    .input(&format!("url={url}\n\n"))?
    .ask()?
    .unwrap_or_default();
    let value_of = |key| answer.lines().find_map(|line| line.strip_prefix(key));
    let Some(secret) = value_of("password=").filter(|secret| !secret.is_empty()) else {
        return Ok(None);
    };
    Ok(Some(Login {
        // GitHub takes only tokens. Gitea takes a token or a password beside a name.
        user: value_of("username=")
            .filter(|_| site.kind == Kind::Gitea)
            .map(String::from),
        secret: secret.into(),
        origin: "git's login".into(),
    }))
}
