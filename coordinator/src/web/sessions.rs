//! Signing a browser in. A session is a secret in the path and another in a cookie for that path. Another site knows
//! neither, and another server on this host, which a browser would give an ordinary cookie, does not know the path.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use agentloop_proto::{Error, ErrorKind, Result, digest, machine_name, random_secret};
use axum::{
    extract::{Path, Request, State},
    http::{Method, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use jiff::{SignedDuration, Timestamp};

use super::Problem;
use crate::Core;
use crate::access::Caller;

const LINK_LASTS: SignedDuration = SignedDuration::from_mins(5);
const SESSION_LASTS: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Default)]
pub struct Sessions {
    pub(super) address: OnceLock<SocketAddr>,
    /// Sign-in links and sessions, by the hash of their secrets.
    grants: Mutex<HashMap<String, (Caller, Timestamp)>>,
}

impl Sessions {
    fn grants(&self, now: Timestamp) -> MutexGuard<'_, HashMap<String, (Caller, Timestamp)>> {
        let mut grants = self.grants.lock().expect("no thread panics with the lock");
        grants.retain(|_, (_, end)| *end > now);
        grants
    }
}

impl Core {
    /// A link that signs one browser in, once.
    pub fn sign_in_link(&self, caller: Caller) -> Result<String> {
        let no_service = || {
            Error::refused(
                "the page is served by the running service. Start `agentloop worker` or `coordinator` on this root",
            )
        };
        let address = self.sessions.address.get().ok_or_else(no_service)?;
        let host = if address.ip().is_unspecified() {
            format!("{}:{}", machine_name(), address.port())
        } else {
            address.to_string()
        };
        let code = random_secret();
        self.sessions.grants(self.now()).insert(
            digest(format!("link {code}")),
            (caller, self.now() + LINK_LASTS),
        );
        Ok(format!("http://{host}/login/{code}"))
    }
}

pub fn not_signed_in() -> Problem {
    Error::new(
        ErrorKind::Unauthenticated,
        "This browser is not signed in. Run: agentloop ctl --root ROOT open",
    )
    .into()
}

pub async fn sign_in(
    State(core): State<Arc<Core>>,
    Path(code): Path<String>,
) -> Result<Response, Problem> {
    let mut grants = core.sessions.grants(core.now());
    let (caller, _) = grants
        .remove(&digest(format!("link {code}")))
        .ok_or_else(not_signed_in)?;
    let (path, cookie) = (random_secret()[..20].to_owned(), random_secret());
    grants.insert(
        digest(format!("session {path} {cookie}")),
        (caller, core.now() + SESSION_LASTS),
    );
    let set_cookie = format!(
        "agentloop={cookie}; Path=/{path}/; HttpOnly; SameSite=Lax; Max-Age={}",
        SESSION_LASTS.as_secs()
    );
    Ok((
        [(header::SET_COOKIE, set_cookie)],
        Redirect::to(&format!("/{path}/")),
    )
        .into_response())
}

pub async fn require(
    State(core): State<Arc<Core>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let caller = {
        let header = |name: &str| {
            request
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
        };
        let path = request.uri().path().split('/').nth(1).unwrap_or_default();
        let mut cookies = header("cookie")
            .unwrap_or_default()
            .split(';')
            .filter_map(|pair| pair.trim().strip_prefix("agentloop="));
        let grants = core.sessions.grants(core.now());
        let (caller, _) = cookies
            .find_map(|cookie| grants.get(&digest(format!("session {path} {cookie}"))))
            .ok_or_else(not_signed_in)?;
        let origin_host = header("origin")
            .and_then(|origin| origin.split_once("://"))
            .map(|(_, host)| host);
        let is_own_page = header("sec-fetch-site").map_or(
            origin_host.is_some() && origin_host == header("host"),
            |site| site == "same-origin",
        );
        if request.method() != Method::GET && !is_own_page {
            return Err(Error::new(
                ErrorKind::Forbidden,
                "Only this site's own pages can act on jobs.",
            )
            .into());
        }
        caller.clone()
    };
    core.access.confirm(&caller, core.now())?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}
