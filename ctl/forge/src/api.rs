//! Requests to a forge's API: the login, paging, tries again, and errors in a person's words.

use std::collections::HashSet;
use std::time::Duration;

use agentloop_proto::{Context, Error, ErrorKind, Result, VERSION};
use agentloop_text as text;
use reqwest::header::HeaderMap;
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Method, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(30);
const PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(1)];
const MAX_PAGES: u32 = 200;

pub struct Login {
    /// Without one, the secret is a token.
    pub user: Option<String>,
    pub secret: String,
    /// Where it came from, for errors.
    pub origin: String,
}

pub struct Api {
    client: Client,
    base: Url,
    login: Login,
}

pub struct Answer {
    pub status: StatusCode,
    headers: HeaderMap,
    /// Null if it is not JSON.
    pub body: Value,
}

/// It follows a redirect, as for a renamed repository, only within the same site.
pub fn client() -> Result<Client> {
    let within_site = |attempt: Attempt| {
        let is_same_site = attempt.url().origin() == attempt.previous()[0].origin();
        if is_same_site && attempt.previous().len() < 5 {
            attempt.follow()
        } else {
            attempt.stop()
        }
    };
    Client::builder()
        .user_agent(format!("agentloop/{VERSION}"))
        .timeout(PATIENCE)
        .connect_timeout(Duration::from_secs(10))
        .redirect(Policy::custom(within_site))
        .build()
        .context("cannot make a web client")
}

impl Api {
    pub fn new(base: Url, login: Login) -> Result<Self> {
        Ok(Self {
            client: client()?,
            base,
            login,
        })
    }

    /// `path` may have a query.
    pub fn url(&self, path: &str) -> Result<Url> {
        self.base.join(path).context("cannot make the address")
    }

    /// One try. Only a forge that cannot be reached is an error.
    pub async fn send(&self, method: Method, url: Url, body: Option<&Value>) -> Result<Answer> {
        tracing::debug!(%method, %url, "asking the forge");
        let mut request = self.client.request(method, url);
        request = request.header("accept", "application/vnd.github+json, application/json");
        request = match &self.login.user {
            Some(user) => request.basic_auth(user, Some(&self.login.secret)),
            None => request.bearer_auth(&self.login.secret),
        };
        if let Some(body) = body {
            request = request.json(body);
        }
        let unreachable = |error: reqwest::Error| {
            let why = Error::chain(&error.without_url());
            Error::new(
                ErrorKind::Unavailable,
                format!("cannot reach {}: {why}", self.host()),
            )
        };
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let headers = response.headers().clone();
        let bytes = response.bytes().await.map_err(unreachable)?;
        let body = serde_json::from_slice(&bytes).unwrap_or_default();
        Ok(Answer {
            status,
            headers,
            body,
        })
    }

    /// For a request that does no harm if it arrives twice.
    pub async fn persist(&self, method: Method, url: Url, body: Option<&Value>) -> Result<Answer> {
        for pause in PAUSES {
            match self.send(method.clone(), url.clone(), body).await {
                Ok(answer) if !answer.status.is_server_error() => return Ok(answer),
                _ => tokio::time::sleep(pause).await,
            }
        }
        self.send(method, url, body).await
    }

    /// A GET, whatever its status.
    pub async fn ask(&self, url: Url) -> Result<Answer> {
        self.persist(Method::GET, url, None).await
    }

    pub async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        self.read(self.ask(url).await?)
    }

    /// Every item of a list. Not all of Gitea's lists name their next page, and some have no pages,
    /// so the end is a page that brings nothing new.
    pub async fn list<T: DeserializeOwned>(&self, url: Url) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut seen = HashSet::new();
        for page in 1..=MAX_PAGES {
            let mut url = url.clone();
            let number = page.to_string();
            // The size is `per_page` to GitHub and `limit` to Gitea, and either may give fewer.
            let paging = [("per_page", "100"), ("limit", "100"), ("page", &number)];
            url.query_pairs_mut().extend_pairs(paging);
            let mut new: Vec<Value> = self.get(url).await?;
            new.retain(|item| seen.insert(item["id"].to_string()));
            if new.is_empty() {
                return self.parse(items.into());
            }
            items.append(&mut new);
        }
        let message = format!("a list on {} has over {MAX_PAGES} pages", self.host());
        Err(Error::failed(message))
    }

    pub fn read<T: DeserializeOwned>(&self, answer: Answer) -> Result<T> {
        if !answer.status.is_success() {
            return Err(self.refusal(&answer));
        }
        self.parse(answer.body)
    }

    fn parse<T: DeserializeOwned>(&self, body: Value) -> Result<T> {
        serde_json::from_value(body).context(format_args!(
            "{} does not answer as a forge does",
            self.host()
        ))
    }

    pub fn refusal(&self, answer: &Answer) -> Error {
        let said = answer.words().replace(&self.login.secret, "…");
        let what = format!(
            "{} answers {} {}",
            self.host(),
            answer.status,
            text::one_line(&said, 500)
        );
        let what = what.trim_end().trim_end_matches('.');
        let origin = &self.login.origin;
        if let Some(when) = answer.end_of_rate_limit() {
            let message = format!("{what}. That is its rate limit, which ends {when}");
            return Error::new(ErrorKind::Unavailable, message);
        }
        match answer.status.as_u16() {
            401 => Error::new(
                ErrorKind::Unauthenticated,
                format!("{what}. It does not take {origin}, which may have expired"),
            ),
            // A private repository is "not found" for a token that may not see it.
            403 | 404 => Error::new(
                ErrorKind::Forbidden,
                format!(
                    "{what}. Check that {origin} may read this repository and write its pull requests"
                ),
            ),
            500.. => Error::new(ErrorKind::Unavailable, what),
            _ => Error::refused(what),
        }
    }

    fn host(&self) -> &str {
        self.base.authority()
    }
}

impl Answer {
    /// GitHub says "Validation Failed", and gives the reasons in a list.
    fn words(&self) -> String {
        let mut words = Vec::from_iter(self.body["message"].as_str().map(String::from));
        for error in self.body["errors"].as_array().into_iter().flatten() {
            let parts = [&error["field"], &error["code"]].map(Value::as_str);
            words.push(match error["message"].as_str().or(error.as_str()) {
                Some(message) => message.into(),
                None => Vec::from_iter(parts.into_iter().flatten()).join(" "),
            });
        }
        words.join(": ")
    }

    /// `None` if the answer is about something else.
    fn end_of_rate_limit(&self) -> Option<String> {
        let number = |name: &str| self.headers.get(name)?.to_str().ok()?.parse::<i64>().ok();
        if !matches!(self.status.as_u16(), 403 | 429) {
            return None;
        }
        if let Some(seconds) = number("retry-after") {
            return Some(format!("in {seconds} s"));
        }
        if number("x-ratelimit-remaining") == Some(0)
            && let Some(Ok(reset)) = number("x-ratelimit-reset").map(jiff::Timestamp::from_second)
        {
            return Some(format!("at {reset}"));
        }
        let is_limit = self.status == 429 || self.words().contains("rate limit");
        is_limit.then(|| "in a minute or more".into())
    }
}
