//! What a pull request says: the goal, the model's summary, the evidence, open questions and cost.

use agentloop_files::repo::subject;
use agentloop_proto::v1::{Job, Outcome, Progress, Relation, Status, Usage};
use agentloop_text as text;

use crate::inert::{inline, plain, quotation};

const START: &str = "<!-- agentloop: `ctl publish` rewrites from here -->";
const END: &str = "<!-- agentloop: to here -->";
/// GitHub takes 65,536 characters, and people need room for their own.
const MAX_BODY_BYTES: usize = 50_000;
const MAX_PASSAGE_BYTES: usize = 6000;
const MAX_NAMES: usize = 15;

pub struct Description {
    pub title: String,
    pub body: String,
}

/// What the pull request holds beside the jobs' own commits.
#[derive(Default)]
pub struct OtherCommits {
    /// Above the last job's commit, so that no check has seen them.
    pub are_above: bool,
    pub starts_with_uncommitted: bool,
}

/// `earlier` are the jobs that built the branch before `last`, oldest first.
pub fn describe(earlier: &[Job], last: &Job, others: &OtherCommits) -> Description {
    let first = earlier.first().unwrap_or(last);
    let jobs: Vec<&Job> = earlier.iter().chain([last]).collect();
    // What a reviewer must not miss comes last, and is kept whatever else is too long.
    let mut ending = vec![evidence(&jobs, last, others)];
    ending.extend(open_questions(&jobs));
    ending.push(cost(&jobs));
    let ending = whole_lines(&ending.join("\n\n"), MAX_BODY_BYTES / 2);
    let story = whole_lines(&story(&jobs), MAX_BODY_BYTES - ending.len());

    let progress = progress_of(first);
    let title = subject(&first.goal, &progress.description, &progress.files_changed);
    Description {
        title: plain(&title, 240),
        body: format!("{START}\n\n{story}\n\n{ending}\n\n{END}"),
    }
}

/// Puts a new description in the place of the old. A body without ours is a person's, and stays.
pub fn replace_in(body: &str, description: &str) -> String {
    let Some((before, rest)) = body.split_once(START) else {
        return body.into();
    };
    match rest.split_once(END) {
        Some((_old, after)) => format!("{before}{description}{after}"),
        None => body.into(),
    }
}

fn progress_of(job: &Job) -> Progress {
    job.progress.clone().unwrap_or_default()
}

fn whole_lines(markdown: &str, max_bytes: usize) -> String {
    if markdown.len() <= max_bytes {
        return markdown.into();
    }
    let start = &markdown[..markdown.floor_char_boundary(max_bytes)];
    let (lines, _cut) = start.rsplit_once('\n').unwrap_or_default();
    format!("{lines}\n\n… `agentloop ctl show` has the rest.")
}

fn story(jobs: &[&Job]) -> String {
    let mut parts = Vec::new();
    let mut earlier_goal = None;
    let mut earlier_summaries = Vec::new();
    for job in jobs {
        match earlier_goal.map(|earlier| addition_to(earlier, &job.goal)) {
            None => parts.extend(["## Goal".into(), quotation(&job.goal, MAX_PASSAGE_BYTES)]),
            Some("") => parts.push("## Brought up to date".into()),
            Some(wish) => parts.extend(["## Revision".into(), quotation(wish, MAX_PASSAGE_BYTES)]),
        }
        earlier_goal = Some(job.goal.as_str());
        let summary = progress_of(job).description;
        if !summary.trim().is_empty() && !earlier_summaries.contains(&summary) {
            parts.push("The model's summary, which nothing has verified:".into());
            parts.push(quotation(&summary, MAX_PASSAGE_BYTES));
            earlier_summaries.push(summary);
        }
    }
    parts.join("\n\n")
}

/// What a job's goal adds to that of the job before it. A rebase adds nothing.
fn addition_to<'a>(earlier_goal: &str, goal: &'a str) -> &'a str {
    // After a delivered job: the wish, a paragraph that leads over, and the earlier goal.
    if let Some(start) = goal.trim().strip_suffix(earlier_goal.trim()) {
        return start
            .rsplit_once("\n\n")
            .map_or(start, |(wish, _leading_over)| wish);
    }
    // After any other: the earlier goal, a line that leads over, and the hint.
    if let Some(rest) = goal.strip_prefix(&format!("{}\n\n", earlier_goal.trim()))
        && let Some((_leading_over, hint)) = rest.split_once('\n')
    {
        return hint;
    }
    goal
}

fn evidence(jobs: &[&Job], last: &Job, others: &OtherCommits) -> String {
    let progress = progress_of(last);
    let mut parts = vec!["## Evidence".to_owned()];
    let outcome = last.outcome().name();
    parts.push(format!(
        "**{outcome}** on commit {}.",
        inline(&last.commit, 64)
    ));
    for job in jobs {
        if job.outcome() == Outcome::NeedsReview {
            let commit = inline(&job.commit, 64);
            parts.push(match job.status() {
                Status::Done => {
                    format!("**The owner has accepted commit {commit}, despite this:**")
                }
                _ => format!("**A person must judge commit {commit}:**"),
            });
            parts.push(quotation(&progress_of(job).message, 2000));
        }
    }
    if others.are_above {
        parts.push("**The branch has later commits, which these checks have not seen.**".into());
    }
    if others.starts_with_uncommitted {
        parts
            .push("The job started from a checkout as it stood, with any uncommitted work.".into());
    }
    if jobs[0].relation() == Relation::After {
        let earlier = inline(&jobs[0].follows, 64);
        parts.push(format!(
            "It builds on {earlier}, whose commits are in it until they are merged."
        ));
    }
    if progress.replay {
        parts.push("The replies came from a recording, not from a model.".into());
    }
    let mut table = vec!["| Check | Result |\n|---|---|".to_owned()];
    for check in &progress.checks {
        let result = if check.passed { "Passed" } else { "**Failed**" };
        let (name, detail) = (inline(&check.name, 200), inline(&check.detail, 300));
        table.push(match detail.as_str() {
            "" | "passed" => format!("| {name} | {result} |"),
            _ => format!("| {name} | {result}: {detail} |"),
        });
    }
    parts.push(table.join("\n"));
    parts.push(tests(jobs, &progress).join("\n"));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

fn tests(jobs: &[&Job], last: &Progress) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(before) = progress_of(jobs[0]).base_tests {
        lines.push(format!("- Tests before: {before}"));
    }
    if let Some(after) = last.final_tests {
        lines.push(format!("- Tests after: {after}"));
    }
    let mut names = last.test_names.clone().unwrap_or_default();
    for job in jobs {
        let of_job = progress_of(job).test_names.unwrap_or_default();
        names.fixed.extend(of_job.fixed);
        names.added.extend(of_job.added);
        names.proven.extend(of_job.proven);
    }
    names.added.retain(|name| !names.proven.contains(name));
    for (what, mut list) in [
        ("Fixed", names.fixed),
        ("New, and failing without the change", names.proven),
        ("New", names.added),
        ("Still failing", names.failing),
        ("Flaky", names.flaky),
    ] {
        list.sort();
        list.dedup();
        if !list.is_empty() {
            let shown = text::list(list.iter().map(|name| inline(name, 200)), MAX_NAMES);
            lines.push(format!("- {what}: {shown}"));
        }
    }
    lines
}

/// Also those that only the advisor has answered, since the work rests on its word.
fn open_questions(jobs: &[&Job]) -> Option<String> {
    let mut seen = Vec::new();
    let mut lines = Vec::new();
    // A later job carries the questions of the one before, with any answers since.
    for asked in jobs.iter().rev().flat_map(|job| &job.questions) {
        let is_new = !seen.contains(&&asked.question);
        seen.push(&asked.question);
        if !is_new || asked.human_answer.is_some() {
            continue;
        }
        let standing = if asked.is_open() {
            "**Open:**"
        } else {
            "Asked:"
        };
        lines.push(format!("- {standing} {}", inline(&asked.question, 1000)));
        if let Some(assumed) = &asked.advisor_answer {
            lines.push(format!(
                "  - The advisor model assumed: {}",
                inline(assumed, 1000)
            ));
        }
    }
    (!lines.is_empty()).then(|| format!("## Open questions\n\n{}", lines.join("\n")))
}

fn cost(jobs: &[&Job]) -> String {
    let mut usage = Usage::FREE;
    let mut calls = 0;
    let mut seconds = 0.0;
    for job in jobs {
        usage = usage + job.usage.unwrap_or_default();
        calls += job.llm_calls;
        seconds += progress_of(job).active_seconds;
    }
    let tokens = usage.tokens.unwrap_or_default();
    format!(
        "## Cost\n\n{}; {}; {} tokens in and {} out; {seconds:.0} s. Made with AgentLoop, as {}.",
        inline(&usage.to_string(), 100),
        text::count(calls, "model call"),
        tokens.all_input(),
        tokens.output,
        text::list(jobs.iter().map(|job| inline(&job.job_id, 64)), 10)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_does_not_repeat_the_earlier_goal() {
        let wish = "Round down\n\nThe earlier goal still holds:\nFix the price";
        assert_eq!(addition_to("Fix the price", wish), "Round down");
        let hint = "Fix the price\n\nSaid later:\nSee tax.py";
        assert_eq!(addition_to("Fix the price", hint), "See tax.py");
        assert_eq!(addition_to("Fix the price", "Fix the price"), "");
    }

    #[test]
    fn a_long_history_still_fits_and_keeps_the_evidence() {
        let job = Job {
            goal: "<ก".repeat(9000),
            outcome: Outcome::Passed.into(),
            ..Job::default()
        };
        let body = describe(&vec![job.clone(); 40], &job, &OtherCommits::default()).body;
        assert!(body.len() < 60_000 && body.contains("**PASSED**") && body.ends_with(END));
    }

    #[test]
    fn only_our_own_part_of_a_body_is_replaced() {
        let of = |goal: &str| {
            let job = Job {
                goal: goal.into(),
                ..Job::default()
            };
            describe(&[], &job, &OtherCommits::default()).body
        };
        let (old, new) = (of(&format!("Old {END} goal")), of("New goal"));
        let edited = format!("Mine.\r\n{old}\r\nMine too.");
        assert_eq!(
            replace_in(&edited, &new),
            format!("Mine.\r\n{new}\r\nMine too.")
        );
        assert_eq!(replace_in("All mine.", &new), "All mine.");
    }
}
