//! `ctl token`.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{CreateTokenRequest, ListTokensRequest, RevokeTokenRequest, Role, Token};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use serde_json::json;

use crate::options::above_zero;
use crate::render;

#[derive(Subcommand)]
pub enum TokenVerb {
    /// Print a new connect string
    Create(CreateArgs),
    /// List tokens, without their secrets
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// End a token at once
    Revoke { id: String },
}

#[derive(Args)]
pub struct CreateArgs {
    /// A worker's string lets any number of workers join until it expires; an operator's is for
    /// `ctl --connect`
    #[arg(long, value_parser = role_parser())]
    role: Role,
    /// How long it works [default: 1 for a worker, 90 for an operator]
    #[arg(long, value_name = "DAYS", value_parser = above_zero)]
    expires_in: Option<f64>,
    /// Where other machines reach the coordinator [default: from its --listen]
    #[arg(long, value_name = "HOST:PORT")]
    address: Option<String>,
    /// A note for `token list`
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
}

fn role_parser() -> impl TypedValueParser<Value = Role> {
    PossibleValuesParser::new(["worker", "operator"]).map(|name| match name.as_str() {
        "worker" => Role::Worker,
        _ => Role::Operator,
    })
}

pub async fn run(link: &Link, verb: TokenVerb) -> Result<()> {
    match verb {
        TokenVerb::Create(args) => create(link, args).await,
        TokenVerb::List { json } => list(link, json).await,
        TokenVerb::Revoke { id } => revoke(link, &id).await,
    }
}

async fn create(link: &Link, args: CreateArgs) -> Result<()> {
    let request = CreateTokenRequest {
        role: args.role.into(),
        expires_in_days: args.expires_in.unwrap_or_default(),
        address: args.address.unwrap_or_default(),
        name: args.name.unwrap_or_default(),
    };
    let reply = link.admin().create_token(request).await?.into_inner();
    let token = reply.token.unwrap_or_default();
    render::line(reply.connect_string);
    render::note(format!(
        "token {} works until {}. It is shown only now; keep it secret",
        token.token_id,
        render::local_time(&token.expires_at)
    ));
    Ok(())
}

async fn list(link: &Link, as_json: bool) -> Result<()> {
    let reply = link.admin().list_tokens(ListTokensRequest {}).await?;
    let tokens = reply.into_inner().tokens;
    if as_json {
        render::json(&json!(tokens));
    } else {
        let header = ["ID", "KIND", "STATE", "CREATED", "EXPIRES", "NAME"];
        render::table(Some(header), tokens.into_iter().map(row));
    }
    Ok(())
}

fn row(token: Token) -> [String; 6] {
    let expires = match token.expires_at.as_str() {
        "" => "never".into(),
        time => render::local_time(time),
    };
    [
        token.token_id,
        token.kind,
        token.state,
        render::local_time(&token.created_at),
        expires,
        token.name,
    ]
}

async fn revoke(link: &Link, id: &str) -> Result<()> {
    let request = RevokeTokenRequest {
        token_id: id.into(),
    };
    link.admin().revoke_token(request).await?;
    render::line(format!("{id} is revoked"));
    Ok(())
}
