//! `ctl show`.

use agentloop_files::repo::Prospect;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Job, Outcome, Question, Status};
use agentloop_proto::{Result, machine_name};
use agentloop_report::summary;
use agentloop_spec::Spec;
use agentloop_text as text;
use clap::Args;

use crate::render;
use crate::verbs::fetch;

#[derive(Args)]
pub struct ShowArgs {
    job: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(link: &Link, args: ShowArgs) -> Result<()> {
    let mut job = link.job(&args.job).await?;
    match merge_warning(link, &job).await {
        Ok(warning) => job.warnings.extend(warning),
        Err(error) => tracing::debug!(%error, "cannot tell whether the branch merges"),
    }
    if args.json {
        render::json(&summary::details(&job));
    } else {
        print_facts(&job);
    }
    Ok(())
}

/// Only where the repository is.
async fn merge_warning(link: &Link, job: &Job) -> Result<Option<String>> {
    if job.commit.is_empty() {
        return Ok(None);
    }
    let fetched = fetch::result(link, job.job_id.clone()).await?;
    let sources = fetched.sources.unwrap_or_default();
    let (Some(home), true) = (sources.repo, sources.machine == machine_name()) else {
        return Ok(None);
    };
    let spec = Spec::parse(&fetched.spec_json, "the job's spec")?;
    let Prospect {
        base, conflicts, ..
    } = Prospect::of(&home, &spec, &job.branch)?;
    Ok((!conflicts.is_empty()).then(|| {
        format!(
            "{} no longer merges cleanly into {base}, with conflicts in {}. `ctl rebase {}` has \
             the model resolve them",
            job.branch,
            text::list(conflicts, 8),
            job.job_id
        )
    }))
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
    let mut questions = Vec::new();
    for asked in &job.questions {
        questions.push(question(asked));
        if job.was_made_before_answer(asked) {
            let assumed = asked.advisor_answer.as_deref();
            let assumed = text::one_line(assumed.unwrap_or("what seemed safest"), 1000);
            questions.push(format!(
                "   the change was made before your answer, and assumed: {assumed}"
            ));
        }
    }

    print_fact("Job", &job.job_id);
    print_fact("Goal", &job.goal);
    print_fact("Status", &status);
    print_fact("Reason", &job.reason);
    if !job.follows.is_empty() {
        print_fact(
            "Follows",
            &format!("{} ({})", job.follows, job.relation().name()),
        );
    }
    print_fact("Then came", &job.followed_by.join("\n"));
    print_fact("Message", &progress.message);
    print_fact("Model says", &progress.description);
    print_fact("Objection", &progress.objection);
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
        Status::NeedsHuman if job.outcome() == Outcome::NeedsReview => {
            format!("ctl diff {id} --full, then accept, revise or cancel it")
        }
        Status::NeedsHuman => {
            format!("ctl diff {id} --full, then revise, resume, retry or cancel it")
        }
        Status::Failed if job.followed_by.is_empty() => {
            format!("ctl logs {id}, then ctl revise {id} HINT or ctl retry {id}")
        }
        _ => return steps,
    };
    steps.push(step);
    steps
}
