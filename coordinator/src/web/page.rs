//! What all pages share: rendering, and showing an error.

use agentloop_proto::{Context, Error, ErrorKind, Result};
use askama::Template;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};

pub type Page = Result<Html<String>, ErrorPage>;

pub fn render(page: &impl Template) -> Page {
    Ok(Html(page.render().context("cannot show the page")?))
}

/// A value that is not ASCII counts as absent.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

#[derive(Template)]
#[template(path = "problem.html")]
pub struct ErrorPage {
    error: Error,
}

impl From<Error> for ErrorPage {
    fn from(error: Error) -> Self {
        Self { error }
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        let status = match self.error.kind {
            ErrorKind::BadInput => StatusCode::BAD_REQUEST,
            ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Refused => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        tracing::debug!(%status, "a page failed");
        match self.render() {
            Ok(html) => (status, Html(html)).into_response(),
            Err(error) => {
                tracing::warn!(%error, "cannot show the page for an error");
                status.into_response()
            }
        }
    }
}
