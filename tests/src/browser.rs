//! A visitor of the web page.

use crate::scene::Scene;
use crate::web::{Response, request};

/// What a browser holds once it has followed the link from `ctl open`.
pub struct Browser {
    /// The link, which is now spent.
    pub link: String,
    /// The scheme, host and port.
    pub site: String,
    /// The front page's URL, which ends in a slash.
    pub front_page: String,
    pub cookie: String,
}

impl Browser {
    /// The scene's service must be running.
    pub fn sign_in(scene: &Scene) -> Self {
        let link = scene.ctl(&["open", "--print"]).exits(0);
        let (site, _) = link.split_once("/login").unwrap();
        let welcome = request("GET", &link, &[]);
        let cookie = welcome.header("set-cookie").split(';').next().unwrap();
        Self {
            front_page: format!("{site}{}", welcome.header("location")),
            site: site.into(),
            cookie: cookie.into(),
            link,
        }
    }

    /// `path` starts at the front page.
    pub fn get(&self, path: &str) -> Response {
        let url = format!("{}{path}", self.front_page);
        request("GET", &url, &[("cookie", &self.cookie)])
    }
}
