//! The `Lab` service: benchmarks, strategies and the record of lessons.

use agentloop_proto::TokenKind::Operator;
use agentloop_proto::v1::lab_server::Lab;
use agentloop_proto::v1::*;
use tonic::Request;

use crate::grpc::handler::{Handlers, Reply};

#[tonic::async_trait]
impl Lab for Handlers {
    async fn add_strategy(
        &self,
        request: Request<AddStrategyRequest>,
    ) -> Reply<AddStrategyResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let strategy = request.strategy.unwrap_or_default();
            let version = parts.experiments.add_strategy(strategy).await?;
            Ok(AddStrategyResponse { version })
        })
        .await
    }

    async fn list_strategies(
        &self,
        request: Request<ListStrategiesRequest>,
    ) -> Reply<ListStrategiesResponse> {
        self.handle(Operator, request, async |parts, _, _| {
            parts.experiments.strategies().await
        })
        .await
    }

    async fn use_strategy(
        &self,
        request: Request<UseStrategyRequest>,
    ) -> Reply<UseStrategyResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let UseStrategyRequest { version, reason } = request;
            parts.experiments.use_strategy(version, &reason).await?;
            Ok(UseStrategyResponse {})
        })
        .await
    }

    async fn open_attempt(
        &self,
        request: Request<OpenAttemptRequest>,
    ) -> Reply<OpenAttemptResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            parts.experiments.open_attempt(request.key).await
        })
        .await
    }

    async fn close_attempt(
        &self,
        request: Request<CloseAttemptRequest>,
    ) -> Reply<CloseAttemptResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            parts.experiments.close_attempt(request).await?;
            Ok(CloseAttemptResponse {})
        })
        .await
    }

    async fn open_run(&self, request: Request<OpenRunRequest>) -> Reply<OpenRunResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let run_id = parts.experiments.open_run(request).await?;
            Ok(OpenRunResponse { run_id })
        })
        .await
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let runs = match request.run_id {
                0 => parts.experiments.latest_runs().await?,
                run_id => vec![parts.experiments.run(run_id).await?],
            };
            Ok(ListRunsResponse { runs })
        })
        .await
    }

    async fn spend_held_out(
        &self,
        request: Request<SpendHeldOutRequest>,
    ) -> Reply<SpendHeldOutResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let uses_left = parts.experiments.spend_held_out(request).await?;
            Ok(SpendHeldOutResponse { uses_left })
        })
        .await
    }

    async fn list_lessons(
        &self,
        request: Request<ListLessonsRequest>,
    ) -> Reply<ListLessonsResponse> {
        self.handle(Operator, request, async |parts, _, _| {
            let lessons = parts.lessons.list().await?;
            Ok(ListLessonsResponse { lessons })
        })
        .await
    }
}
