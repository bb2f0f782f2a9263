//! Which browsers are signed in.
//!
//! A session is a secret in the path and another in a cookie for that path. Another site knows
//! neither, and another server on this host, which a browser would give an ordinary cookie, does
//! not know the path.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use agentloop_proto::{Error, Result, digest, random_secret};
use jiff::{SignedDuration, Timestamp};

use crate::exposure::WebUrl;
use crate::queue::access::{Access, Caller};
use crate::store::database::Database;

const LINK_LASTS: SignedDuration = SignedDuration::from_mins(5);
pub const SESSION_LASTS: SignedDuration = SignedDuration::from_hours(7 * 24);
const PATH_LENGTH: usize = 20;

pub struct Sessions {
    /// Where the page is served, if it is.
    pub url: Option<WebUrl>,
    pub database: Database,
    pub access: Access,
    /// By the hash of their codes.
    pub links: Mutex<HashMap<String, SignInLink>>,
}

pub struct SignInLink {
    caller: Caller,
    until: Timestamp,
}

#[derive(Clone)]
pub struct Session {
    pub path: String,
    pub cookie: String,
}

impl Session {
    /// Whether the first part of an address looks like a session's.
    pub fn is_path(part: &str) -> bool {
        part.len() == PATH_LENGTH && part.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    fn hash(&self) -> String {
        digest(format!("{} {}", self.path, self.cookie))
    }
}

impl Sessions {
    /// A link that signs one browser in, once.
    pub fn sign_in_link(&self, caller: Caller) -> Result<String> {
        let Some(url) = &self.url else {
            return Err(Error::refused(
                "the page is served by the running service. \
                 Start `agentloop worker` or `coordinator` on this root",
            ));
        };
        let code = random_secret();
        let until = self.database.now() + LINK_LASTS;
        self.live_links()
            .insert(digest(&code), SignInLink { caller, until });
        Ok(format!("{url}/login/{code}"))
    }

    /// Trades the code of a link for a session.
    pub async fn sign_in(&self, code: &str) -> Result<Option<Session>> {
        let Some(link) = self.live_links().remove(&digest(code)) else {
            return Ok(None);
        };
        let session = Session {
            path: random_secret()[..PATH_LENGTH].to_owned(),
            cookie: random_secret(),
        };
        let token_hash = self.access.hash_of(&link.caller);
        let mut db = self.database.write().await?;
        db.insert_session(&session.hash(), token_hash, SESSION_LASTS)
            .await?;
        db.commit().await?;
        Ok(Some(session))
    }

    /// A session ends with the token that let it in.
    pub async fn caller(&self, session: &Session) -> Result<Option<Caller>> {
        let mut db = self.database.read().await?;
        let token_hash = db.token_of_session(&session.hash()).await?;
        Ok(token_hash.and_then(|hash| self.access.with_hash(&hash).ok()))
    }

    /// With `None`, every browser.
    pub async fn sign_out(&self, session: Option<&Session>) -> Result<()> {
        let hash = session.map(Session::hash);
        let mut db = self.database.write().await?;
        db.delete_sessions(hash.as_deref()).await?;
        db.commit().await
    }

    fn live_links(&self) -> MutexGuard<'_, HashMap<String, SignInLink>> {
        let now = self.database.now();
        let mut links = self.links.lock().expect("no thread panics with the lock");
        links.retain(|_, link| link.until > now);
        links
    }
}
