//! What every request passes: who is asking, whether they may, and what all answers have.

use agentloop_proto::{Error, ErrorKind, Result};
use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, header as name};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::exposure::HOW_TO_PROTECT;
use crate::sessions::Session;
use crate::web::problem::{self, Problem};
use crate::web::site::{OnSite, Site};
use crate::web::visit::{SignedIn, Visit, cookies, header};

pub const SESSION_COOKIE: &str = "agentloop";
/// Even if text were to get through unescaped, it could run nothing and load nothing.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; \
    frame-ancestors 'none'";

pub async fn let_in(State(site): OnSite, mut request: Request, next: Next) -> Response {
    let mut visit = Visit::of(request.uri(), request.headers());
    let response = match identify(&site, &visit, request.headers()).await {
        Ok(signed_in) => {
            visit.signed_in = signed_in;
            request.extensions_mut().insert(visit.clone());
            next.run(request).await
        }
        Err(error) => Problem::from(error).into_response(),
    };
    harden(problem::as_page(response, &visit))
}

async fn identify(site: &Site, visit: &Visit, headers: &HeaderMap) -> Result<Option<SignedIn>> {
    let host = header(headers, "host").unwrap_or_default();
    if !site
        .exposure
        .admits(host, visit.forwarded_scheme.as_deref())
    {
        let message = format!("This page takes plain HTTP only on loopback. {HOW_TO_PROTECT}");
        return Err(Error::new(ErrorKind::Forbidden, message));
    }
    let Some(path) = &visit.session_path else {
        return Ok(None);
    };
    for cookie in cookies(headers, SESSION_COOKIE) {
        let session = Session {
            path: path.clone(),
            cookie: cookie.into(),
        };
        if let Some(caller) = site.parts.sessions.caller(&session).await? {
            let is_from_own_page = is_from_own_page(site, headers);
            return Ok(Some(SignedIn {
                session,
                caller,
                is_from_own_page,
            }));
        }
    }
    Ok(None)
}

fn is_from_own_page(site: &Site, headers: &HeaderMap) -> bool {
    if let Some(fetched_by) = header(headers, "sec-fetch-site") {
        return fetched_by == "same-origin";
    }
    let origin = header(headers, "origin").unwrap_or_default();
    let is_own_url = site
        .exposure
        .url
        .iter()
        .any(|url| url.to_string() == origin);
    match origin.split_once("://") {
        Some((_, host)) => is_own_url || header(headers, "host") == Some(host),
        None => false,
    }
}

pub async fn require_session(
    Extension(visit): Extension<Visit>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let is_from_own_page = visit.require_session()?.is_from_own_page;
    if !request.method().is_safe() && !is_from_own_page {
        let message = "Only this site's own pages can act on jobs.";
        return Err(Error::new(ErrorKind::Forbidden, message).into());
    }
    Ok(next.run(request).await)
}

fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (name, value) in [
        (name::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (name::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (name::REFERRER_POLICY, "same-origin"),
        (name::CACHE_CONTROL, "no-store"),
    ] {
        headers
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}
