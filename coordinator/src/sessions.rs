//! Which browsers are signed in.
//!
//! A session is a secret in the path and another in a cookie for that path. Another site knows
//! neither, and another server on this host, which a browser would give an ordinary cookie, does
//! not know the path.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use agentloop_proto::{Error, Result, digest, random_secret};
use jiff::{SignedDuration, Timestamp};

use crate::clock::Clock;
use crate::queue::access::Caller;

const LINK_LASTS: SignedDuration = SignedDuration::from_mins(5);
pub const SESSION_LASTS: SignedDuration = SignedDuration::from_hours(7 * 24);

pub struct Sessions {
    /// Where the page is served, as HOST:PORT, if it is.
    address: Option<String>,
    clock: Clock,
    /// Sign-in links and sessions, by the hash of their secrets.
    grants: Mutex<HashMap<String, Grant>>,
}

struct Grant {
    caller: Caller,
    until: Timestamp,
}

pub struct Session {
    pub path: String,
    pub cookie: String,
}

impl Sessions {
    pub fn new(address: Option<String>, clock: Clock) -> Self {
        Self {
            address,
            clock,
            grants: Mutex::default(),
        }
    }

    /// A link that signs one browser in, once.
    pub fn sign_in_link(&self, caller: Caller) -> Result<String> {
        let Some(address) = &self.address else {
            return Err(Error::refused(
                "the page is served by the running service. \
                 Start `agentloop worker` or `coordinator` on this root",
            ));
        };
        let code = random_secret();
        self.grant(link_key(&code), caller, LINK_LASTS);
        Ok(format!("http://{address}/login/{code}"))
    }

    /// Trades the code of a link for a session.
    pub fn sign_in(&self, code: &str) -> Option<Session> {
        let link = self.live_grants().remove(&link_key(code))?;
        let path = random_secret()[..20].to_owned();
        let cookie = random_secret();
        self.grant(session_key(&path, &cookie), link.caller, SESSION_LASTS);
        Some(Session { path, cookie })
    }

    pub fn caller(&self, path: &str, cookie: &str) -> Option<Caller> {
        let grants = self.live_grants();
        Some(grants.get(&session_key(path, cookie))?.caller.clone())
    }

    fn grant(&self, key: String, caller: Caller, lasts: SignedDuration) {
        let until = self.clock.now() + lasts;
        self.live_grants().insert(key, Grant { caller, until });
    }

    fn live_grants(&self) -> MutexGuard<'_, HashMap<String, Grant>> {
        let now = self.clock.now();
        let mut grants = self.grants.lock().expect("no thread panics with the lock");
        grants.retain(|_, grant| grant.until > now);
        grants
    }
}

fn link_key(code: &str) -> String {
    digest(format!("link {code}"))
}

fn session_key(path: &str, cookie: &str) -> String {
    digest(format!("session {path} {cookie}"))
}
