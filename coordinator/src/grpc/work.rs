//! The `Work` service: what workers call.

use agentloop_proto::TokenKind::Worker;
use agentloop_proto::v1::work_server::Work;
use agentloop_proto::v1::*;
use tonic::{Request, Response};

use crate::grpc::handler::{Handlers, Reply, caller_in_role};
use crate::grpc::long_poll;
use crate::queue::calls::Reservation;

#[tonic::async_trait]
impl Work for Handlers {
    /// Not spawned: a wait whose caller has left must end, or it would take a job that nobody runs.
    async fn acquire_lease(
        &self,
        request: Request<AcquireLeaseRequest>,
    ) -> Reply<AcquireLeaseResponse> {
        let caller = caller_in_role(&request, Worker)?;
        let response = long_poll::acquire_lease(&self.parts, &caller, request.into_inner()).await?;
        Ok(Response::new(response))
    }

    async fn heartbeat(&self, request: Request<HeartbeatRequest>) -> Reply<HeartbeatResponse> {
        self.handle(Worker, request, async |parts, caller, request| {
            parts.workers.heartbeat(&caller.worker_id(), request).await
        })
        .await
    }

    async fn find_unwanted(
        &self,
        request: Request<FindUnwantedRequest>,
    ) -> Reply<FindUnwantedResponse> {
        self.handle(Worker, request, async |parts, _, request| {
            parts.housekeeper.find_unwanted(request).await
        })
        .await
    }

    async fn reserve_call(
        &self,
        request: Request<ReserveCallRequest>,
    ) -> Reply<ReserveCallResponse> {
        self.handle(Worker, request, async |parts, caller, request| {
            let worker = caller.worker_id();
            let Reservation { job, mut response } = parts.calls.reserve(&worker, request).await?;
            // An answer that was typed into the file counts from this call on.
            if !response.questions.is_empty() {
                response.questions = parts.questions.sync(&job).await?;
            }
            Ok(response)
        })
        .await
    }

    async fn settle_call(&self, request: Request<SettleCallRequest>) -> Reply<SettleCallResponse> {
        self.handle(Worker, request, async |parts, caller, request| {
            parts.calls.settle(&caller.worker_id(), request).await?;
            Ok(SettleCallResponse {})
        })
        .await
    }

    async fn record_question(
        &self,
        request: Request<RecordQuestionRequest>,
    ) -> Reply<RecordQuestionResponse> {
        self.handle(Worker, request, async |parts, caller, request| {
            let worker = caller.worker_id();
            let recorded = parts.checkpoints.record_question(&worker, request).await?;
            parts.questions.sync(&recorded.job).await?;
            Ok(RecordQuestionResponse {
                question: Some(recorded.question),
            })
        })
        .await
    }

    async fn log_events(&self, request: Request<LogEventsRequest>) -> Reply<LogEventsResponse> {
        self.handle(Worker, request, async |parts, caller, request| {
            let worker = caller.worker_id();
            parts.checkpoints.log_events(&worker, request).await?;
            Ok(LogEventsResponse {})
        })
        .await
    }

    async fn save_checkpoint(
        &self,
        request: Request<SaveCheckpointRequest>,
    ) -> Reply<SaveCheckpointResponse> {
        self.handle(Worker, request, async |parts, caller, request| {
            parts.checkpoints.save(&caller.worker_id(), request).await?;
            Ok(SaveCheckpointResponse {})
        })
        .await
    }

    async fn release_lease(
        &self,
        request: Request<ReleaseLeaseRequest>,
    ) -> Reply<ReleaseLeaseResponse> {
        self.handle(Worker, request, async |parts, caller, request| {
            parts.leases.release(&caller.worker_id(), request).await?;
            Ok(ReleaseLeaseResponse {})
        })
        .await
    }
}
