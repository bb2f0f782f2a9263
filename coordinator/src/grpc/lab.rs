use agentloop_proto::v1::lab_server::Lab;
use agentloop_proto::v1::*;
use tonic::Request;

use super::{Reply, Service};
use crate::store::TokenKind::Operator;

#[tonic::async_trait]
impl Lab for Service {
    async fn add_strategy(
        &self,
        request: Request<AddStrategyRequest>,
    ) -> Reply<AddStrategyResponse> {
        self.handle(Operator, request, async |core, _, request| {
            Ok(AddStrategyResponse {
                version: core
                    .add_strategy(request.strategy.unwrap_or_default())
                    .await?,
            })
        })
        .await
    }

    async fn list_strategies(
        &self,
        request: Request<ListStrategiesRequest>,
    ) -> Reply<ListStrategiesResponse> {
        self.handle(Operator, request, async |core, _, _| {
            let mut db = core.store.read().await?;
            Ok(ListStrategiesResponse {
                strategies: db.strategies(None).await?,
                current: db.current_strategy().await?,
            })
        })
        .await
    }

    async fn use_strategy(
        &self,
        request: Request<UseStrategyRequest>,
    ) -> Reply<UseStrategyResponse> {
        self.handle(Operator, request, async |core, _, request| {
            core.use_strategy(request.version, &request.reason)
                .await
                .map(|()| UseStrategyResponse {})
        })
        .await
    }

    async fn open_run(&self, request: Request<OpenRunRequest>) -> Reply<OpenRunResponse> {
        self.handle(Operator, request, async |core, _, request| {
            Ok(OpenRunResponse {
                run_id: core
                    .open_run(&request.key, request.run.unwrap_or_default())
                    .await?,
            })
        })
        .await
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        self.handle(Operator, request, async |core, _, request| {
            Ok(ListRunsResponse {
                runs: core
                    .runs(Some(request.run_id).filter(|id| *id != 0))
                    .await?,
            })
        })
        .await
    }

    async fn spend_held_out(
        &self,
        request: Request<SpendHeldOutRequest>,
    ) -> Reply<SpendHeldOutResponse> {
        self.handle(Operator, request, async |core, _, request| {
            Ok(SpendHeldOutResponse {
                uses_left: core.spend_held_out(request).await?,
            })
        })
        .await
    }

    async fn list_lessons(
        &self,
        request: Request<ListLessonsRequest>,
    ) -> Reply<ListLessonsResponse> {
        self.handle(Operator, request, async |core, _, _| {
            Ok(ListLessonsResponse {
                lessons: core.list_lessons().await?,
            })
        })
        .await
    }
}
