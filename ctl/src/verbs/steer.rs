//! `ctl hold`, `resume`, `cancel`, `accept` and `answer`, which each change one thing about a job
//! and say where it then stands.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{
    AcceptJobRequest, AnswerQuestionRequest, CancelJobRequest, HoldJobRequest, Job,
    ResumeJobRequest, Status,
};
use clap::Args;

use crate::render;

#[derive(Args)]
pub struct HoldArgs {
    job: String,
    /// A note for `show`
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true,
        allow_hyphen_values = true
    )]
    reason: String,
}

pub async fn hold(link: &Link, args: HoldArgs) -> Result<()> {
    let request = HoldJobRequest {
        job_id: args.job,
        reason: args.reason,
    };
    let reply = link.jobs().hold_job(request).await?;
    print_standing(reply.into_inner().job);
    Ok(())
}

#[derive(Args)]
pub struct ResumeArgs {
    job: String,
}

pub async fn resume(link: &Link, args: ResumeArgs) -> Result<()> {
    let request = ResumeJobRequest { job_id: args.job };
    let reply = link.jobs().resume_job(request).await?;
    print_standing(reply.into_inner().job);
    Ok(())
}

#[derive(Args)]
pub struct CancelArgs {
    job: String,
    /// Also if it is running. It stops within seconds, and its edits are kept
    #[arg(long)]
    force: bool,
}

pub async fn cancel(link: &Link, args: CancelArgs) -> Result<()> {
    let request = CancelJobRequest {
        job_id: args.job,
        force: args.force,
    };
    let reply = link.jobs().cancel_job(request).await?;
    print_standing(reply.into_inner().job);
    Ok(())
}

#[derive(Args)]
pub struct AcceptArgs {
    job: String,
}

pub async fn accept(link: &Link, args: AcceptArgs) -> Result<()> {
    let request = AcceptJobRequest { job_id: args.job };
    let reply = link.jobs().accept_job(request).await?;
    print_standing(reply.into_inner().job);
    Ok(())
}

#[derive(Args)]
pub struct AnswerArgs {
    job: String,
    question_id: u32,
    #[arg(allow_hyphen_values = true)]
    text: String,
}

pub async fn answer(link: &Link, args: AnswerArgs) -> Result<()> {
    let request = AnswerQuestionRequest {
        job_id: args.job,
        question_id: args.question_id,
        answer: args.text,
    };
    let reply = link.jobs().answer_question(request).await?;
    let job = reply.into_inner().job.unwrap_or_default();
    let effect = match job.status() {
        Status::Queued | Status::Running => "the model gets it with its next prompt",
        Status::Held | Status::NeedsHuman => "`resume` the job to use it",
        _ => "the job has ended without it; `revise` or `retry` makes one that follows it",
    };
    render::line(format!(
        "answered question {} of {}; {effect}",
        args.question_id, job.job_id
    ));
    for warning in &job.warnings {
        render::note(format!("warning: {warning}"));
    }
    Ok(())
}

fn print_standing(job: Option<Job>) {
    let job = job.unwrap_or_default();
    let mut line = format!("{} is {}", job.job_id, job.status().name());
    if !job.reason.is_empty() {
        line += &format!(": {}", job.reason);
    }
    render::line(line);
}
