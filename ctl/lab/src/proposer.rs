//! Asking the advisor for new strategies. The request is itself a job, so it runs on any worker and
//! under the caps. Its files are made here from training results alone, and nothing else is in its
//! workspace.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_files::submit::Submission;
use agentloop_proto::link::Link;
use agentloop_proto::v1::watch_job_response::Update;
use agentloop_proto::v1::{
    AddStrategyRequest, Event, FetchJobRequest, Strategy, TrialResult, WatchJobRequest,
};
use agentloop_proto::{Context, Error, ErrorKind, EventKind, Result};
use agentloop_report::benchmark::Scored;
use agentloop_spec::parse_json;
use agentloop_text as text;
use serde::Deserialize;
use serde_json::json;

use crate::lab::Lab;
use crate::runner::{Purpose, Runner};
use crate::suite::Goal;

const MOST_CALLS: u32 = 4;
const JOBS_IN_REPORT: usize = 10;
const LIST_OF_PROPOSALS: &str = r#"(?s)\A\s*\[\s*\{.*"guidance".*\}\s*\]\s*\z"#;

/// What the advisor may set. The model ladder stays as a person chose it, since the advisor cannot
/// know what is on offer.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Proposal {
    note: String,
    guidance: String,
    context_bytes: u32,
    lessons: Vec<String>,
    without_learned_lessons: bool,
}

impl Proposal {
    fn applied_to(self, current: &Strategy) -> Strategy {
        Strategy {
            parent: current.version,
            note: self.note,
            guidance: self.guidance,
            context_bytes: self.context_bytes,
            lessons: self.lessons,
            without_learned_lessons: self.without_learned_lessons,
            ..current.clone()
        }
    }
}

/// Stores up to `count` new strategies, and returns their versions.
pub(crate) async fn propose(
    lab: &Lab,
    runner: &mut Runner<'_>,
    current: &Strategy,
    training: &[TrialResult],
    count: u32,
) -> Result<Vec<u32>> {
    let folder = lab.root.state().join("proposer");
    disk::remove(&folder)?;
    disk::replace(
        &folder.join("report.md"),
        report(&lab.link, training).await?,
    )?;
    disk::replace(
        &folder.join("current.json"),
        format!("{:#}\n", json!(current)),
    )?;
    let goals = [proposing_goal(folder, count)?];
    let run = runner
        .run(Purpose::Proposing, &goals, 1, Some(current.version))
        .await?;
    let job_id = run.trials.first().map_or("", |trial| &trial.job_id);

    let written = read_written_file(lab, job_id).await?;
    let mut proposals = match parse_proposals(&written, job_id) {
        Ok(proposals) => proposals,
        Err(unusable) => {
            // Going on would only find the same file again.
            runner.close(None).await?;
            return Err(unusable);
        }
    };
    proposals.truncate(count as usize);
    let mut versions = Vec::new();
    for proposal in proposals {
        let request = AddStrategyRequest {
            strategy: Some(proposal.applied_to(current)),
        };
        let call = || async { lab.link.lab().add_strategy(request.clone()).await };
        match lab.ask(call).await {
            Ok(added) if versions.contains(&added.version) => {}
            Ok(added) => versions.push(added.version),
            Err(error) if error.kind == ErrorKind::BadInput => {
                lab.say(format!("a proposal is left out: {}", error.message));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(versions)
}

fn proposing_goal(folder: PathBuf, count: u32) -> Result<Goal> {
    let spec = json!({
        "goal": include_str!("../prompts/propose.txt").replace("{count}", &count.to_string()),
        "seed_dir": ".",
        "context": ["**"],
        "writable": ["proposals.json"],
        "checks": [{"type": "file_contains", "path": "proposals.json", "regex": LIST_OF_PROPOSALS}],
        "stop": {"max_llm_calls": MOST_CALLS},
    });
    Ok(Goal {
        name: "propose".into(),
        submission: Submission::new(spec.to_string(), "the proposer's spec", "propose", folder)?,
    })
}

async fn read_written_file(lab: &Lab, job_id: &str) -> Result<Vec<u8>> {
    let request = FetchJobRequest {
        job_id: job_id.into(),
        ..FetchJobRequest::default()
    };
    let call = || async { lab.link.jobs().fetch_job(request.clone()).await };
    // The job may write only that one file.
    let edit = lab.ask(call).await?.edits.pop();
    Ok(edit
        .and_then(|edit| edit.content)
        .unwrap_or_default()
        .into())
}

fn parse_proposals(written: &[u8], job_id: &str) -> Result<Vec<Proposal>> {
    let unusable = format!("the advisor's job {job_id} left no usable proposals.json");
    let json = text::decode_exactly(written).context(&unusable)?;
    parse_json(&json).context(&unusable)
}

/// The jobs that went wrong, and then the dearest, one for each goal.
async fn report(link: &Link, training: &[TrialResult]) -> Result<String> {
    let right = training.iter().filter(|trial| trial.is_right()).count();
    let mut report = format!("{right} of {} jobs ended rightly.\n", training.len());
    let mut trials: Vec<_> = training.iter().collect();
    trials.sort_by_key(|trial| (trial.is_right(), Reverse(trial.llm_calls)));
    let mut reported_goals = BTreeSet::new();
    for trial in trials {
        if reported_goals.len() < JOBS_IN_REPORT && reported_goals.insert(trial.goal()) {
            report += &section_for(link, trial).await?;
        }
    }
    Ok(report)
}

async fn section_for(link: &Link, trial: &TrialResult) -> Result<String> {
    let request = WatchJobRequest {
        job_id: trial.job_id.clone(),
        after_sequence: 0,
        past_only: true,
    };
    let mut updates = link.jobs().watch_job(request).await?.into_inner();
    let mut story = String::new();
    let job = loop {
        match updates.message().await?.and_then(|message| message.update) {
            Some(Update::Event(event)) => add_to_story(&mut story, &event),
            Some(Update::Job(job)) => break job,
            None => return Err(Error::new(ErrorKind::Unavailable, "lost the coordinator")),
        }
    };
    let expected = if trial.is_solvable() {
        "pass"
    } else {
        "give up"
    };
    Ok(format!(
        "\n## {} (should {expected}; {} calls)\n{}\n{}\n",
        trial.goal(),
        trial.llm_calls,
        job.goal,
        text::shorten(&story, 4000)
    ))
}

fn add_to_story(story: &mut String, event: &Event) {
    use EventKind::{Ended, Question, Reply, Round};
    if matches!(event.known_kind(), Some(Round | Reply | Question | Ended)) {
        let line = text::one_line(&event.to_string(), 400);
        *story += &format!("- {line}\n{}", text::shorten(&event.detail, 700));
    }
}
