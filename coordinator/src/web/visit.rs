//! One request, as handlers and templates see it. Templates call it `at`.

use std::fmt::Display;

use agentloop_proto::{Context, Error, ErrorKind, Result, digest, random_secret};
use agentloop_text as text;
use askama::Template;
use axum::http::header::ETAG;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};

use crate::queue::access::Caller;
use crate::sessions::Session;
use crate::web::assets;
use crate::web::language::Language;

pub const LANGUAGE_COOKIE: &str = "agentloop-language";

#[derive(Clone)]
pub struct Visit {
    /// The address's first part, if that looks like a session's.
    pub session_path: Option<String>,
    /// The rest of the address, from its slash on.
    pub page: String,
    pub signed_in: Option<SignedIn>,
    /// The page of this session that the request came from, as `page` would have it.
    pub came_from: Option<String>,
    pub language: Language,
    /// For this page's forms; see `Once`. A page that refreshes itself keeps the one that it has.
    pub once: String,
    /// What a proxy says that the browser used.
    pub forwarded_scheme: Option<String>,
    /// The tag of the page that the browser shows now.
    shown_tag: Option<String>,
}

#[derive(Clone)]
pub struct SignedIn {
    pub session: Session,
    pub caller: Caller,
    pub is_from_own_page: bool,
}

impl Visit {
    pub fn of(address: &Uri, headers: &HeaderMap) -> Self {
        let (session_path, page) = split_address(address);
        let referer = header(headers, "referer").and_then(|text| text.parse().ok());
        let came_from = referer.as_ref().map(split_address);
        let came_from = came_from.filter(|(path, _)| path.is_some() && *path == session_path);
        let chosen = cookies(headers, LANGUAGE_COOKIE).next();
        // Each proxy on the way adds its own, and the first is the browser's.
        let schemes = header(headers, "x-forwarded-proto");
        Self {
            session_path,
            page,
            signed_in: None,
            came_from: came_from.map(|(_, page)| page),
            language: Language::first_in(chosen.or(header(headers, "accept-language"))),
            once: header(headers, "agentloop-once").map_or_else(random_secret, String::from),
            forwarded_scheme: schemes.and_then(|all| all.split(',').next().map(str::to_lowercase)),
            shown_tag: header(headers, "if-none-match").map(String::from),
        }
    }

    pub fn require_session(&self) -> Result<&SignedIn> {
        self.signed_in.as_ref().ok_or_else(|| {
            let message = "This browser is not signed in. Run: agentloop ctl open";
            Error::new(ErrorKind::Unauthenticated, message)
        })
    }

    /// What the addresses of this session's pages start with.
    pub fn base(&self) -> String {
        match &self.signed_in {
            Some(signed_in) => format!("/{}", signed_in.session.path),
            None => String::new(),
        }
    }

    pub fn job(&self, job_id: impl Display) -> String {
        format!("{}/job/{job_id}", self.base())
    }

    /// The page that the request came from, or else the first.
    pub fn back(&self) -> String {
        format!(
            "{}{}",
            self.base(),
            self.came_from.as_deref().unwrap_or("/")
        )
    }

    pub fn is_on(&self, path: &str) -> bool {
        self.page.split('?').next() == Some(path)
    }

    pub fn assets_version(&self) -> &'static str {
        &assets::VERSION
    }

    pub fn say<'a>(&self, english: &'a str) -> &'a str {
        self.language.say(english)
    }

    /// Puts the value in place of `{}`.
    pub fn fill(&self, english: &str, value: impl Display) -> String {
        self.say(english).replace("{}", &value.to_string())
    }

    pub fn count(&self, number: impl Display, noun: &str) -> String {
        match self.language {
            Language::English => text::count(number, noun),
            Language::Thai => format!("{number} {}", self.say(noun)),
        }
    }

    /// A tag that changes whenever a page made of `content` would.
    pub fn tag_for(&self, content: &str) -> String {
        let made_of = format!("{} {} {content}", self.language.code(), self.once);
        format!("\"{}\"", digest(made_of))
    }

    /// The short answer, if the browser has this page already.
    pub fn unchanged(&self, tag: &str) -> Option<Response> {
        // A proxy that compresses a page marks its tag as weak.
        let shown = self.shown_tag.as_deref()?.trim_start_matches("W/");
        (shown == tag).then(|| StatusCode::NOT_MODIFIED.into_response())
    }

    pub fn show(&self, page: &impl Template) -> Result<Response> {
        let html = page.render().context("cannot show the page")?;
        let tag = self.tag_for(&html);
        Ok(self.unchanged(&tag).unwrap_or_else(|| tagged(tag, html)))
    }
}

pub fn tagged(tag: String, html: String) -> Response {
    ([(ETAG, tag)], Html(html)).into_response()
}

fn split_address(address: &Uri) -> (Option<String>, String) {
    let whole = address.path_and_query().map_or("/", |it| it.as_str());
    match whole.trim_start_matches('/').split_once('/') {
        Some((first, rest)) if Session::is_path(first) => (Some(first.into()), format!("/{rest}")),
        _ => (None, whole.into()),
    }
}

/// A value that is not ASCII counts as absent.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The values of the cookies with this name. Other servers on this host add theirs, in any encoding.
pub fn cookies<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = headers.get_all("cookie").iter();
    let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    pairs.filter_map(move |pair| {
        let pair = str::from_utf8(pair).ok()?.trim();
        pair.strip_prefix(name)?.strip_prefix('=')
    })
}
