//! The verbs that change one thing about a job and say where it then stands.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{
    AnswerQuestionRequest, CancelJobRequest, HoldJobRequest, Job, ResumeJobRequest, Status,
};

use crate::render;

fn say(job: Option<Job>) {
    let job = job.unwrap_or_default();
    let reason = if job.reason.is_empty() {
        String::new()
    } else {
        format!(": {}", job.reason)
    };
    render::line(format!("{} is {}{reason}", job.job_id, job.status().name()));
}

pub async fn hold(link: &Link, job_id: String, reason: String) -> Result<()> {
    say(link
        .jobs()
        .hold_job(HoldJobRequest { job_id, reason })
        .await?
        .into_inner()
        .job);
    Ok(())
}

pub async fn resume(link: &Link, job_id: String) -> Result<()> {
    say(link
        .jobs()
        .resume_job(ResumeJobRequest { job_id })
        .await?
        .into_inner()
        .job);
    Ok(())
}

pub async fn cancel(link: &Link, job_id: String) -> Result<()> {
    say(link
        .jobs()
        .cancel_job(CancelJobRequest { job_id })
        .await?
        .into_inner()
        .job);
    Ok(())
}

pub async fn answer(link: &Link, job_id: String, question_id: u32, answer: String) -> Result<()> {
    let job = link
        .jobs()
        .answer_question(AnswerQuestionRequest {
            job_id,
            question_id,
            answer,
        })
        .await?
        .into_inner()
        .job
        .unwrap_or_default();
    let effect = match job.status() {
        Status::Queued | Status::Running => "the model gets it with its next prompt",
        Status::Held | Status::NeedsHuman => "`resume` the job to use it",
        _ => "the job has ended; `retry` starts a new one with it",
    };
    render::line(format!(
        "answered question {question_id} of {}; {effect}",
        job.job_id
    ));
    job.warnings
        .iter()
        .for_each(|warning| render::note(format!("warning: {warning}")));
    Ok(())
}
