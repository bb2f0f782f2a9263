//! Where a remote on the network is, from any of the ways in which git lets that be written.

use std::process::{Command, Stdio};

use reqwest::Url;

#[derive(Debug, Clone, PartialEq)]
pub struct Address {
    /// The repository's web page, with no login. For SSH, that is a guess: the same host on HTTPS.
    pub page: Url,
    pub is_ssh: bool,
}

impl Address {
    /// `None` for a folder, and for a kind of remote that has no web page.
    pub fn parse(written: &str) -> Option<Self> {
        let url = Url::parse(&as_url(written)?).ok()?;
        let host = url.host_str()?;
        let path = url.path().trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        let origin = match url.scheme() {
            "http" | "https" => url.origin().ascii_serialization(),
            "ssh" | "git+ssh" | "ssh+git" | "git" => format!("https://{host}"),
            _ => return None,
        };
        Some(Self {
            page: Url::parse(&format!("{origin}/{path}")).ok()?,
            is_ssh: url.scheme().contains("ssh"),
        })
    }

    /// People with two accounts name a host of their own making in `~/.ssh/config`.
    pub fn resolve_ssh_alias(&mut self) {
        if !self.is_ssh {
            return;
        }
        let mut host = real_ssh_host(self.host()).unwrap_or_else(|| self.host().into());
        // This is GitHub's SSH on port 443.
        if host == "ssh.github.com" {
            host = "github.com".into();
        }
        if let Err(error) = self.page.set_host(Some(&host)) {
            tracing::warn!(%error, host, "ssh names a host that is none");
        }
    }

    pub fn host(&self) -> &str {
        self.page.host_str().unwrap_or_default()
    }

    /// The forge's own page, and `owner/name`. A forge may be served below a path.
    pub fn site_and_repository(&self) -> Option<(Url, String)> {
        let (rest, name) = self.page.path().rsplit_once('/')?;
        let (below, owner) = rest.rsplit_once('/')?;
        let mut site = self.page.clone();
        site.set_path(&format!("{below}/"));
        Some((site, format!("{owner}/{name}")))
    }

    /// The page that starts a pull request, on the forges that are known by name and have no client
    /// here.
    pub fn page_for_new_request(&self, branch: &str) -> Option<Url> {
        let host = self.host();
        let mut page = self.page.clone();
        let (path, key) = if host.split('.').any(|part| part == "gitlab") {
            ("-/merge_requests/new", "merge_request[source_branch]")
        } else if host == "bitbucket.org" {
            ("pull-requests/new", "source")
        } else if host == "dev.azure.com" || host.ends_with(".visualstudio.com") && !self.is_ssh {
            ("pullrequestcreate", "sourceRef")
        } else if host == "ssh.dev.azure.com" {
            let (project, name) = page.path().strip_prefix("/v3/")?.rsplit_once('/')?;
            page = Url::parse(&format!("https://dev.azure.com/{project}/_git/{name}")).ok()?;
            ("pullrequestcreate", "sourceRef")
        } else {
            return None;
        };
        page.set_path(&format!("{}/{path}", page.path()));
        page.query_pairs_mut().append_pair(key, branch);
        Some(page)
    }
}

/// Git reads `host:path` as SSH, unless a slash comes first or the host is a drive's letter.
fn as_url(written: &str) -> Option<String> {
    if written.contains("://") {
        return Some(written.into());
    }
    let (host, path) = written.split_once(':')?;
    let is_ssh = host.len() > 1 && !host.contains(['/', '\\']) && !path.starts_with(':');
    is_ssh.then(|| format!("ssh://{host}/{path}"))
}

/// `ssh -G` only prints its settings. Without ssh, there are no aliases.
fn real_ssh_host(alias: &str) -> Option<String> {
    let mut ssh = Command::new("ssh");
    let output = ssh.args(["-G", "--", alias]).stdin(Stdio::null()).output();
    let settings = String::from_utf8(output.ok()?.stdout).ok()?;
    let mut lines = settings.lines();
    Some(
        lines
            .find_map(|line| line.strip_prefix("hostname "))?
            .into(),
    )
}

/// For showing and recording a remote's address, which may hold a token.
pub fn without_login(written: &str) -> String {
    let Some((scheme, rest)) = written.split_once("://") else {
        return written.into();
    };
    let end_of_host = rest.find('/').unwrap_or(rest.len());
    let start_of_host = rest[..end_of_host].rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[start_of_host..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_way_to_write_a_remote_gives_its_page() {
        for written in [
            "https://git.example/team/shop",
            "https://me:hush@Git.Example:443/team/shop.git/",
            "git@git.example:team/shop.git",
            "git.example:/team/shop",
            "ssh://git@git.example:2222/team/shop.git",
        ] {
            let page = Address::parse(written).unwrap().page;
            assert_eq!(page.as_str(), "https://git.example/team/shop", "{written}");
        }
        for written in [
            "/srv/shop.git",
            "../a:b",
            r"D:\work\shop",
            "D:/work/shop",
            r"\\server\share\shop",
            "file://server/shop",
            "helper::team/shop",
        ] {
            assert_eq!(Address::parse(written), None, "{written}");
        }
    }

    #[test]
    fn a_forge_may_be_served_below_a_path() {
        let address = Address::parse("http://host.example:3000/git/team/shop.git").unwrap();
        let (site, repository) = address.site_and_repository().unwrap();
        assert_eq!(site.as_str(), "http://host.example:3000/git/");
        assert_eq!(repository, "team/shop");
    }

    #[test]
    fn other_forges_get_the_link_that_starts_a_request() {
        for (written, link) in [
            (
                "git@gitlab.example:a/b/c.git",
                "gitlab.example/a/b/c/-/merge_requests/new?merge_request%5Bsource_branch%5D=x%2Fy",
            ),
            (
                "https://me@bitbucket.org/a/b.git",
                "bitbucket.org/a/b/pull-requests/new?source=x%2Fy",
            ),
            (
                "git@ssh.dev.azure.com:v3/a/b/c",
                "dev.azure.com/a/b/_git/c/pullrequestcreate?sourceRef=x%2Fy",
            ),
        ] {
            let page = Address::parse(written).unwrap().page_for_new_request("x/y");
            assert_eq!(page.unwrap().as_str(), format!("https://{link}"));
        }
    }

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn a_login_is_never_kept(login in "[a-z:@%]{0,6}hush[a-z:@%]{0,6}", path in "[a-g@/]{0,9}") {
            let written = format!("https://{login}@git.example/{path}");
            prop_assert_eq!(without_login(&written), format!("https://git.example/{path}"));
            prop_assert!(!Address::parse(&written).unwrap().page.as_str().contains("hush"));
        }
    }
}
