//! A request that failed, as a page with a way back.

use agentloop_proto::{Error, ErrorKind};
use askama::Template;
use axum::Extension;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use crate::web::visit::Visit;

/// What a handler gives.
pub type Answer = Result<Response, Problem>;

#[derive(Clone)]
pub struct Problem {
    pub error: Error,
    /// What the person had typed, so that it is not lost.
    pub typed: String,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self {
            error,
            typed: String::new(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = match self.error.kind {
            ErrorKind::BadInput => StatusCode::BAD_REQUEST,
            ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Refused => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let message = self.error.message.clone();
        (status, Extension(self), message).into_response()
    }
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    at: &'a Visit,
    problem: Problem,
}

/// Any other response stays as it is.
pub fn as_page(mut response: Response, at: &Visit) -> Response {
    let status = response.status();
    if !status.is_client_error() && !status.is_server_error() {
        return response;
    }
    tracing::debug!(%status, "a page failed");
    let problem = response.extensions_mut().remove().unwrap_or_else(|| {
        // The library has refused the request before any handler saw it.
        let message = match status {
            StatusCode::PAYLOAD_TOO_LARGE => "A form may have at most 2 MB.",
            _ => "The address or the form is not one of this page's.",
        };
        Problem::from(Error::bad_input(message))
    });
    match (ProblemPage { at, problem }).render() {
        Ok(html) => (status, Html(html)).into_response(),
        Err(error) => {
            tracing::warn!(%error, "cannot show the page for an error");
            response
        }
    }
}
