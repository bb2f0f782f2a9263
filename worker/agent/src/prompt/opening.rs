//! The message that opens a conversation: the task, the code that matters and what fails. One that
//! opens it anew, when it has grown too long, also has a recap.

use agentloop_find::{self as find, Clues};
use agentloop_models::Entry;
use agentloop_proto::Result;
use agentloop_secrets::MASK_START;
use agentloop_spec::{CheckKind, Globs, RelPath};

use super::sections::titled;
use super::{failures, recap, task};
use crate::brief::Brief;
use crate::work::Work;

/// Each step halves the budgets.
pub const MAX_SHRINK: u32 = 7;

const RELEVANT_BYTES: usize = 12_000;
/// When the spec names its context, the person has chosen to pay for it.
const NAMED_BYTES: usize = 200_000;
const FAILURE_BYTES: usize = 2200;
const RECAP_BYTES: usize = 60_000;

pub struct Opening {
    pub text: String,
    shown_whole: Vec<RelPath>,
}

/// What an opening says of the conversation before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Past {
    Recapped,
    Forgotten,
}

pub fn compose(brief: Brief, work: &Work, past: Past) -> Result<Opening> {
    let memory = &work.memory;
    // A byte for each token of the window is at most a third of it.
    let window_share = brief.models.context_window as usize;
    let found = find_code(brief, work, window_share)?;
    let code: String = found
        .excerpts
        .iter()
        .map(|excerpt| excerpt.text.as_str())
        .collect();

    let mut text = task::task(brief.spec, brief.strategy, &work.project);
    if !work.project.base.masked_files().is_empty() {
        text += &titled("Secrets", &about_masks());
    }
    text += &titled("Files", &code);
    text += &titled("Other files", &found.map);
    if past == Past::Recapped {
        text += &recap::recap(work, RECAP_BYTES.min(window_share / 2) >> memory.shrink)?;
    }
    let failing = failures::show(&memory.failures, &code, FAILURE_BYTES >> memory.shrink);
    let title = if work.has_unjudged_edits() {
        "Failing before your latest edits"
    } else {
        "Failing now"
    };
    text += &titled(title, &work.project.hide_secrets(&failing));
    if memory.failures.is_empty() && work.has_changed_nothing() {
        text += "The checks already pass, but they may not cover the goal. Make the changes that \
                 it needs; if it needs none, say so.";
    }

    let whole = found
        .excerpts
        .into_iter()
        .filter(|excerpt| excerpt.is_whole);
    Ok(Opening {
        text: text.trim_end().into(),
        shown_whole: whole.map(|excerpt| excerpt.path).collect(),
    })
}

impl Opening {
    /// From here on the model is sent nothing older, so it no longer knows what it was shown.
    pub fn begin(self, work: &mut Work) {
        work.transcript.push(Entry::Opening(self.text));
        let memory = &mut work.memory;
        memory.context_tokens = 0;
        memory.told.clear();
        memory
            .known_whole
            .retain(|path| !work.project.base.has(path));
        memory.known_whole.extend(self.shown_whole);
    }
}

fn about_masks() -> String {
    format!(
        "A word that starts with {MASK_START} stands for a secret. Keep it in place, and do not \
         copy it. Only the checks get the real value, so only they can show that it works."
    )
}

fn find_code(brief: Brief, work: &Work, window_share: usize) -> Result<find::Opening> {
    let spec = brief.spec;
    let budget = match (&spec.context, brief.strategy.context_bytes) {
        (Some(_), _) => NAMED_BYTES,
        (None, 0) => RELEVANT_BYTES,
        (None, chosen) => chosen as usize,
    };
    let mut output = String::new();
    for failure in &work.memory.failures {
        output += &format!("{}\n{}\n", failure.heading, failure.output);
    }
    let context = spec
        .context
        .as_ref()
        .map(|globs| Globs::allowing(Some(globs)));
    let clues = Clues {
        goal: &format!("{}\n{}", spec.goal, spec.constraints.join("\n")),
        failures: &output,
        named: &named_files(brief, work),
        context: context.as_ref(),
        budget: budget.min(window_share * 3 / 2) >> work.memory.shrink,
    };
    find::opening(&work.project.masked(), &clues)
}

/// The files that the spec, or an earlier job, points to.
fn named_files(brief: Brief, work: &Work) -> Vec<RelPath> {
    let mut named = Vec::new();
    // A job that starts with edits has not seen them, and most likely has to change them.
    if work.memory.calls == 0 {
        named.extend(work.project.edits.keys().cloned());
    }
    named.extend(brief.rules.invocations().scripts.iter().cloned());
    for check in &brief.spec.checks {
        if let CheckKind::FileExists(path) | CheckKind::FileContains(path, _) = &check.kind {
            named.push(path.clone());
        }
    }
    for pattern in brief
        .spec
        .writable
        .iter()
        .flat_map(|globs| globs.patterns())
    {
        named.extend(RelPath::resolve("", pattern));
    }
    named.retain(|path| work.project.base.has(path) || work.project.edits.contains_key(path));
    named
}
