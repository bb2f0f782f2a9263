//! A job's work so far: what a checkpoint holds.
//!
//! An agent can be dropped at any `await`, when time runs out or the lease is lost, and its work is
//! then saved or shown as it stands. So the project only ever holds admitted edits, and a change to
//! it is made together with its entry in the transcript. Only results can be missing, and those
//! are made up for when the job goes on.

use agentloop_models::{CallResult, Entry, Transcript};
use agentloop_output::gist;
use agentloop_project::Project;
use agentloop_workspace::Draft;

use crate::memory::Memory;

pub struct Work {
    pub project: Project,
    pub memory: Memory,
    pub transcript: Transcript,
}

impl Work {
    pub(crate) fn draft(&self) -> Draft {
        Draft {
            project: self.project.clone(),
            generated: self.memory.generated.clone(),
        }
    }

    pub(crate) fn adopt(&mut self, draft: Draft) {
        self.project = draft.project;
        self.memory.generated = draft.generated;
    }

    pub(crate) fn has_unjudged_edits(&self) -> bool {
        self.project.fingerprint() != self.memory.judged
    }

    pub(crate) fn has_changed_nothing(&self) -> bool {
        self.project.edits.is_empty() || self.project.fingerprint() == self.memory.delivered
    }

    /// For a person: what still stands in the way.
    pub fn what_fails(&self) -> Option<String> {
        let failure = self.memory.failures.first()?;
        if self.has_unjudged_edits() {
            return Some("The latest edits have not been checked.".into());
        }
        let heading = failure.heading.trim_end_matches(':');
        let line = format!("Still failing: {heading} {}", gist(&failure.output));
        Some(line.trim_end().into())
    }

    /// Tells the model something that answers no call.
    pub(crate) fn tell(&mut self, note: impl Into<String>) {
        self.answer(None, note, false);
    }

    /// As [`Self::tell`], but a secret in it is one that a person chose to give the model.
    pub(crate) fn pass_on(&mut self, note: String) {
        self.transcript.push(Entry::Note(note));
    }

    /// Answers the call at this place in the latest reply, or a reply in text.
    pub(crate) fn answer(&mut self, call: Option<usize>, text: impl Into<String>, is_error: bool) {
        let text = self.project.hide_secrets(&text.into());
        self.transcript.push(match call {
            Some(call) => Entry::Result(CallResult {
                call,
                text,
                is_error,
            }),
            None => Entry::Note(text),
        });
    }
}
