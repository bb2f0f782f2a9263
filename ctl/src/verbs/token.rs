use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{CreateTokenRequest, ListTokensRequest, RevokeTokenRequest, Token};

use crate::args::TokenVerb;
use crate::render;

pub async fn run(link: &Link, verb: TokenVerb) -> Result<()> {
    match verb {
        TokenVerb::Create {
            role,
            expires_in,
            address,
            name,
        } => {
            let (address, name) = (address.unwrap_or_default(), name.unwrap_or_default());
            let request = CreateTokenRequest {
                role: role.into(),
                expires_in_days: expires_in.unwrap_or_default(),
                address,
                name,
            };
            let reply = link.admin().create_token(request).await?.into_inner();
            let token = reply.token.unwrap_or_default();
            render::line(reply.connect_string);
            render::note(format!(
                "token {} works until {}. It is shown only now; keep it secret",
                token.token_id,
                render::local_time(&token.expires_at)
            ));
        }
        TokenVerb::List { json } => {
            let tokens = link
                .admin()
                .list_tokens(ListTokensRequest {})
                .await?
                .into_inner()
                .tokens;
            let row = |token: Token| {
                let expires = if token.expires_at.is_empty() {
                    "never".into()
                } else {
                    render::local_time(&token.expires_at)
                };
                [
                    token.token_id,
                    token.kind,
                    token.state,
                    render::local_time(&token.created_at),
                    expires,
                    token.name,
                ]
            };
            match json {
                true => render::json(&serde_json::json!(tokens)),
                false => render::table(
                    Some(["ID", "KIND", "STATE", "CREATED", "EXPIRES", "NAME"]),
                    tokens.into_iter().map(row),
                ),
            }
        }
        TokenVerb::Revoke { id } => {
            link.admin()
                .revoke_token(RevokeTokenRequest {
                    token_id: id.clone(),
                })
                .await?;
            render::line(format!("{id} is revoked"));
        }
    }
    Ok(())
}
