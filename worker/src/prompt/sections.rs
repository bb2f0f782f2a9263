//! The wording of a prompt's parts.

use std::time::Duration;

use agentloop_proto::Result;
use agentloop_proto::v1::{Question, Strategy};
use agentloop_spec::Spec;
use agentloop_text as text;
use similar::TextDiff;

use super::output;
use crate::engine::Memory;
use agentloop_project::{Project, differences};

const OUTPUT_BYTES: usize = 10_000;

/// Nothing, for an empty body.
pub fn titled(title: &str, body: &str) -> String {
    if body.is_empty() {
        String::new()
    } else {
        format!("\n# {title}\n{}\n", body.strip_suffix('\n').unwrap_or(body))
    }
}

fn bullets(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items
        .into_iter()
        .map(|item| format!("- {}\n", item.as_ref()))
        .collect()
}

pub fn diff<'a>(before: &'a str, after: &'a str) -> TextDiff<'a, 'a, str> {
    TextDiff::configure()
        .timeout(Duration::from_millis(200))
        .diff_lines(before, after)
}

/// What one round changed.
pub struct Described {
    pub files: String,
    /// The start of the lines that it added, for the model's list of what it has tried.
    pub added: String,
    /// For people.
    pub patch: String,
}

pub fn describe_change(before: &Project, after: &Project) -> Result<Described> {
    let paths: Vec<_> = differences(&before.edits, &after.edits)
        .into_iter()
        .collect();
    let (mut added, mut patch) = (String::new(), String::new());
    for path in paths.iter().take(20) {
        let (old, new) = (
            before
                .file(path)?
                .and_then(|content| content.text())
                .unwrap_or_default(),
            after
                .file(path)?
                .and_then(|content| content.text())
                .unwrap_or_default(),
        );
        let changes = diff(&old, &new);
        added.extend(
            changes
                .iter_all_changes()
                .filter(|line| line.tag() == similar::ChangeTag::Insert)
                .map(|line| line.to_string()),
        );
        patch += &format!("diff --git {path}\n{}", changes.unified_diff());
    }
    let added = if added.trim().is_empty() {
        String::new()
    } else {
        format!(" `{}`", text::one_line(&added, 200))
    };
    Ok(Described {
        files: text::list(paths, 4),
        added,
        patch: text::shorten(&patch, 8000).into(),
    })
}

pub fn task(spec: &Spec, strategy: &Strategy) -> String {
    let list = |globs: &agentloop_spec::GlobList| globs.patterns().join(", ");
    let rules = [
        Some(match &spec.writable {
            Some(globs) => {
                format!(
                    "Write only: {}. Existing tests and their settings are locked unless named there.",
                    list(globs)
                )
            }
            None => "Existing tests and their settings are locked.".into(),
        }),
        spec.protected
            .as_ref()
            .map(list)
            .filter(|globs| !globs.is_empty())
            .map(|globs| format!("Never change: {globs}.")),
        spec.max_files_changed
            .map(|most| format!("Change at most {}.", text::count(most.get(), "file"))),
        Some(match &spec.refresh {
            Some(refresh) => format!(
                "To add a dependency, edit {}; it is then installed.",
                list(&refresh.when)
            ),
            None => "You cannot install anything.".into(),
        }),
        spec.holdout
            .as_ref()
            .map(|_| "Hidden checks follow the listed ones.".into()),
    ];
    let rules = rules.into_iter().flatten().collect::<Vec<_>>().join(" ");
    [
        titled("Goal", spec.goal.trim()),
        titled("Rules", &bullets(spec.constraints.iter().chain([&rules]))),
        titled(
            "Checks",
            &bullets(
                spec.checks
                    .iter()
                    .map(|check| text::shorten(&check.kind.to_string(), 2000).into_owned()),
            ),
        ),
        titled("Advice", strategy.guidance.trim()),
        titled("Lessons from earlier jobs", &bullets(&strategy.lessons)),
    ]
    .concat()
}

fn answer(asked: &Question) -> String {
    let answer = match (&asked.human_answer, &asked.advisor_answer) {
        (Some(answer), _) => format!("The owner's answer, which is final: {answer}"),
        (None, Some(answer)) => format!("Assume for now: {answer}"),
        (None, None) => "No answer yet. Make the safest assumption and go on.".into(),
    };
    format!("{}\n  {answer}", asked.question)
}

/// The part of a prompt that changes with each call.
pub fn latest(memory: &Memory, questions: &[Question], changed_files: &str) -> String {
    let shrink = memory.shrink;
    let searches = memory.searches.iter().map(|(pattern, found)| {
        titled(
            &format!("Search for {pattern}"),
            &text::shorten(found, 8000 >> shrink),
        )
    });
    let outputs = |runs: &[(String, String)]| {
        let room = (OUTPUT_BYTES >> shrink) / runs.len().clamp(1, 4);
        let shown = runs.iter().enumerate().map(|(index, (heading, output))| {
            format!(
                "{heading}\n{}",
                if index < 8 {
                    output::condense(output, room)
                } else {
                    String::new()
                }
            )
        });
        shown.collect::<String>()
    };
    // The latest round's result is shown in full below.
    let earlier = &memory.attempts[..memory.attempts.len().saturating_sub(1)];
    let request = match (memory.failures.is_empty(), changed_files.is_empty()) {
        (true, true) => {
            "The checks already pass, but they may not cover the goal. Make the changes that it needs; if it needs none, say so without tags."
        }
        (true, false) => "Reply with tags.",
        (false, _) => "Fix this. Reply with tags.",
    };
    [
        titled("Your questions", &bullets(questions.iter().map(answer))),
        searches.collect(),
        titled(
            "Already tried",
            &bullets(&earlier[earlier.len().saturating_sub(8 >> shrink.min(3))..]),
        ),
        titled("Your changes so far", changed_files),
        titled("Failing now", &outputs(&memory.failures)),
        titled(
            "Your probe (its changes were dropped)",
            &outputs(&memory.probe),
        ),
        titled(
            "About your last reply",
            &text::shorten(&memory.notes.join("\n"), 12_000 >> shrink.min(3)),
        ),
        format!("\n{request}"),
    ]
    .concat()
}
