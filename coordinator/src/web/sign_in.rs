//! What a browser is given to keep: its session, and its language.

use agentloop_proto::{Error, ErrorKind};
use axum::extract::{Path, State};
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use serde::Deserialize;

use crate::sessions::{SESSION_LASTS, Session};
use crate::web::door::SESSION_COOKIE;
use crate::web::language::Language;
use crate::web::problem::Answer;
use crate::web::site::OnSite;
use crate::web::visit::{LANGUAGE_COOKIE, Visit};

pub async fn sign_in(
    State(site): OnSite,
    Extension(at): Extension<Visit>,
    Path(code): Path<String>,
) -> Answer {
    let Some(Session { path, cookie }) = site.parts.sessions.sign_in(&code).await? else {
        let message = "This link has been used, or is over 5 minutes old. Run: agentloop ctl open";
        return Err(Error::new(ErrorKind::Unauthenticated, message).into());
    };
    let seconds = SESSION_LASTS.as_secs();
    let mut cookie = format!(
        "{SESSION_COOKIE}={cookie}; Path=/{path}/; HttpOnly; SameSite=Lax; Max-Age={seconds}"
    );
    let has_https_url = site.exposure.url.iter().any(|url| url.is_https());
    if has_https_url || at.forwarded_scheme.as_deref() == Some("https") {
        cookie += "; Secure";
    }
    Ok(set_and_go(cookie, &format!("/{path}/")))
}

#[derive(Deserialize)]
pub struct Leaving {
    /// Also ends the sessions of all other browsers.
    #[serde(default)]
    everywhere: bool,
}

pub async fn sign_out(
    State(site): OnSite,
    Extension(at): Extension<Visit>,
    Form(leaving): Form<Leaving>,
) -> Answer {
    let session = &at.require_session()?.session;
    let only = (!leaving.everywhere).then_some(session);
    site.parts.sessions.sign_out(only).await?;
    let first_page = format!("{}/", at.base());
    let cookie = format!("{SESSION_COOKIE}=; Path={first_page}; Max-Age=0");
    Ok(set_and_go(cookie, &first_page))
}

#[derive(Deserialize)]
pub struct Choice {
    language: String,
}

pub async fn choose_language(
    Extension(at): Extension<Visit>,
    Form(choice): Form<Choice>,
) -> Response {
    let code = Language::first_in(Some(&choice.language)).code();
    let cookie = format!("{LANGUAGE_COOKIE}={code}; Path=/; SameSite=Lax; Max-Age=31536000");
    set_and_go(cookie, &at.back())
}

fn set_and_go(cookie: String, address: &str) -> Response {
    ([(SET_COOKIE, cookie)], Redirect::to(address)).into_response()
}
