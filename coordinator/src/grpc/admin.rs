//! The `Admin` service: looking after the service.

use agentloop_proto::TokenKind::{Invitation, Operator};
use agentloop_proto::v1::admin_server::Admin;
use agentloop_proto::v1::*;
use agentloop_proto::{Error, ErrorKind};
use tonic::Request;

use crate::grpc::handler::{Handlers, Reply};

#[tonic::async_trait]
impl Admin for Handlers {
    async fn get_status(&self, request: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        self.handle(Operator, request, async |parts, _, _| {
            parts.reports.status().await
        })
        .await
    }

    async fn list_workers(
        &self,
        request: Request<ListWorkersRequest>,
    ) -> Reply<ListWorkersResponse> {
        self.handle(Operator, request, async |parts, _, _| {
            let workers = parts.workers.list().await?;
            Ok(ListWorkersResponse { workers })
        })
        .await
    }

    async fn get_usage(&self, request: Request<GetUsageRequest>) -> Reply<GetUsageResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let rows = parts.reports.usage(request).await?;
            Ok(GetUsageResponse { rows })
        })
        .await
    }

    async fn prune(&self, request: Request<PruneRequest>) -> Reply<PruneResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let job_ids = parts.clearing.prune(request).await?;
            Ok(PruneResponse { job_ids })
        })
        .await
    }

    async fn backup(&self, request: Request<BackupRequest>) -> Reply<BackupResponse> {
        self.handle(Operator, request, async |parts, caller, request| {
            if !caller.is_owner() {
                let message = "run `backup` on the coordinator's machine, with --root";
                return Err(Error::new(ErrorKind::Forbidden, message));
            }
            parts.backup.write_to(request.directory.as_ref()).await?;
            Ok(BackupResponse {})
        })
        .await
    }

    async fn create_sign_in_link(
        &self,
        request: Request<CreateSignInLinkRequest>,
    ) -> Reply<CreateSignInLinkResponse> {
        self.handle(Operator, request, async |parts, caller, _| {
            let url = parts.sessions.sign_in_link(caller)?;
            Ok(CreateSignInLinkResponse { url })
        })
        .await
    }

    async fn create_token(
        &self,
        request: Request<CreateTokenRequest>,
    ) -> Reply<CreateTokenResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            parts.credentials.create(request).await
        })
        .await
    }

    async fn list_tokens(&self, request: Request<ListTokensRequest>) -> Reply<ListTokensResponse> {
        self.handle(Operator, request, async |parts, _, _| {
            let tokens = parts.credentials.list().await?;
            Ok(ListTokensResponse { tokens })
        })
        .await
    }

    async fn revoke_token(
        &self,
        request: Request<RevokeTokenRequest>,
    ) -> Reply<RevokeTokenResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            parts.credentials.revoke(&request.token_id).await?;
            Ok(RevokeTokenResponse {})
        })
        .await
    }

    async fn join(&self, request: Request<JoinRequest>) -> Reply<JoinResponse> {
        self.handle(Invitation, request, async |parts, _, request| {
            let token_id = parts.credentials.join(request).await?;
            Ok(JoinResponse { token_id })
        })
        .await
    }
}
