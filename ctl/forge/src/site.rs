//! Which kind of forge a remote is on, and where its API is.

use agentloop_proto::{Context, Error, Result};
use reqwest::{StatusCode, Url};
use serde_json::Value;

use crate::address::{Address, without_login};
use crate::api::client;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    GitHub,
    /// Forgejo too.
    Gitea,
}

#[derive(Debug)]
pub struct Site {
    pub kind: Kind,
    /// Its front page. Like `api`, it ends in a slash.
    pub page: Url,
    pub api: Url,
    /// `owner/name`, as the remote has it.
    pub repository: String,
    /// The variables whose token is meant for this very site.
    pub token_variables: &'static [&'static str],
}

/// What the environment says of forges that are not known by name.
#[derive(Default)]
pub struct Named {
    /// A GitHub Enterprise Server, as `gh` has it.
    github_host: Option<String>,
    gitea: Option<Url>,
}

pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    let value = value.trim();
    (!value.is_empty()).then(|| value.into())
}

impl Named {
    pub fn in_environment() -> Result<Self> {
        let mut named = Self {
            github_host: variable("GH_HOST").map(|host| host.to_lowercase()),
            gitea: None,
        };
        if let Some(written) = variable("GITEA_URL") {
            named.gitea = Some(gitea_page(&written)?);
        }
        Ok(named)
    }
}

/// Links that start with this page are printed and stored, so any login in it is dropped.
fn gitea_page(written: &str) -> Result<Url> {
    let page = format!("{}/", without_login(written).trim_end_matches('/'));
    match Url::parse(&page) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(Error::bad_input(
            "GITEA_URL is no web address. Give one like https://git.example",
        )),
    }
}

impl Site {
    /// `None` for a forge that has no client here. A forge that is down is an error.
    pub async fn of(address: &Address, named: &Named) -> Result<Option<Self>> {
        if let Some(site) = Self::by_name(address, named) {
            return Ok(Some(site));
        }
        let Some((page, repository)) = address.site_and_repository() else {
            return Ok(None);
        };
        if address.page_for_new_request("").is_some() {
            return Ok(None);
        }
        let site = Self::gitea(page, repository, &[]);
        match site.answers_as_gitea().await {
            Ok(true) => Ok(Some(site)),
            Ok(false) => Ok(None),
            // A plain SSH server has no web pages.
            Err(error) if address.is_ssh => {
                tracing::debug!(%error, "the remote's host is taken for no forge");
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn by_name(address: &Address, named: &Named) -> Option<Self> {
        let (page, repository) = address.site_and_repository()?;
        let host = address.host();
        // SSH does not tell on which port, or below which path, the web pages are.
        let is_here = |site: &Url| *site == page || address.is_ssh && site.host_str() == Some(host);
        if let Some(gitea) = named.gitea.clone().filter(is_here) {
            return Some(Self::gitea(gitea, repository, &["GITEA_TOKEN"]));
        }
        let is_named = named.github_host.as_deref() == Some(page.authority());
        let (api, token_variables): (_, &[&str]) = if host == "github.com" {
            (
                "https://api.github.com/".into(),
                &["GH_TOKEN", "GITHUB_TOKEN"],
            )
        } else if host.ends_with(".ghe.com") {
            // Anyone can have a name there, so only the one in GH_HOST gets the token.
            let variables: &[&str] = if is_named { &["GH_TOKEN"] } else { &[] };
            (format!("https://api.{host}/"), variables)
        } else if is_named {
            (format!("{page}api/v3/"), &["GH_ENTERPRISE_TOKEN"])
        } else {
            return None;
        };
        Some(Self {
            kind: Kind::GitHub,
            api: Url::parse(&api).ok()?,
            page,
            repository,
            token_variables,
        })
    }

    fn gitea(page: Url, repository: String, token_variables: &'static [&'static str]) -> Self {
        let mut api = page.clone();
        api.set_path(&format!("{}api/v1/", page.path()));
        Self {
            kind: Kind::Gitea,
            page,
            api,
            repository,
            token_variables,
        }
    }

    /// No token goes with this question.
    async fn answers_as_gitea(&self) -> Result<bool> {
        let response = client()?.get(format!("{}version", self.api)).send().await;
        let response = response.map_err(|error| {
            Error::failed(format!(
                "cannot reach {}: {}",
                self.page,
                Error::chain(&error)
            ))
        })?;
        let status = response.status();
        if status.is_server_error() {
            return Err(Error::failed(format!("{} answers {status}", self.page)));
        }
        let body = response.bytes().await.context("the forge broke off")?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        // One that is closed to visitors refuses in words of its own.
        let said = body["message"].as_str().unwrap_or_default();
        let is_closed = status == StatusCode::FORBIDDEN && said.contains("signed in user");
        Ok(body["version"].is_string() || is_closed)
    }

    /// Where a person can open the pull request by hand.
    pub fn comparison(&self, base: &str, branch: &str) -> String {
        let mut page = self.page.clone();
        let range = if base.is_empty() {
            branch.into()
        } else {
            format!("{base}...{branch}")
        };
        page.set_path(&format!(
            "{}{}/compare/{range}",
            page.path(),
            self.repository
        ));
        page.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_in_gitea_url_reaches_no_link() {
        let named = Named {
            github_host: None,
            gitea: Some(gitea_page("https://me:secret@tea.example/git").unwrap()),
        };
        let remote = Address::parse("git@tea.example:a/b").unwrap();
        let site = Site::by_name(&remote, &named).unwrap();
        assert_eq!(
            site.comparison("main", "fix"),
            "https://tea.example/git/a/b/compare/main...fix"
        );
    }

    #[test]
    fn a_token_is_only_for_the_site_that_it_was_set_for() {
        let named = Named {
            github_host: Some("hub.example".into()),
            gitea: Url::parse("https://tea.example:3000/git/").ok(),
        };
        let site = |written| Site::by_name(&Address::parse(written).unwrap(), &named);
        let gitea = "https://tea.example:3000/git/api/v1/";
        for (written, api, variable) in [
            (
                "git@github.com:a/b",
                "https://api.github.com/",
                Some("GH_TOKEN"),
            ),
            ("https://x.ghe.com/a/b", "https://api.x.ghe.com/", None),
            (
                "https://hub.example/a/b",
                "https://hub.example/api/v3/",
                Some("GH_ENTERPRISE_TOKEN"),
            ),
            (
                "https://tea.example:3000/git/a/b",
                gitea,
                Some("GITEA_TOKEN"),
            ),
            ("git@tea.example:a/b", gitea, Some("GITEA_TOKEN")),
        ] {
            let site = site(written).unwrap();
            assert_eq!(site.api.as_str(), api);
            assert_eq!(site.token_variables.first().copied(), variable, "{written}");
        }
        for written in [
            "https://github.com.example/a/b",
            "https://github.com@other.example/a/b",
            "https://hub.example:8443/a/b",
            "http://tea.example:3000/git/a/b",
            "https://tea.example/git/a/b",
        ] {
            assert!(site(written).is_none(), "{written}");
        }
    }
}
