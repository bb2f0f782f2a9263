//! Who is calling, and what they may do. Tokens are kept in memory, so a check costs no query.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, RwLock};

use agentloop_disk as disk;
use agentloop_proto::{Error, ErrorKind, Result, TokenKind, TokenState, digest, random_secret};
use agentloop_text as text;

use crate::clock::Clock;
use crate::store::tokens::TokenRow;
use crate::worker_id::WorkerId;

pub const MIN_SECRET_LENGTH: usize = 32;

#[derive(Debug, Clone)]
pub enum Caller {
    /// Can read the root, and so may do anything.
    Owner,
    Token(TokenRow),
}

impl Caller {
    pub fn worker_id(&self) -> WorkerId {
        match self {
            Self::Owner => WorkerId::local(),
            Self::Token(token) => WorkerId::of_token(&token.token_id),
        }
    }

    pub fn is_owner(&self) -> bool {
        matches!(self, Self::Owner)
    }

    pub fn can_act_as(&self, kind: TokenKind) -> bool {
        match self {
            Self::Owner => true,
            Self::Token(token) => token.kind == kind,
        }
    }

    pub fn require(&self, kind: TokenKind) -> Result<()> {
        if self.can_act_as(kind) {
            return Ok(());
        }
        let role = match kind {
            TokenKind::Operator => "operator",
            TokenKind::Invitation | TokenKind::Worker => "worker",
        };
        let message = format!(
            "this token cannot do that. \
             Make one that can: agentloop ctl --root R token create --role {role}"
        );
        Err(Error::new(ErrorKind::Forbidden, message))
    }
}

/// The secret in `operator.token`. A file that is missing or holds no usable secret is written
/// anew.
pub fn load_owner_secret(file: &Path) -> Result<String> {
    if let Some(bytes) = disk::read_if_present(file)? {
        match text::decode_exactly(&bytes) {
            Ok(saved) if saved.trim().len() >= MIN_SECRET_LENGTH => return Ok(saved.trim().into()),
            _ => tracing::warn!(file = %file.display(), "replacing a token that cannot be used"),
        }
    }
    let secret = random_secret();
    disk::replace_privately(file, format!("{secret}\n"))?;
    Ok(secret)
}

#[derive(Clone)]
pub struct Access {
    owner_hash: String,
    by_hash: Arc<RwLock<HashMap<String, TokenRow>>>,
    clock: Clock,
}

impl Access {
    pub fn new(owner_secret: &str, tokens: Vec<TokenRow>, clock: Clock) -> Self {
        let access = Self {
            owner_hash: digest(owner_secret),
            by_hash: Arc::default(),
            clock,
        };
        for token in tokens {
            access.remember(token);
        }
        access
    }

    /// Hashes are compared, so the time that this takes says nothing about a secret.
    pub fn identify(&self, authorization: &str) -> Result<Caller> {
        let secret = match authorization.split_once(' ') {
            Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => secret.trim(),
            _ => "",
        };
        self.with_hash(&digest(secret))
    }

    /// Whoever has the secret with this hash.
    pub fn with_hash(&self, hash: &str) -> Result<Caller> {
        if hash == self.owner_hash {
            return Ok(Caller::Owner);
        }
        self.active_token(hash).map(Caller::Token)
    }

    pub fn hash_of<'a>(&'a self, caller: &'a Caller) -> &'a str {
        match caller {
            Caller::Owner => &self.owner_hash,
            Caller::Token(token) => &token.secret_hash,
        }
    }

    /// For a call that has waited: the token may have been revoked since.
    pub fn confirm(&self, caller: &Caller) -> Result<()> {
        if let Caller::Token(token) = caller {
            self.active_token(&token.secret_hash)?;
        }
        Ok(())
    }

    fn active_token(&self, hash: &str) -> Result<TokenRow> {
        let Some(token) = self.token_with_hash(hash) else {
            tracing::debug!("refused a call without a known token");
            let message = "no valid token. Send `authorization: Bearer TOKEN`, \
                           with the token in state/operator.token";
            return Err(Error::new(ErrorKind::Unauthenticated, message));
        };
        let state = token.state(self.clock.now());
        if state != TokenState::Active {
            tracing::debug!(token_id = token.token_id, %state, "refused a call");
            let message = format!(
                "this token is {state}. Make a new connect string with `agentloop ctl token create`"
            );
            return Err(Error::new(ErrorKind::Unauthenticated, message));
        }
        Ok(token)
    }

    pub(super) fn token_with_hash(&self, hash: &str) -> Option<TokenRow> {
        let tokens = self.by_hash.read().expect("no thread panics with the lock");
        tokens.get(hash).cloned()
    }

    pub(super) fn remember(&self, token: TokenRow) {
        let mut tokens = self
            .by_hash
            .write()
            .expect("no thread panics with the lock");
        tokens.insert(token.secret_hash.clone(), token);
    }
}
