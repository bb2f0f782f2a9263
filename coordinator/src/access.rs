//! Who is calling, and what they may do.

use std::collections::HashMap;
use std::sync::RwLock;

use agentloop_disk as disk;
use agentloop_proto::link::ConnectString;
use agentloop_proto::v1::{CreateTokenRequest, CreateTokenResponse, JoinRequest, Role};
use agentloop_proto::{Error, ErrorKind, Result, digest, random_secret};
use agentloop_text as text;
use jiff::{SignedDuration, Timestamp};

use crate::store::{Store, TokenKind, TokenRow, time_text};
use crate::{Config, Core, Mode, tls};

/// The worker id of whoever holds `operator.token`.
pub const LOCAL: &str = "local";

#[derive(Debug, Clone)]
pub enum Caller {
    /// Can read the root, and so may do anything.
    Owner,
    Token(TokenRow),
}

impl Caller {
    pub fn id(&self) -> &str {
        match self {
            Self::Owner => LOCAL,
            Self::Token(token) => &token.token_id,
        }
    }

    pub fn is_owner(&self) -> bool {
        matches!(self, Self::Owner)
    }

    pub fn may_act_as(&self, kind: TokenKind) -> Result<()> {
        match self {
            Self::Token(token) if token.kind != kind => {
                let role = if kind == TokenKind::Operator {
                    "operator"
                } else {
                    "worker"
                };
                let message = format!(
                    "this token cannot do that. Make one that can: agentloop ctl --root R token create --role {role}"
                );
                Err(Error::new(ErrorKind::Forbidden, message))
            }
            _ => Ok(()),
        }
    }
}

pub struct Access {
    local_secret: String,
    local_hash: String,
    by_hash: RwLock<HashMap<String, TokenRow>>,
}

impl Access {
    pub async fn load(config: &Config, store: &Store) -> Result<Self> {
        let file = config.root.operator_token();
        let saved = disk::read_if_present(&file)?
            .and_then(|bytes| Some(text::decode_exactly(&bytes).ok()?.trim().to_owned()));
        let saved = saved.filter(|secret| secret.len() >= 32);
        let local_secret = saved.clone().unwrap_or_else(random_secret);
        if saved.is_none() && config.mode != Mode::OneJob {
            disk::replace_privately(&file, format!("{local_secret}\n"))?;
        }
        let tokens = store.read().await?.tokens().await?;
        let by_hash = RwLock::new(
            tokens
                .into_iter()
                .map(|token| (token.secret_hash.clone(), token))
                .collect(),
        );
        Ok(Self {
            local_hash: digest(&local_secret),
            local_secret,
            by_hash,
        })
    }

    pub fn local_secret(&self) -> &str {
        &self.local_secret
    }

    /// Hashes are compared, so the time that this takes says nothing about a secret.
    pub fn identify(&self, authorization: &str, now: Timestamp) -> Result<Caller> {
        let bearer = authorization
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let hash = digest(bearer.map_or("", |(_, secret)| secret.trim()));
        if hash == self.local_hash {
            Ok(Caller::Owner)
        } else {
            self.active_token(&hash, now)
        }
    }

    /// For a call that has waited: the token may have been revoked since.
    pub fn confirm(&self, caller: &Caller, now: Timestamp) -> Result<()> {
        if let Caller::Token(token) = caller {
            self.active_token(&token.secret_hash, now).map(drop)
        } else {
            Ok(())
        }
    }

    fn active_token(&self, hash: &str, now: Timestamp) -> Result<Caller> {
        let token = self
            .by_hash
            .read()
            .expect("no thread panics with the lock")
            .get(hash)
            .cloned();
        let message = match token.map(|token| (token.state(now), token)) {
            Some(("active", token)) => return Ok(Caller::Token(token)),
            Some((state, _)) => {
                format!("this token is {state}. Make a new connect string with `agentloop ctl token create`")
            }
            None => "no valid token. Send `authorization: Bearer TOKEN`, with the token in state/operator.token".into(),
        };
        Err(Error::new(ErrorKind::Unauthenticated, message))
    }

    fn remember(&self, token: TokenRow) {
        self.by_hash
            .write()
            .expect("no thread panics with the lock")
            .insert(token.secret_hash.clone(), token);
    }
}

impl Core {
    pub async fn create_token(&self, request: CreateTokenRequest) -> Result<CreateTokenResponse> {
        let (kind, usual_days) = match request.role() {
            Role::Worker => (TokenKind::Invitation, 1.0),
            Role::Operator => (TokenKind::Operator, 90.0),
            Role::Unspecified => {
                return Err(Error::bad_input(
                    "give a role: ROLE_WORKER or ROLE_OPERATOR",
                ));
            }
        };
        let days = if request.expires_in_days == 0.0 {
            usual_days
        } else {
            request.expires_in_days
        };
        if !(0.0..=36_500.0).contains(&days) {
            return Err(Error::bad_input("a token lasts between 0 and 36500 days"));
        }
        let listening: Option<String> = self.store.read().await?.fact("address").await?;
        let address = Some(request.address).filter(|given| !given.is_empty()).or(listening).ok_or_else(|| {
            Error::refused("no other machine can reach this root yet. Start `agentloop coordinator --root R --listen 0.0.0.0:7700`, or give --address")
        })?;
        if !ConnectString::is_address(&address) {
            return Err(Error::bad_input(format!(
                "{address} is not HOST:PORT",
                address = text::quoted(address)
            )));
        }
        let secret = random_secret();
        let fingerprint = tls::Identity::load_or_create(&self.config.root)?.fingerprint;
        let token = self
            .add_token(kind, &request.name, &secret, Some(days))
            .await?;
        let connect_string = ConnectString {
            address,
            fingerprint,
            secret,
        }
        .to_string();
        Ok(CreateTokenResponse {
            connect_string,
            token: Some(token.view(self.now())),
        })
    }

    pub async fn join(&self, request: JoinRequest) -> Result<String> {
        if request.secret.trim().len() < 32 {
            return Err(Error::bad_input(
                "a worker's secret has at least 32 characters",
            ));
        }
        let hash = digest(request.secret.trim());
        let known = self
            .access
            .by_hash
            .read()
            .expect("no thread panics with the lock")
            .get(&hash)
            .cloned();
        match known {
            Some(token) => Ok(token.token_id),
            None => Ok(self
                .add_token(
                    TokenKind::Worker,
                    &request.name,
                    request.secret.trim(),
                    None,
                )
                .await?
                .token_id),
        }
    }

    async fn add_token(
        &self,
        kind: TokenKind,
        name: &str,
        secret: &str,
        days: Option<f64>,
    ) -> Result<TokenRow> {
        let mut db = self.store.write().await?;
        let secret_hash = digest(secret);
        let token = TokenRow {
            token_id: digest(&secret_hash)[..12].into(),
            secret_hash,
            kind,
            name: text::one_line(name, 100),
            created_at: time_text(db.now),
            expires_at: days
                .map(|days| time_text(db.now + SignedDuration::from_secs_f64(days * 86_400.0))),
            revoked: false,
        };
        db.insert_token(&token).await?;
        db.log(
            None,
            "TOKEN_CREATED",
            format!("{kind} {} {}", token.token_id, token.name).trim_end(),
        )
        .await?;
        db.commit().await?;
        self.access.remember(token.clone());
        Ok(token)
    }

    pub async fn revoke_token(&self, token_id: &str) -> Result<()> {
        let mut db = self.store.write().await?;
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!(
                    "there is no token {token_id}. `token list` shows their ids",
                    token_id = text::quoted(token_id)
                ),
            )
        };
        let token = db.revoke_token(token_id).await?.ok_or_else(missing)?;
        db.log(None, "TOKEN_REVOKED", token_id).await?;
        db.commit().await?;
        self.access.remember(token);
        self.lose_leases(
            |job| job.worker_id.as_deref() == Some(token_id),
            "its worker's token was revoked",
        )
        .await
    }
}
