//! Asking the advisor for new strategies. The request is itself a job, so it runs on any worker and under the caps.
//! Its files are made here from training results alone, and nothing else is in its workspace.

use agentloop_disk as disk;
use agentloop_files::submit::Submission;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{AddStrategyRequest, FetchJobRequest, Strategy, TrialResult};
use agentloop_proto::{Context, Result};
use agentloop_report::benchmark::Scored;
use agentloop_spec::parse_json;
use agentloop_text as text;
use serde::Deserialize;
use serde_json::json;

use super::runner::Runner;
use super::suite::Goal;
use crate::follow::Follower;
use crate::render;

const MOST_CALLS: u32 = 4;
const JOBS_IN_REPORT: usize = 10;

/// What the advisor may set. The model ladder stays as a person chose it, since the advisor cannot know what is on offer.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Proposal {
    note: String,
    guidance: String,
    context_bytes: u32,
    lessons: Vec<String>,
    without_learned_lessons: bool,
}

/// Stores up to `count` new strategies, and returns their versions.
pub async fn propose(
    runner: &mut Runner,
    current: &Strategy,
    training: &[TrialResult],
    count: u32,
) -> Result<Vec<u32>> {
    let (link, folder) = (runner.link().clone(), runner.root.state().join("proposer"));
    disk::remove(&folder)?;
    disk::replace(&folder.join("report.md"), report(&link, training).await?)?;
    disk::replace(
        &folder.join("current.json"),
        format!("{:#}\n", json!(current)),
    )?;
    let spec = json!({
        "goal": include_str!("../../prompts/propose.txt").replace("{count}", &count.to_string()),
        "seed_dir": ".",
        "context": ["**"],
        "writable": ["proposals.json"],
        "checks": [{"type": "file_contains", "path": "proposals.json", "regex": r#"(?s)\A\s*\[\s*\{.*"guidance".*\}\s*\]\s*\z"#}],
        "stop": {"max_llm_calls": MOST_CALLS},
    });
    let goal = Goal {
        name: "propose".into(),
        submission: Submission::new(spec.to_string(), "the proposer's spec", "propose", folder)?,
    };
    let run = runner
        .run(", proposing", &[goal], 1, current.version, true)
        .await?;
    let job_id = run
        .trials
        .first()
        .map(|trial| trial.job_id.clone())
        .unwrap_or_default();
    let written = link
        .jobs()
        .fetch_job(FetchJobRequest {
            job_id: job_id.clone(),
        })
        .await?
        .into_inner()
        .edits
        .pop()
        .and_then(|edit| edit.content);
    let proposals: Vec<Proposal> =
        parse_json(&String::from_utf8_lossy(&written.unwrap_or_default())).context(format!(
            "the advisor's job {job_id} left no usable proposals.json"
        ))?;
    let mut versions = Vec::new();
    for Proposal {
        note,
        guidance,
        context_bytes,
        lessons,
        without_learned_lessons,
    } in proposals.into_iter().take(count as usize)
    {
        let strategy = Strategy {
            parent: current.version,
            note,
            guidance,
            context_bytes,
            lessons,
            without_learned_lessons,
            ..current.clone()
        };
        match link
            .lab()
            .add_strategy(AddStrategyRequest {
                strategy: Some(strategy),
            })
            .await
        {
            Ok(added) => versions.push(added.into_inner().version),
            Err(refused) => render::note(format!("a proposal is left out: {}", refused.message())),
        }
    }
    versions.dedup();
    Ok(versions)
}

/// The jobs that went wrong, and then the dearest, one for each goal.
async fn report(link: &Link, training: &[TrialResult]) -> Result<String> {
    let mut jobs: Vec<_> = training.iter().collect();
    jobs.sort_by_key(|job| (job.is_right(), std::cmp::Reverse(job.llm_calls)));
    let mut seen = std::collections::BTreeSet::new();
    let mut report = format!(
        "{} of {} jobs ended rightly.\n",
        training.iter().filter(|job| job.is_right()).count(),
        training.len()
    );
    for trial in jobs
        .into_iter()
        .filter(|job| seen.insert(job.goal()))
        .take(JOBS_IN_REPORT)
    {
        let mut story = String::new();
        let tell = |event: &agentloop_proto::v1::Event| {
            if matches!(&*event.kind, "ROUND" | "REPLY" | "QUESTION" | "ENDED") {
                story += &format!(
                    "- {}\n{}",
                    text::one_line(&event.to_string(), 400),
                    text::shorten(&event.detail, 700)
                );
            }
        };
        let job = Follower::new(&trial.job_id, tell).watch(link, true).await?;
        let expected = if trial.is_solvable() {
            "pass"
        } else {
            "give up"
        };
        report += &format!(
            "\n## {} (should {expected}; {} calls)\n{}\n{}\n",
            trial.goal(),
            trial.llm_calls,
            job.goal,
            text::shorten(&story, 4000)
        );
    }
    Ok(report)
}
