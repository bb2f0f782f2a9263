use std::sync::Arc;

use agentloop_proto::Result;
use agentloop_proto::v1::jobs_server::Jobs;
use agentloop_proto::v1::watch_job_response::Update;
use agentloop_proto::v1::*;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response};

use super::{Reply, Service, caller_of};
use crate::Core;
use crate::access::Caller;
use crate::store::JobRow;
use crate::store::TokenKind::Operator;

type Updates = mpsc::Sender<Result<WatchJobResponse, tonic::Status>>;

#[tonic::async_trait]
impl Jobs for Service {
    type WatchJobStream = ReceiverStream<Result<WatchJobResponse, tonic::Status>>;

    async fn submit_job(&self, request: Request<SubmitJobRequest>) -> Reply<SubmitJobResponse> {
        self.handle(Operator, request, async |core, caller, request| {
            let (id, notes) = core.submit(&caller, request).await?;
            Ok(SubmitJobResponse {
                job_id: id.to_string(),
                notes,
            })
        })
        .await
    }

    async fn get_job(&self, request: Request<GetJobRequest>) -> Reply<GetJobResponse> {
        self.handle(Operator, request, async |core, _, request| {
            Ok(GetJobResponse {
                job: Some(core.get_job(&request.job_id).await?),
            })
        })
        .await
    }

    async fn list_jobs(&self, request: Request<ListJobsRequest>) -> Reply<ListJobsResponse> {
        self.handle(Operator, request, async |core, _, request| {
            core.list_jobs(request).await
        })
        .await
    }

    async fn watch_job(&self, request: Request<WatchJobRequest>) -> Reply<Self::WatchJobStream> {
        let caller = caller_of(&request, Operator)?;
        let (core, request) = (self.0.clone(), request.into_inner());
        let job = core.store.read().await?.find_job(&request.job_id).await?;
        let (updates, stream) = mpsc::channel(64);
        tokio::spawn(async move {
            if let Err(error) = follow(core, caller, job, request, &updates).await {
                let _ = updates.send(Err(error.into())).await;
            }
        });
        Ok(Response::new(ReceiverStream::new(stream)))
    }

    async fn hold_job(&self, request: Request<HoldJobRequest>) -> Reply<HoldJobResponse> {
        self.handle(Operator, request, async |core, _, request| {
            Ok(HoldJobResponse {
                job: Some(core.hold(&request.job_id, &request.reason).await?),
            })
        })
        .await
    }

    async fn resume_job(&self, request: Request<ResumeJobRequest>) -> Reply<ResumeJobResponse> {
        self.handle(Operator, request, async |core, _, request| {
            Ok(ResumeJobResponse {
                job: Some(core.resume(&request.job_id).await?),
            })
        })
        .await
    }

    async fn cancel_job(&self, request: Request<CancelJobRequest>) -> Reply<CancelJobResponse> {
        self.handle(Operator, request, async |core, _, request| {
            Ok(CancelJobResponse {
                job: Some(core.cancel(&request.job_id).await?),
            })
        })
        .await
    }

    async fn diff_job(&self, request: Request<DiffJobRequest>) -> Reply<DiffJobResponse> {
        self.handle(Operator, request, async |core, _, request| {
            core.diff(&request.job_id, request.full).await
        })
        .await
    }

    async fn discard_job(&self, request: Request<DiscardJobRequest>) -> Reply<DiscardJobResponse> {
        self.handle(Operator, request, async |core, _, request| {
            core.discard(&request.job_id).await
        })
        .await
    }

    async fn answer_question(
        &self,
        request: Request<AnswerQuestionRequest>,
    ) -> Reply<AnswerQuestionResponse> {
        self.handle(Operator, request, async |core, _, request| {
            Ok(AnswerQuestionResponse {
                job: Some(
                    core.answer(&request.job_id, request.question_id, &request.answer)
                        .await?,
                ),
            })
        })
        .await
    }

    async fn retry_job(&self, request: Request<RetryJobRequest>) -> Reply<RetryJobResponse> {
        self.handle(Operator, request, async |core, caller, request| {
            let (id, notes) = core.retry(&caller, request).await?;
            Ok(RetryJobResponse {
                job_id: id.to_string(),
                notes,
            })
        })
        .await
    }

    async fn fetch_job(&self, request: Request<FetchJobRequest>) -> Reply<FetchJobResponse> {
        self.handle(Operator, request, async |core, _, request| {
            core.fetch(&request.job_id).await
        })
        .await
    }

    async fn record_delivery(
        &self,
        request: Request<RecordDeliveryRequest>,
    ) -> Reply<RecordDeliveryResponse> {
        self.handle(Operator, request, async |core, _, request| {
            Ok(RecordDeliveryResponse {
                job: Some(
                    core.record_delivery(&request.job_id, &request.commit)
                        .await?,
                ),
            })
        })
        .await
    }
}

async fn follow(
    core: Arc<Core>,
    caller: Caller,
    job: JobRow,
    request: WatchJobRequest,
    updates: &Updates,
) -> Result<()> {
    // A send fails only when the caller has left, which the wait below notices.
    let send = async |update| {
        drop(
            updates
                .send(Ok(WatchJobResponse {
                    update: Some(update),
                }))
                .await,
        )
    };
    let mut commits = core.store.commits();
    let mut after = request.after_sequence;
    loop {
        commits.mark_unchanged();
        core.access.confirm(&caller, core.now())?;
        // The status is read before the events, so that none is missed at the end.
        let has_ended = core
            .store
            .read()
            .await?
            .job(job.seq)
            .await?
            .status()
            .has_ended();
        let last = if has_ended || request.past_only {
            Some(core.get_job(job.id.as_str()).await?)
        } else {
            None
        };
        let mut is_caught_up = false;
        while !is_caught_up {
            let events = core
                .store
                .read()
                .await?
                .events_after(Some(job.seq), after)
                .await?;
            is_caught_up = events.len() < crate::store::EVENTS_PER_PAGE;
            for event in events {
                after = event.sequence;
                send(Update::Event(event)).await;
            }
        }
        if let Some(job) = last {
            send(Update::Job(job)).await;
            return Ok(());
        }
        tokio::select! {
            _ = commits.changed() => {}
            () = updates.closed() => return Ok(()),
        }
    }
}
