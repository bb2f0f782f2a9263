//! Signing a browser in, and letting only such browsers through.

use std::sync::Arc;

use agentloop_proto::{Error, ErrorKind, Result};
use axum::extract::{Path, Request, State};
use axum::http::header::SET_COOKIE;
use axum::http::{HeaderMap, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};

use crate::parts::Parts;
use crate::queue::access::Caller;
use crate::sessions::{SESSION_LASTS, Session, Sessions};
use crate::web::page::{ErrorPage, header};

pub fn not_signed_in() -> ErrorPage {
    let message = "This browser is not signed in. Run: agentloop ctl --root ROOT open";
    Error::new(ErrorKind::Unauthenticated, message).into()
}

pub async fn sign_in(
    State(parts): State<Arc<Parts>>,
    Path(code): Path<String>,
) -> Result<Response, ErrorPage> {
    let Session { path, cookie } = parts.sessions.sign_in(&code).ok_or_else(not_signed_in)?;
    let seconds = SESSION_LASTS.as_secs();
    let cookie =
        format!("agentloop={cookie}; Path=/{path}/; HttpOnly; SameSite=Lax; Max-Age={seconds}");
    let redirect = Redirect::to(&format!("/{path}/"));
    Ok(([(SET_COOKIE, cookie)], redirect).into_response())
}

pub async fn require_session(
    State(parts): State<Arc<Parts>>,
    mut request: Request,
    next: Next,
) -> Result<Response, ErrorPage> {
    let caller = caller_of(&parts.sessions, &request).ok_or_else(not_signed_in)?;
    if request.method() != Method::GET && !is_from_own_page(request.headers()) {
        let message = "Only this site's own pages can act on jobs.";
        return Err(Error::new(ErrorKind::Forbidden, message).into());
    }
    parts.access.confirm(&caller)?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

fn caller_of(sessions: &Sessions, request: &Request) -> Option<Caller> {
    let path = request.uri().path().split('/').nth(1)?;
    header(request.headers(), "cookie")?
        .split(';')
        .filter_map(|pair| pair.trim().strip_prefix("agentloop="))
        .find_map(|cookie| sessions.caller(path, cookie))
}

fn is_from_own_page(headers: &HeaderMap) -> bool {
    if let Some(site) = header(headers, "sec-fetch-site") {
        return site == "same-origin";
    }
    let origin = header(headers, "origin").unwrap_or_default();
    match origin.split_once("://") {
        Some((_, host)) => header(headers, "host") == Some(host),
        None => false,
    }
}
