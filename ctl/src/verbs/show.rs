//! `ctl show`.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{GetJobRequest, Job, Outcome, Question, Status};
use agentloop_report::summary;
use agentloop_text as text;
use clap::Args;

use crate::render;

#[derive(Args)]
pub struct ShowArgs {
    job: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(link: &Link, args: ShowArgs) -> Result<()> {
    let request = GetJobRequest { job_id: args.job };
    let reply = link.jobs().get_job(request).await?;
    let job = reply.into_inner().job.unwrap_or_default();
    if args.json {
        render::json(&summary::details(&job));
    } else {
        print_facts(&job);
    }
    Ok(())
}

fn print_facts(job: &Job) {
    let progress = job.progress.clone().unwrap_or_default();
    let limits = job.limits.unwrap_or_default();
    let usage = job.usage.unwrap_or_default();
    let tokens = usage.tokens.unwrap_or_default();

    let mut status = job.status().name().to_owned();
    if job.outcome() != Outcome::Unspecified {
        status += &format!(" ({})", job.outcome().name());
    }
    let rounds = format!("{} of {}", progress.rounds, limits.max_rounds);
    let calls = format!("{} of {}", job.llm_calls, limits.max_llm_calls);
    let time = format!("{:.1} of {} s", progress.active_seconds, limits.max_seconds);
    let cost = format!(
        "{usage}; {} tokens in, {} out",
        tokens.all_input(),
        tokens.output
    );
    let mut checks = Vec::new();
    for check in &progress.checks {
        let mark = if check.passed { "ok  " } else { "FAIL" };
        checks.push(format!("{mark} {}: {}", check.name, check.detail));
    }
    let mut worker = job.worker.clone();
    if !progress.isolation.is_empty() {
        worker += &match progress.confinement.as_str() {
            "" | "none" => format!(" ({})", progress.isolation),
            mechanism => format!(" ({}: {mechanism})", progress.isolation),
        };
    }
    let questions: Vec<_> = job.questions.iter().map(question).collect();

    print_fact("Job", &job.job_id);
    print_fact("Goal", &job.goal);
    print_fact("Status", &status);
    print_fact("Reason", &job.reason);
    print_fact("Message", &progress.message);
    print_fact("Model says", &progress.description);
    print_fact("Rounds", &rounds);
    print_fact("Calls", &calls);
    print_fact("Time", &time);
    print_fact("Cost", &cost);
    print_fact("Checks", &checks.join("\n"));
    print_fact("Changed", &text::list(&progress.files_changed, 20));
    print_fact("Branch", &job.branch);
    print_fact("Commit", &job.commit);
    if let Some(published) = &job.publication {
        let place = format!("{} ({})", published.remote, published.remote_url);
        print_fact(
            "Published",
            format!("{place}\n{}", published.url).trim_end(),
        );
    }
    print_fact("Worker", &worker);
    print_fact("Submitted", &render::local_time(&job.submitted_at));
    print_fact("Ended", &render::local_time(&job.ended_at));
    print_fact("Questions", &questions.join("\n"));
    print_fact("Warning", &job.warnings.join("\n"));
    print_fact("Next", &next_steps(job).join("\n"));
}

/// An empty one is left out.
fn print_fact(name: &str, value: &str) {
    if !value.is_empty() {
        let indented = value.replace('\n', "\n           ");
        render::line(format!("{name:<11}{indented}"));
    }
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

fn next_steps(job: &Job) -> Vec<String> {
    let id = &job.job_id;
    let mut steps = Vec::new();
    if let Some(asked) = job.questions.iter().find(|asked| asked.is_open()) {
        steps.push(format!("ctl answer {id} {} TEXT", asked.question_id));
    }
    let step = match job.status() {
        Status::Done if job.commit.is_empty() => format!("ctl fetch {id}"),
        Status::Done => format!(
            "ctl diff {id} --full, then ctl publish {id} or git merge {}",
            job.branch
        ),
        Status::Held => format!("ctl resume {id}"),
        Status::NeedsHuman => format!("ctl diff {id} --full, then resume, retry or cancel it"),
        Status::Failed => format!("ctl logs {id}, then ctl retry {id}"),
        _ => return steps,
    };
    steps.push(step);
    steps
}
