//! `ctl list`.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Job, ListJobsRequest, Outcome, Status};
use agentloop_report::summary;
use agentloop_text as text;
use clap::{Args, value_parser};
use jiff::Timestamp;

use crate::connection::Target;
use crate::ending::Ending;
use crate::options::one_of;
use crate::place::Place;
use crate::settings::Settings;
use crate::{render, run_index};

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

pub async fn run(
    queue: &Target,
    place: &Place,
    settings: &Settings,
    args: ListArgs,
) -> Result<Ending> {
    let default_limit = if args.json { u32::MAX } else { 50 };
    let wanted = args.limit.unwrap_or(default_limit) as usize;
    // One more than is wanted shows that there are older ones.
    let to_read = wanted.saturating_add(1);
    let status = args.status.unwrap_or_default();
    // Any run may have the status that is asked for.
    let runs = place.runs(
        if args.status.is_some() {
            usize::MAX
        } else {
            to_read
        },
        settings,
    )?;
    let mut of_runs = jobs_of_runs(&runs, status).await;

    let mut array = render::JsonArray::default();
    let mut rows = Vec::new();
    let mut found = 0;
    let mut show = |job: Job| {
        found += 1;
        if found <= wanted && args.json {
            array.push(&summary::details(&job));
        } else if found <= wanted {
            rows.push(row(&job));
        }
    };
    // The queue may be long, so its jobs are shown as they come, with the runs' in between.
    let merge = |job: Job| {
        while let Some(newer) = of_runs.pop_if(|run| submitted(run) > submitted(&job)) {
            show(newer);
        }
        show(job);
    };
    let read = async |link: &Link| {
        each_job(link, status, to_read, merge).await?;
        run_index::note_new_jobs(queue, link).await
    };
    queue.with(read).await?;
    of_runs.into_iter().rev().for_each(show);

    if args.json {
        array.finish();
    } else if rows.is_empty() {
        render::note("no jobs");
    } else {
        render::table(Some(HEADER), rows);
    }
    if found > wanted && args.limit.is_none() {
        render::note("there are older jobs; raise --limit to see them");
    }
    Ok(Ending::Success)
}

/// Oldest first. A folder that cannot be read hides no other job.
async fn jobs_of_runs(runs: &[Target], status: Status) -> Vec<Job> {
    let mut jobs = Vec::new();
    for run in runs {
        let read =
            async |link: &Link| each_job(link, status, usize::MAX, |job| jobs.push(job)).await;
        if let Err(error) = run.with(read).await {
            render::note(format!("warning: a run is not listed: {error}"));
        }
    }
    for job in jobs.iter_mut().filter(|job| job.status() == Status::Queued) {
        job.reason = "in the folder of a run, not in the queue".into();
    }
    jobs.sort_by_cached_key(submitted);
    jobs
}

/// Newest first.
async fn each_job(
    link: &Link,
    status: Status,
    most: usize,
    mut take: impl FnMut(Job),
) -> Result<()> {
    let mut request = ListJobsRequest {
        status: status.into(),
        ..ListJobsRequest::default()
    };
    let mut left = most;
    while left > 0 {
        request.page_size = left.try_into().unwrap_or(u32::MAX);
        let page = link.jobs().list_jobs(request.clone()).await?.into_inner();
        left = left.saturating_sub(page.jobs.len());
        page.jobs.into_iter().for_each(&mut take);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    Ok(())
}

fn submitted(job: &Job) -> Timestamp {
    job.submitted_at.parse().unwrap_or_default()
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
