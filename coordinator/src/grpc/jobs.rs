//! The `Jobs` service. A new verb's handler goes here; `cancel_job` is the pattern.

use agentloop_files::repo::Delivered;
use agentloop_proto::TokenKind::Operator;
use agentloop_proto::v1::jobs_server::Jobs;
use agentloop_proto::v1::*;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response};

use crate::current_jobs::CurrentJob;
use crate::grpc::handler::{Handlers, Reply, caller_in_role};
use crate::grpc::watch::{Watch, WatchItem};

#[tonic::async_trait]
impl Jobs for Handlers {
    type WatchJobStream = ReceiverStream<WatchItem>;

    async fn submit_job(&self, request: Request<SubmitJobRequest>) -> Reply<SubmitJobResponse> {
        self.handle(Operator, request, async |parts, caller, request| {
            let accepted = parts.intake.submit(&caller, request).await?;
            Ok(SubmitJobResponse {
                job_id: accepted.id.to_string(),
                notes: accepted.notes,
            })
        })
        .await
    }

    async fn get_job(&self, request: Request<GetJobRequest>) -> Reply<GetJobResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let job = Some(parts.jobs.get(&request.job_id).await?.view);
            Ok(GetJobResponse { job })
        })
        .await
    }

    async fn list_jobs(&self, request: Request<ListJobsRequest>) -> Reply<ListJobsResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            parts.views.list(request).await
        })
        .await
    }

    async fn watch_job(&self, request: Request<WatchJobRequest>) -> Reply<Self::WatchJobStream> {
        let caller = caller_in_role(&request, Operator)?;
        let request = request.into_inner();
        let job = self.parts.views.find(&request.job_id).await?;
        let (updates, stream) = mpsc::channel(64);
        let watch = Watch {
            parts: self.parts.clone(),
            caller,
            job: job.seq,
            after_sequence: request.after_sequence,
            past_only: request.past_only,
            updates,
        };
        tokio::spawn(watch.run());
        Ok(Response::new(ReceiverStream::new(stream)))
    }

    async fn hold_job(&self, request: Request<HoldJobRequest>) -> Reply<HoldJobResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let job = parts.jobs.before_verb(&request.job_id).await?;
            parts.verbs.hold(&job, &request.reason).await?;
            let job = Some(parts.jobs.after_verb(&job).await?);
            Ok(HoldJobResponse { job })
        })
        .await
    }

    async fn resume_job(&self, request: Request<ResumeJobRequest>) -> Reply<ResumeJobResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let job = parts.jobs.before_verb(&request.job_id).await?;
            parts.verbs.resume(&job).await?;
            let job = Some(parts.jobs.after_verb(&job).await?);
            Ok(ResumeJobResponse { job })
        })
        .await
    }

    async fn cancel_job(&self, request: Request<CancelJobRequest>) -> Reply<CancelJobResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let job = parts.jobs.before_verb(&request.job_id).await?;
            if request.force {
                parts.verbs.cancel_now(&job).await?;
            } else {
                parts.verbs.cancel(&job).await?;
            }
            let job = Some(parts.jobs.after_verb(&job).await?);
            Ok(CancelJobResponse { job })
        })
        .await
    }

    async fn accept_job(&self, request: Request<AcceptJobRequest>) -> Reply<AcceptJobResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let job = parts.jobs.before_verb(&request.job_id).await?;
            parts.verbs.accept(&job).await?;
            let job = Some(parts.jobs.after_verb(&job).await?);
            Ok(AcceptJobResponse { job })
        })
        .await
    }

    async fn diff_job(&self, request: Request<DiffJobRequest>) -> Reply<DiffJobResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let CurrentJob { row, view } = parts.jobs.get(&request.job_id).await?;
            let mut diff = parts.results.diff(&row, view).await?;
            if !request.full {
                diff.patch.clear();
            }
            Ok(diff)
        })
        .await
    }

    async fn discard_job(&self, request: Request<DiscardJobRequest>) -> Reply<DiscardJobResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let job = parts.jobs.before_verb(&request.job_id).await?;
            let removed = parts.clearing.discard(&job, request.leave_branch).await?;
            let job = Some(parts.jobs.after_verb(&job).await?);
            Ok(DiscardJobResponse { job, removed })
        })
        .await
    }

    async fn answer_question(
        &self,
        request: Request<AnswerQuestionRequest>,
    ) -> Reply<AnswerQuestionResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let job = parts.jobs.before_verb(&request.job_id).await?;
            parts
                .verbs
                .answer(&job, request.question_id, &request.answer)
                .await?;
            let job = Some(parts.jobs.after_verb(&job).await?);
            Ok(AnswerQuestionResponse { job })
        })
        .await
    }

    async fn retry_job(&self, request: Request<RetryJobRequest>) -> Reply<RetryJobResponse> {
        self.handle(Operator, request, async |parts, caller, request| {
            let job = parts.jobs.before_verb(&request.job_id).await?;
            let accepted = parts.intake.retry(&caller, &job, request).await?;
            Ok(RetryJobResponse {
                job_id: accepted.id.to_string(),
                notes: accepted.notes,
            })
        })
        .await
    }

    async fn revise_job(&self, request: Request<ReviseJobRequest>) -> Reply<ReviseJobResponse> {
        self.handle(Operator, request, async |parts, caller, request| {
            let job = parts.jobs.before_verb(&request.job_id).await?;
            let accepted = parts.sequels.revise(&caller, &job, request).await?;
            Ok(ReviseJobResponse {
                job_id: accepted.id.to_string(),
                notes: accepted.notes,
            })
        })
        .await
    }

    async fn rebase_job(&self, request: Request<RebaseJobRequest>) -> Reply<RebaseJobResponse> {
        self.handle(Operator, request, async |parts, caller, request| {
            let job = parts.jobs.before_verb(&request.job_id).await?;
            let accepted = parts.sequels.rebase(&caller, &job, request).await?;
            Ok(RebaseJobResponse {
                job_id: accepted.id.to_string(),
                notes: accepted.notes,
            })
        })
        .await
    }

    async fn fetch_job(&self, request: Request<FetchJobRequest>) -> Reply<FetchJobResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let mut job = parts.views.find(&request.job_id).await?;
            if request.latest_on_branch {
                job = parts.views.latest_on_branch(job).await?;
            }
            let CurrentJob { row, view } = parts.jobs.show(job).await?;
            if request.with_base {
                parts.results.rereading.ensure_base(&row).await?;
            }
            parts.results.fetch(&row, view).await
        })
        .await
    }

    async fn record_publication(
        &self,
        request: Request<RecordPublicationRequest>,
    ) -> Reply<RecordPublicationResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let CurrentJob { row, view } = parts.jobs.get(&request.job_id).await?;
            let publication = request.publication.unwrap_or_default();
            parts
                .results
                .record_publication(&row, &view.branch, publication)
                .await?;
            let job = Some(parts.jobs.after_verb(&row).await?);
            Ok(RecordPublicationResponse { job })
        })
        .await
    }

    async fn record_delivery(
        &self,
        request: Request<RecordDeliveryRequest>,
    ) -> Reply<RecordDeliveryResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            let job = parts.jobs.before_verb(&request.job_id).await?;
            let delivered = Delivered {
                branch: request.branch,
                commit: request.commit,
            };
            parts.results.record_delivery(&job, delivered).await?;
            let job = Some(parts.jobs.after_verb(&job).await?);
            Ok(RecordDeliveryResponse { job })
        })
        .await
    }
}
