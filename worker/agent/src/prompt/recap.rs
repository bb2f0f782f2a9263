//! What a new opening keeps of the conversation before it: the model's own words, its changes, and
//! the results that it has yet to see. Older results are dropped, since it can ask for them again.

use agentloop_models::{Entry, Reply, as_text};
use agentloop_proto::Result;
use agentloop_text as text;

use super::changes;
use super::sections::titled;
use crate::work::Work;

const MAX_WORDS_BYTES: usize = 2000;
const MAX_CALL_BYTES: usize = 160;

/// Empty for a job that has only just begun.
pub fn recap(work: &Work, budget: usize) -> Result<String> {
    let entries = work.transcript.entries();
    let mut steps = Vec::new();
    for step in &work.memory.prehistory {
        steps.push(format!("{}\n", text::shorten(step, MAX_WORDS_BYTES)));
    }
    let mut unseen = Vec::new();
    for entry in entries {
        match entry {
            Entry::Reply(reply) => {
                steps.push(in_short(reply));
                unseen.clear();
            }
            Entry::Result(_) | Entry::Note(_) => unseen.push(entry),
            Entry::Opening(_) => {}
        }
    }

    let mut latest = String::new();
    for entry in &unseen {
        let whole = as_text(std::slice::from_ref(entry));
        latest += &format!("{}\n", text::shorten(&whole, budget / 3 / unseen.len()));
    }
    let base = work.project.unedited();
    let change = changes::between(&base, &work.project, budget / 3)?;

    let mut text = titled(
        "What you did earlier (its results are no longer shown)",
        &first_and_latest(&steps, budget / 3),
    );
    if !work.project.edits.is_empty() {
        let title = format!("Your changes so far, to {}", change.files);
        text += &titled(&title, &change.patch);
    }
    if !steps.is_empty() {
        text += &titled("What came of your last reply", &latest);
    }
    Ok(text)
}

pub fn in_short(reply: &Reply) -> String {
    let mut text = String::new();
    if !reply.text.trim().is_empty() {
        text += &format!("{}\n", text::shorten(reply.text.trim(), MAX_WORDS_BYTES));
    }
    for call in reply.calls.iter().take(20) {
        text += &format!(
            "({} {})\n",
            call.name,
            text::one_line(&call.arguments, MAX_CALL_BYTES)
        );
    }
    text
}

/// The first steps usually hold the plan, and the latest say where it stands.
fn first_and_latest(steps: &[String], budget: usize) -> String {
    let first = count_that_fit(steps.iter(), budget / 3);
    let latest = count_that_fit(steps[first..].iter().rev(), budget * 2 / 3);
    let gap = if first + latest < steps.len() {
        "[…]\n"
    } else {
        ""
    };
    format!(
        "{}{gap}{}",
        steps[..first].concat(),
        steps[steps.len() - latest..].concat()
    )
}

fn count_that_fit<'a>(steps: impl Iterator<Item = &'a String>, budget: usize) -> usize {
    let mut bytes = 0;
    let mut count = 0;
    for step in steps {
        bytes += step.len();
        if bytes > budget {
            break;
        }
        count += 1;
    }
    count
}
