//! Making, listing and revoking tokens.

use agentloop_proto::link::ConnectString;
use agentloop_proto::v1::{CreateTokenRequest, CreateTokenResponse, JoinRequest, Role, Token};
use agentloop_proto::{Error, ErrorKind, EventKind, Result, TokenKind, digest, random_secret};
use agentloop_root::Root;
use agentloop_text as text;
use jiff::SignedDuration;

use crate::clock::{span_of_days, time_text};
use crate::queue::access::{Access, MIN_SECRET_LENGTH};
use crate::queue::leases::Leases;
use crate::store::database::Database;
use crate::store::facts::Fact;
use crate::store::tokens::TokenRow;
use crate::tls::OwnCertificate;
use crate::worker_id::WorkerId;

const INVITATION_DAYS: f64 = 1.0;
const OPERATOR_DAYS: f64 = 90.0;

pub struct Credentials {
    pub database: Database,
    pub access: Access,
    pub leases: Leases,
    pub root: Root,
}

impl Credentials {
    pub async fn create(&self, request: CreateTokenRequest) -> Result<CreateTokenResponse> {
        let kind = match request.role() {
            Role::Worker => TokenKind::Invitation,
            Role::Operator => TokenKind::Operator,
            Role::Unspecified => {
                return Err(Error::bad_input(
                    "give a role: ROLE_WORKER or ROLE_OPERATOR",
                ));
            }
        };
        let days = if request.expires_in_days != 0.0 {
            request.expires_in_days
        } else if kind == TokenKind::Operator {
            OPERATOR_DAYS
        } else {
            INVITATION_DAYS
        };
        let Some(lifetime) = span_of_days(days) else {
            return Err(Error::bad_input("a token lasts between 0 and 36500 days"));
        };
        let address = self.public_address(request.address).await?;
        let fingerprint = OwnCertificate::load_or_create(&self.root)?.fingerprint;
        let secret = random_secret();
        let token = self
            .add(kind, &request.name, &secret, Some(lifetime))
            .await?;
        let connect_string = ConnectString {
            address,
            fingerprint,
            secret,
        };
        Ok(CreateTokenResponse {
            connect_string: connect_string.to_string(),
            token: Some(token.view(self.database.now())),
        })
    }

    /// The given one, or else where a service last listened.
    async fn public_address(&self, given: String) -> Result<String> {
        let address = if given.is_empty() {
            self.database.read().await?.fact(Fact::Address).await?
        } else {
            Some(given)
        };
        let Some(address) = address else {
            return Err(Error::refused(
                "no other machine can reach this root yet. \
                 Start `agentloop coordinator --root R --listen 0.0.0.0:7700`, or give --address",
            ));
        };
        if !ConnectString::is_address(&address) {
            let address = text::quoted(address);
            return Err(Error::bad_input(format!("{address} is not HOST:PORT")));
        }
        Ok(address)
    }

    /// Returns the id of the worker's own token. The worker chose the secret, so it can ask again.
    pub async fn join(&self, request: JoinRequest) -> Result<String> {
        let secret = request.secret.trim();
        if secret.len() < MIN_SECRET_LENGTH {
            return Err(Error::bad_input(
                "a worker's secret has at least 32 characters",
            ));
        }
        if let Some(known) = self.access.token_with_hash(&digest(secret)) {
            return Ok(known.token_id);
        }
        let token = self
            .add(TokenKind::Worker, &request.name, secret, None)
            .await?;
        Ok(token.token_id)
    }

    async fn add(
        &self,
        kind: TokenKind,
        name: &str,
        secret: &str,
        lifetime: Option<SignedDuration>,
    ) -> Result<TokenRow> {
        let mut db = self.database.write().await?;
        let now = db.now();
        let secret_hash = digest(secret);
        let token = TokenRow {
            token_id: digest(&secret_hash)[..12].into(),
            secret_hash,
            kind,
            name: text::one_line(name, 100),
            created_at: time_text(now),
            expires_at: lifetime.map(|lifetime| time_text(now + lifetime)),
            revoked: false,
        };
        db.insert_token(&token).await?;
        let message = format!("{kind} {} {}", token.token_id, token.name);
        db.log(None, EventKind::TokenCreated, message.trim_end())
            .await?;
        db.commit_and(|| self.access.remember(token.clone()))
            .await?;
        Ok(token)
    }

    pub async fn list(&self) -> Result<Vec<Token>> {
        let rows = self.database.read().await?.tokens().await?;
        let now = self.database.now();
        Ok(rows.into_iter().map(|row| row.view(now)).collect())
    }

    pub async fn revoke(&self, token_id: &str) -> Result<()> {
        let mut db = self.database.write().await?;
        let Some(token) = db.revoke_token(token_id).await? else {
            let shown = text::quoted(token_id);
            let message = format!("there is no token {shown}. `token list` shows their ids");
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        db.log(None, EventKind::TokenRevoked, token_id).await?;
        db.commit_and(|| self.access.remember(token)).await?;
        let worker = WorkerId::of_token(token_id);
        self.leases
            .take_back(|job| job.went_to(&worker), "its worker's token was revoked")
            .await
    }
}
