//! How browsers reach the web page, and when plain HTTP is safe for that.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use agentloop_proto::{Error, Result};
use reqwest::Url;

use crate::address::as_others_reach;

pub const HOW_TO_PROTECT: &str = "Put the page behind a TLS proxy on this machine, and give its \
    https:// address as --web-url. If a VPN or a proxy elsewhere protects it, add --web-protected";

#[derive(Clone)]
pub struct Exposure {
    pub listen: SocketAddr,
    /// If browsers do not reach it where it listens.
    pub url: Option<WebUrl>,
    /// The owner says that a proxy or a VPN protects it.
    pub is_protected: bool,
}

impl Default for Exposure {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 0).into(),
            url: None,
            is_protected: false,
        }
    }
}

impl Exposure {
    /// Whoever could listen in would get a sign-in, and with it a way to run code here.
    pub fn refuse_unprotected(&self) -> Result<()> {
        let open_to = match &self.url {
            _ if self.is_protected => return Ok(()),
            _ if !self.listen.ip().is_loopback() => self.listen.to_string(),
            Some(url) if !url.is_https() && !is_loopback(url.0.authority()) => url.to_string(),
            _ => return Ok(()),
        };
        Err(Error::bad_input(format!(
            "the web page would speak plain HTTP to other machines at {open_to}. {HOW_TO_PROTECT}"
        )))
    }

    /// `scheme` is what a proxy says that the browser used.
    pub fn admits(&self, host: &str, scheme: Option<&str>) -> bool {
        match scheme {
            _ if self.is_protected => true,
            Some(scheme) => scheme == "https",
            None => is_loopback(host) || self.url.as_ref().is_some_and(WebUrl::is_https),
        }
    }

    /// What links start with.
    pub fn url_when_bound_to(&self, address: SocketAddr) -> Result<WebUrl> {
        match &self.url {
            Some(url) => Ok(url.clone()),
            None => format!("http://{}", as_others_reach(address))
                .parse()
                .map_err(|why| Error::bad_input(format!("the page needs --web-url: {why}"))),
        }
    }
}

/// `host` may have a port.
fn is_loopback(host: &str) -> bool {
    let Ok(url) = Url::parse(&format!("http://{host}")) else {
        return false;
    };
    let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// A scheme, a host and perhaps a port. It is shown with no slash at its end.
#[derive(Debug, Clone)]
pub struct WebUrl(Url);

impl WebUrl {
    pub fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }

    /// A browser that is signed in gets from there to the job's page. It holds no secret.
    pub fn of_job(&self, job_id: &str) -> String {
        format!("{self}/job/{job_id}")
    }
}

impl FromStr for WebUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FIX: &str = "give a host of its own with no path, such as https://loop.example.com";
        let url = Self(Url::parse(text).map_err(|_| FIX)?);
        let is_web = matches!(url.0.scheme(), "http" | "https");
        if is_web && url.0.as_str() == format!("{url}/") {
            Ok(url)
        } else {
            Err(FIX)
        }
    }
}

impl fmt::Display for WebUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.origin().ascii_serialization())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exposure(listen: &str, url: &str) -> Exposure {
        Exposure {
            listen: listen.parse().unwrap(),
            url: url.parse().ok(),
            is_protected: false,
        }
    }

    #[test]
    fn plain_http_leaves_this_machine_only_on_the_owners_word() {
        for (listen, url, is_safe) in [
            ("127.0.0.1:0", "", true),
            ("[::1]:80", "http://localhost:8080", true),
            ("127.0.0.1:80", "https://loop.example", true),
            ("127.0.0.1:80", "http://loop.example", false),
            ("0.0.0.0:80", "", false),
            ("192.0.2.1:80", "https://loop.example", false),
        ] {
            let mut exposure = exposure(listen, url);
            assert_eq!(
                exposure.refuse_unprotected().is_ok(),
                is_safe,
                "{listen} {url}"
            );
            exposure.is_protected = true;
            assert!(exposure.refuse_unprotected().is_ok());
        }
    }

    #[test]
    fn a_request_that_a_plain_proxy_forwards_is_refused() {
        let local = exposure("127.0.0.1:0", "");
        for (host, scheme, is_admitted) in [
            ("127.0.0.1:1", None, true),
            ("[::1]:1", None, true),
            ("localhost.example", None, false),
            ("loop.example", Some("https"), true),
            ("127.0.0.1:1", Some("http"), false),
        ] {
            assert_eq!(local.admits(host, scheme), is_admitted, "{host} {scheme:?}");
        }
    }

    #[test]
    fn an_address_is_a_host_and_nothing_more() {
        let url: WebUrl = "HTTPS://Loop.example:443/".parse().unwrap();
        assert_eq!(url.of_job("a-1"), "https://loop.example/job/a-1");
        for wrong in [
            "loop.example",
            "ftp://a",
            "https://a/b",
            "https://a?b",
            "https://me@a",
        ] {
            assert!(wrong.parse::<WebUrl>().is_err(), "{wrong}");
        }
    }
}
