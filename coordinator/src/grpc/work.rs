use agentloop_proto::v1::work_server::Work;
use agentloop_proto::v1::*;
use tonic::{Request, Response};

use super::{Reply, Service, caller_of};
use crate::store::TokenKind::Worker;

#[tonic::async_trait]
impl Work for Service {
    /// Not spawned: a wait whose caller has left must end, or it would take a job that nobody runs.
    async fn acquire_lease(
        &self,
        request: Request<AcquireLeaseRequest>,
    ) -> Reply<AcquireLeaseResponse> {
        let caller = caller_of(&request, Worker)?;
        Ok(Response::new(
            self.0
                .clone()
                .acquire_lease(caller, request.into_inner())
                .await?,
        ))
    }

    async fn heartbeat(&self, request: Request<HeartbeatRequest>) -> Reply<HeartbeatResponse> {
        self.handle(Worker, request, async |core, caller, request| {
            core.heartbeat(&caller, request).await
        })
        .await
    }

    async fn reserve_call(
        &self,
        request: Request<ReserveCallRequest>,
    ) -> Reply<ReserveCallResponse> {
        self.handle(Worker, request, async |core, caller, request| {
            core.reserve_call(&caller, request).await
        })
        .await
    }

    async fn settle_call(&self, request: Request<SettleCallRequest>) -> Reply<SettleCallResponse> {
        self.handle(Worker, request, async |core, caller, request| {
            core.settle_call(&caller, request)
                .await
                .map(|()| SettleCallResponse {})
        })
        .await
    }

    async fn record_question(
        &self,
        request: Request<RecordQuestionRequest>,
    ) -> Reply<RecordQuestionResponse> {
        self.handle(Worker, request, async |core, caller, request| {
            core.record_question(&caller, request)
                .await
                .map(|recorded| RecordQuestionResponse {
                    question: Some(recorded),
                })
        })
        .await
    }

    async fn log_events(&self, request: Request<LogEventsRequest>) -> Reply<LogEventsResponse> {
        self.handle(Worker, request, async |core, caller, request| {
            core.log_events(&caller, request)
                .await
                .map(|()| LogEventsResponse {})
        })
        .await
    }

    async fn save_checkpoint(
        &self,
        request: Request<SaveCheckpointRequest>,
    ) -> Reply<SaveCheckpointResponse> {
        self.handle(Worker, request, async |core, caller, request| {
            core.save_checkpoint(&caller, request)
                .await
                .map(|()| SaveCheckpointResponse {})
        })
        .await
    }

    async fn release_lease(
        &self,
        request: Request<ReleaseLeaseRequest>,
    ) -> Reply<ReleaseLeaseResponse> {
        self.handle(Worker, request, async |core, caller, request| {
            core.release_lease(&caller, request)
                .await
                .map(|()| ReleaseLeaseResponse {})
        })
        .await
    }
}
