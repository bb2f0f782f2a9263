use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Job, ListJobsRequest, Outcome, Status};
use agentloop_report::summary;

use crate::render;

pub async fn run(
    link: &Link,
    status: Option<Status>,
    limit: Option<u32>,
    json: bool,
) -> Result<()> {
    let wanted = limit.unwrap_or(if json { u32::MAX } else { 50 });
    let mut request = ListJobsRequest {
        status: status.unwrap_or_default().into(),
        ..ListJobsRequest::default()
    };
    let mut array = json.then(render::JsonArray::default);
    let (mut rows, mut count) = (Vec::new(), 0);
    while count < wanted {
        request.page_size = wanted - count;
        let page = link.jobs().list_jobs(request.clone()).await?.into_inner();
        count += page.jobs.len() as u32;
        match &mut array {
            Some(array) => page
                .jobs
                .iter()
                .for_each(|job| array.push(&summary::details(job))),
            None => rows.extend(page.jobs.iter().map(row)),
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    match array {
        Some(array) => array.finish(),
        None if rows.is_empty() => render::note("no jobs"),
        None => render::table(
            Some([
                "JOB",
                "STATUS",
                "ROUNDS",
                "CALLS",
                "SUBMITTED",
                "GOAL",
                "OUTCOME OR REASON",
            ]),
            rows,
        ),
    }
    if !request.page_token.is_empty() && limit.is_none() {
        render::note("there are older jobs; raise --limit to see them");
    }
    Ok(())
}

fn row(job: &Job) -> [String; 7] {
    let open = job.questions.iter().filter(|asked| asked.is_open()).count();
    let asks = if open == 0 {
        String::new()
    } else {
        format!(" ({} open)", agentloop_text::count(open, "question"))
    };
    let state = if job.outcome() == Outcome::Unspecified {
        render::cell(&job.reason, 60)
    } else {
        job.outcome().name().into()
    };
    [
        job.job_id.clone(),
        job.status().name().into(),
        job.progress
            .as_ref()
            .map_or(0, |progress| progress.rounds)
            .to_string(),
        job.llm_calls.to_string(),
        render::local_time(&job.submitted_at)
            .get(5..16)
            .unwrap_or_default()
            .into(),
        render::cell(&job.goal, 32),
        state + &asks,
    ]
}
