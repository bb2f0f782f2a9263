use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{GetJobRequest, Job, Outcome, Question, Status};
use agentloop_report::summary;
use agentloop_text as text;

use crate::render;

pub async fn run(link: &Link, job_id: String, json: bool) -> Result<()> {
    let job = link
        .jobs()
        .get_job(GetJobRequest { job_id })
        .await?
        .into_inner()
        .job
        .unwrap_or_default();
    if json {
        render::json(&summary::details(&job));
    } else {
        let rows = facts(&job)
            .into_iter()
            .filter(|(_, value)| !value.is_empty());
        rows.for_each(|(name, value)| {
            render::line(format!(
                "{name:<11}{}",
                value.replace('\n', "\n           ")
            ))
        });
    }
    Ok(())
}

fn facts(job: &Job) -> Vec<(&'static str, String)> {
    let (progress, limits, usage) = (
        job.progress.clone().unwrap_or_default(),
        job.limits.unwrap_or_default(),
        job.usage.unwrap_or_default(),
    );
    let outcome = if job.outcome() == Outcome::Unspecified {
        String::new()
    } else {
        format!(" ({})", job.outcome().name())
    };
    let (tokens, lines) = (usage.tokens.unwrap_or_default(), |lines: Vec<String>| {
        lines.join("\n")
    });
    let check = |check: &agentloop_proto::v1::CheckResult| {
        format!(
            "{} {}: {}",
            if check.passed { "ok  " } else { "FAIL" },
            check.name,
            check.detail
        )
    };
    vec![
        ("Job", job.job_id.clone()),
        ("Goal", job.goal.clone()),
        ("Status", format!("{}{outcome}", job.status().name())),
        ("Reason", job.reason.clone()),
        ("Message", progress.message),
        (
            "Rounds",
            format!("{} of {}", progress.rounds, limits.max_rounds),
        ),
        (
            "Calls",
            format!("{} of {}", job.llm_calls, limits.max_llm_calls),
        ),
        (
            "Time",
            format!("{:.1} of {} s", progress.active_seconds, limits.max_seconds),
        ),
        (
            "Cost",
            format!(
                "{}; {} tokens in, {} out",
                usage,
                tokens.all_input(),
                tokens.output
            ),
        ),
        ("Checks", lines(progress.checks.iter().map(check).collect())),
        ("Changed", text::list(&progress.files_changed, 20)),
        ("Branch", job.branch.clone()),
        ("Commit", job.commit.clone()),
        (
            "Worker",
            if progress.isolation.is_empty() {
                job.worker.clone()
            } else {
                format!("{} ({})", job.worker, progress.isolation)
            },
        ),
        ("Submitted", render::local_time(&job.submitted_at)),
        ("Ended", render::local_time(&job.ended_at)),
        (
            "Questions",
            lines(job.questions.iter().map(question).collect()),
        ),
        ("Warning", lines(job.warnings.clone())),
        ("Next", next_step(job)),
    ]
}

pub fn question(asked: &Question) -> String {
    let answer = match (&asked.human_answer, &asked.advisor_answer) {
        (Some(answer), _) => format!("\n   your answer: {}", text::one_line(answer, 1000)),
        (None, Some(answer)) => format!("\n   assumed: {}", text::one_line(answer, 1000)),
        (None, None) => String::new(),
    };
    format!(
        "{}. [{}] {}{answer}",
        asked.question_id,
        asked.status(),
        text::one_line(&asked.question, 1000)
    )
}

fn next_step(job: &Job) -> String {
    let id = &job.job_id;
    let answer = job
        .questions
        .iter()
        .find(|asked| asked.is_open())
        .map(|asked| format!("ctl answer {id} {} TEXT", asked.question_id));
    let step = match job.status() {
        Status::Done if !job.commit.is_empty() => Some(format!(
            "ctl diff {id} --full, then git merge {}",
            job.branch
        )),
        Status::Done => Some(format!("ctl fetch {id}")),
        Status::Held => Some(format!("ctl resume {id}")),
        Status::NeedsHuman => Some(format!(
            "ctl diff {id} --full, then resume, retry or cancel it"
        )),
        Status::Failed => Some(format!("ctl logs {id}, then ctl retry {id}")),
        _ => None,
    };
    answer
        .into_iter()
        .chain(step)
        .collect::<Vec<_>>()
        .join("\n")
}
