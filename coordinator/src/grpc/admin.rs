use agentloop_proto::v1::admin_server::Admin;
use agentloop_proto::v1::*;
use agentloop_proto::{Error, ErrorKind};
use tonic::Request;

use super::{Reply, Service};
use crate::store::TokenKind::{Invitation, Operator};

#[tonic::async_trait]
impl Admin for Service {
    async fn get_status(&self, request: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        self.handle(Operator, request, async |core, _, _| core.status().await)
            .await
    }

    async fn list_workers(
        &self,
        request: Request<ListWorkersRequest>,
    ) -> Reply<ListWorkersResponse> {
        self.handle(Operator, request, async |core, _, _| {
            Ok(ListWorkersResponse {
                workers: core.workers().await?,
            })
        })
        .await
    }

    async fn get_usage(&self, request: Request<GetUsageRequest>) -> Reply<GetUsageResponse> {
        self.handle(Operator, request, async |core, _, request| {
            Ok(GetUsageResponse {
                rows: core.usage(request).await?,
            })
        })
        .await
    }

    async fn prune(&self, request: Request<PruneRequest>) -> Reply<PruneResponse> {
        self.handle(Operator, request, async |core, _, request| {
            Ok(PruneResponse {
                job_ids: core.prune(request).await?,
            })
        })
        .await
    }

    async fn backup(&self, request: Request<BackupRequest>) -> Reply<BackupResponse> {
        self.handle(Operator, request, async |core, caller, request| {
            if !caller.is_owner() {
                return Err(Error::new(
                    ErrorKind::Forbidden,
                    "run `backup` on the coordinator's machine, with --root",
                ));
            }
            core.backup(request.directory.as_ref())
                .await
                .map(|()| BackupResponse {})
        })
        .await
    }

    async fn create_sign_in_link(
        &self,
        request: Request<CreateSignInLinkRequest>,
    ) -> Reply<CreateSignInLinkResponse> {
        self.handle(Operator, request, async |core, caller, _| {
            Ok(CreateSignInLinkResponse {
                url: core.sign_in_link(caller)?,
            })
        })
        .await
    }

    async fn create_token(
        &self,
        request: Request<CreateTokenRequest>,
    ) -> Reply<CreateTokenResponse> {
        self.handle(Operator, request, async |core, _, request| {
            core.create_token(request).await
        })
        .await
    }

    async fn list_tokens(&self, request: Request<ListTokensRequest>) -> Reply<ListTokensResponse> {
        self.handle(Operator, request, async |core, _, _| {
            let tokens = core.store.read().await?.tokens().await?;
            Ok(ListTokensResponse {
                tokens: tokens
                    .into_iter()
                    .map(|token| token.view(core.now()))
                    .collect(),
            })
        })
        .await
    }

    async fn revoke_token(
        &self,
        request: Request<RevokeTokenRequest>,
    ) -> Reply<RevokeTokenResponse> {
        self.handle(Operator, request, async |core, _, request| {
            core.revoke_token(&request.token_id)
                .await
                .map(|()| RevokeTokenResponse {})
        })
        .await
    }

    async fn join(&self, request: Request<JoinRequest>) -> Reply<JoinResponse> {
        self.handle(Invitation, request, async |core, _, request| {
            Ok(JoinResponse {
                token_id: core.join(request).await?,
            })
        })
        .await
    }
}
