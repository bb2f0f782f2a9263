//! `ctl list`.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Job, ListJobsRequest, Outcome, Status};
use agentloop_report::summary;
use agentloop_text as text;
use clap::{Args, value_parser};

use crate::options::one_of;
use crate::render;

#[derive(Args)]
pub struct ListArgs {
    /// Only jobs with this status
    #[arg(long, value_parser = one_of::<Status>(&Status::ALL.map(Status::name)))]
    status: Option<Status>,
    /// The most jobs to list [default: 50; with --json, all]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

const HEADER: [&str; 7] = [
    "JOB",
    "STATUS",
    "ROUNDS",
    "CALLS",
    "SUBMITTED",
    "GOAL",
    "OUTCOME OR REASON",
];

pub async fn run(link: &Link, args: ListArgs) -> Result<()> {
    let default_limit = if args.json { u32::MAX } else { 50 };
    let wanted = args.limit.unwrap_or(default_limit);
    let mut request = ListJobsRequest {
        status: args.status.unwrap_or_default().into(),
        ..ListJobsRequest::default()
    };
    let mut array = render::JsonArray::default();
    let mut rows = Vec::new();
    let mut listed = 0;
    while listed < wanted {
        request.page_size = wanted - listed;
        let page = link.jobs().list_jobs(request.clone()).await?.into_inner();
        listed += page.jobs.len() as u32;
        for job in &page.jobs {
            if args.json {
                array.push(&summary::details(job));
            } else {
                rows.push(row(job));
            }
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    if args.json {
        array.finish();
    } else if rows.is_empty() {
        render::note("no jobs");
    } else {
        render::table(Some(HEADER), rows);
    }
    if !request.page_token.is_empty() && args.limit.is_none() {
        render::note("there are older jobs; raise --limit to see them");
    }
    Ok(())
}

fn row(job: &Job) -> [String; 7] {
    let mut standing = match job.outcome() {
        Outcome::Unspecified => render::cell(&job.reason, 60),
        outcome => outcome.name().into(),
    };
    let open = job.questions.iter().filter(|asked| asked.is_open()).count();
    if open > 0 {
        standing += &format!(" ({} open)", text::count(open, "question"));
    }
    let rounds = job.progress.as_ref().map_or(0, |progress| progress.rounds);
    let submitted = render::local_time(&job.submitted_at);
    let month_to_minute = submitted.get(5..16).unwrap_or_default();
    [
        job.job_id.clone(),
        job.status().name().into(),
        rounds.to_string(),
        job.llm_calls.to_string(),
        month_to_minute.into(),
        render::cell(&job.goal, 32),
        standing,
    ]
}
