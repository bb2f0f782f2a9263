//! Starting from another job's work, for a revision or a rebase.

use agentloop_models::Entry;
use agentloop_proto::v1::{Outcome, Relation};
use agentloop_text as text;

use crate::memory::{Finishing, Memory};
use crate::prompt::recap::in_short;
use crate::work::Work;

/// What is left of the job that this one follows.
pub struct Earlier {
    pub relation: Relation,
    pub outcome: Outcome,
    /// For a person, on how it ended.
    pub message: String,
    pub memory: Memory,
    pub entries: Vec<Entry>,
}

impl Work {
    /// Call it with the edits in place, and a memory that starts from the base. The conversation
    /// starts anew, with a recap of the earlier one.
    pub fn inherit(&mut self, earlier: Earlier) {
        let files = self.project.fingerprint();
        let before = earlier.memory;
        let memory = &mut self.memory;
        memory.prehistory = before.prehistory;
        for entry in &earlier.entries {
            if let Entry::Reply(reply) = entry {
                memory.prehistory.push(in_short(reply));
            }
        }
        if earlier.outcome != Outcome::Unspecified {
            let message = text::shorten(&earlier.message, 1500);
            let ending = format!("That job ended as {}. {message}", earlier.outcome.name());
            memory.prehistory.push(ending);
        }
        memory.generated = before.generated;

        if earlier.relation == Relation::Rebase {
            let note = "Since then your change has been moved to a newer base.";
            memory.prehistory.push(note.into());
            memory.description = before.description;
            memory.answers_heard = before.answers_heard;
            // Only the model can say that its work is complete: the checks may pass on half of it.
            if earlier.outcome.is_delivered() {
                memory.finishing = Some(Finishing { call: None });
            }
            if earlier.outcome == Outcome::Passed {
                memory.was_read = files;
            }
        } else if !self.project.edits.is_empty() {
            memory.judged = before.judged;
            memory.checks = before.checks;
            memory.tests = before.tests;
            memory.test_names = before.test_names;
            memory.failures = before.failures;
            if earlier.outcome.is_delivered() {
                memory.base_passed = true;
                memory.delivered = files;
            }
        }
    }
}
