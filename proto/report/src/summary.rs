//! A job as JSON: what `run` prints, result files hold, and `show --json` extends.

use agentloop_proto::v1::{Job, Outcome, Publication, Question};
use serde_json::{Value, json};

pub fn summary(job: &Job) -> Value {
    let progress = job.progress.clone().unwrap_or_default();
    let usage = job.usage.unwrap_or_default();
    let tests = if progress.base_tests.is_some() || progress.final_tests.is_some() {
        let names = progress.test_names.unwrap_or_default();
        json!({
            "base": progress.base_tests,
            "final": progress.final_tests,
            "fixed": names.fixed,
            "added": names.added,
            "proven": names.proven,
            "failing": names.failing,
            "flaky": names.flaky,
        })
    } else {
        Value::Null
    };
    let outcome = match job.outcome() {
        Outcome::Unspecified => None,
        outcome => Some(outcome.name()),
    };
    let open_questions = job.questions.iter().filter(|asked| asked.is_open());
    let mut summary = json!({
        "job_id": job.job_id,
        "outcome": outcome,
        "rounds": progress.rounds,
        "llm_calls": job.llm_calls,
        "message": progress.message,
        "description": or_null(&progress.description),
        "files_changed": progress.files_changed,
        "checks": progress.checks,
        "tests": tests,
        "tokens": usage.tokens.unwrap_or_default(),
        "cost_usd": usage.cost_usd.map(round_dollars),
        "seconds": (progress.active_seconds * 1000.0).round() / 1000.0,
        "isolation": or_null(&progress.isolation),
        "confinement": or_null(&progress.confinement),
        "open_questions": open_questions.map(question).collect::<Vec<_>>(),
    });
    if usage.cost_is_estimate {
        summary["cost_is_estimate"] = true.into();
    }
    if progress.replay {
        summary["replay"] = true.into();
    }
    if !job.branch.is_empty() {
        summary["branch"] = job.branch.clone().into();
        summary["commit"] = or_null(&job.commit).into();
    }
    if !job.warnings.is_empty() {
        summary["warnings"] = job.warnings.clone().into();
    }
    summary
}

/// The summary, and where the job stands in the queue.
pub fn details(job: &Job) -> Value {
    let mut details = summary(job);
    details["status"] = job.status().name().into();
    details["goal"] = job.goal.clone().into();
    details["worker"] = or_null(&job.worker).into();
    details["reason"] = or_null(&job.reason).into();
    details["questions"] = job.questions.iter().map(question).collect();
    details["stop"] = json!(job.limits);
    // Whole seconds are shown as the spec had them, without a decimal point.
    if let Some(limits) = job.limits
        && limits.max_seconds.fract() == 0.0
    {
        details["stop"]["max_seconds"] = (limits.max_seconds as u64).into();
    }
    details["published"] = json!(job.publication.as_ref().map(publication));
    details["follows"] = or_null(&job.follows).into();
    details["relation"] = or_null(job.relation().name()).into();
    details["followed_by"] = job.followed_by.clone().into();
    details["strategy"] = job.strategy.into();
    details["submitted_at"] = job.submitted_at.clone().into();
    details["ended_at"] = or_null(&job.ended_at).into();
    details
}

fn publication(published: &Publication) -> Value {
    json!({
        "remote": published.remote,
        "remote_url": published.remote_url,
        "commit": published.commit,
        "pull_request": (published.pull_request > 0).then_some(published.pull_request),
        "url": or_null(&published.url),
    })
}

pub fn question(asked: &Question) -> Value {
    json!({
        "question_id": asked.question_id,
        "asked_at": asked.asked_at,
        "round_number": asked.round_number,
        "question": asked.question,
        "sensitive": asked.sensitive,
        "status": asked.status(),
        "advisor_answer": asked.advisor_answer,
        "human_answer": asked.human_answer,
    })
}

/// Drops the noise that sums of floats gather.
pub fn round_dollars(dollars: f64) -> f64 {
    (dollars * 1e9).round() / 1e9
}

fn or_null(text: &str) -> Option<&str> {
    if text.is_empty() { None } else { Some(text) }
}
