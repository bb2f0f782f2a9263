//! A visitor of the web page.

use crate::scene::Scene;
use crate::web::{Response, request, request_with_body};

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

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        let response = self.get(path);
        assert_eq!(response.status, 200, "{}", response.body);
        response.body
    }

    /// The `<section>` with this id, or nothing if the page has none.
    #[track_caller]
    pub fn section(&self, path: &str, id: &str) -> String {
        let page = self.page(path);
        let (_, from) = page.split_once(&format!("<section id=\"{id}\"")).unzip();
        let from = from.unwrap_or_default();
        from.split("</section>").next().unwrap().into()
    }

    /// Sends a form from the front page.
    pub fn post(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        let mut url = reqwest::Url::parse(&self.front_page).unwrap();
        url.query_pairs_mut().extend_pairs(fields);
        let headers = [
            ("cookie", self.cookie.as_str()),
            ("origin", &self.site),
            ("referer", &self.front_page),
            ("content-type", "application/x-www-form-urlencoded"),
        ];
        let address = format!("{}{path}", self.front_page);
        request_with_body("POST", &address, &headers, url.query().unwrap().into())
    }

    /// Presses a button, and returns the last part of the address that it leads to.
    #[track_caller]
    pub fn press(&self, verb: &str, fields: &[(&str, &str)]) -> String {
        let response = self.post(&format!("do/{verb}"), fields);
        assert_eq!(response.status, 303, "{}", response.body);
        response
            .header("location")
            .rsplit('/')
            .next()
            .unwrap()
            .into()
    }
}
