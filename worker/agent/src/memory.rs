//! What an agent remembers beside its edits and its conversation. It is saved in each checkpoint,
//! so it may only gain fields that have defaults.

use std::collections::{BTreeMap, BTreeSet};

use agentloop_judge::Verdict;
use agentloop_output::Printout;
use agentloop_project::Project;
use agentloop_proto::v1::{CheckResult, Question, TestCounts, TestNames};
use agentloop_spec::RelPath;
use agentloop_text as text;
use agentloop_workspace::Generated;
use serde::{Deserialize, Serialize};

const KEPT_OUTPUT_BYTES: usize = 20_000;
const MAX_LESSONS: usize = 5;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub rounds: u32,
    /// The number of the latest call.
    pub(crate) calls: u32,

    /// Whether the checks passed on what the job started with.
    pub(crate) base_passed: bool,
    pub base_tests: Option<TestCounts>,
    /// The fingerprint of the files that the next four are about. It is emptied to let the same
    /// files be judged again.
    pub(crate) judged: String,
    pub checks: Vec<CheckResult>,
    pub tests: Option<TestCounts>,
    pub test_names: TestNames,
    pub(crate) failures: Vec<Printout>,
    /// Rounds in which only the hidden checks failed.
    pub(crate) holdout_failures: u32,
    /// The same, but a resume does not reset it.
    pub all_holdout_failures: u32,
    /// The fingerprint of what an earlier job delivered, which is no change for this one.
    pub(crate) delivered: String,
    /// The fingerprint of a rebased change that had passed, which needs no second reading.
    pub(crate) was_read: String,
    /// The second reader has sent the change back once.
    pub(crate) was_objected_to: bool,
    /// What it said of the files that were last judged.
    pub(crate) objection: Option<String>,
    /// The same, but it stays once the files have changed.
    pub latest_objection: String,
    /// The latest change that the spec's rules kept out. A person may want to allow it.
    pub refusal: Option<String>,
    /// Set while a round is under way, so that a crash does not cost the call that asked for it.
    pub(crate) finishing: Option<Finishing>,
    /// The model has just been reminded to say that it has finished.
    pub(crate) was_reminded: bool,

    /// Replies in a row that repeated something in `seen`.
    pub(crate) stalled: u32,
    /// Fingerprints of earlier rounds' files, and of other replies with their results.
    pub(crate) seen: Vec<String>,
    /// Rounds in a row that did not lower `fewest_failures`.
    pub(crate) fruitless: u32,
    pub(crate) fewest_failures: Option<u32>,
    /// The cheaper first model has had its turn.
    pub(crate) escalated: bool,

    /// Files that the model has been shown whole, or has written.
    pub(crate) known_whole: BTreeSet<RelPath>,
    pub(crate) generated: Generated,
    /// The size of the conversation at the latest reply.
    pub(crate) context_tokens: u64,
    /// Each step halves the budgets of an opening.
    pub(crate) shrink: u32,
    /// What happened before the job had a transcript.
    pub(crate) prehistory: Vec<String>,

    /// Questions that the advisor has yet to hear.
    pub(crate) unadvised: Vec<Question>,
    /// The text of each question, by its id.
    pub(crate) asked: BTreeMap<u32, String>,
    /// What the model was last told of each.
    pub(crate) told: BTreeMap<u32, String>,
    /// The numbers of the person's answers among that.
    pub answers_heard: BTreeMap<u32, u32>,
    /// The model's own account of its change.
    pub description: String,
    pub lessons: Vec<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Finishing {
    /// The place of the `finish` call in its reply, unless that reply was in text.
    pub call: Option<usize>,
}

impl Memory {
    pub fn starting_from(base: &Project, verdict: &Verdict) -> Self {
        let mut memory = Self {
            base_passed: verdict.failures.is_empty(),
            base_tests: verdict.tests,
            seen: vec![base.fingerprint()],
            ..Self::default()
        };
        memory.take_verdict(base, verdict);
        memory
    }

    pub(crate) fn take_verdict(&mut self, project: &Project, verdict: &Verdict) {
        self.judged = project.fingerprint();
        self.checks = verdict.checks.clone();
        self.objection = None;
        // Beside the base's counts, those of a part would read as lost tests.
        self.tests = verdict.tests.filter(|_| !verdict.is_partial);
        self.test_names = verdict.names.clone();
        let failures = verdict.failures.iter().take(20);
        self.failures = failures
            .map(|failure| failure.condensed(KEPT_OUTPUT_BYTES))
            .collect();

        let count = verdict.failures.len() as u32 + verdict.tests.map_or(0, |tests| tests.failed);
        if self.fewest_failures.is_none_or(|fewest| count < fewest) {
            self.fewest_failures = Some(count);
            self.fruitless = 0;
        }
    }

    pub(crate) fn count_round(&mut self) {
        self.rounds += 1;
        self.fruitless += 1;
    }

    /// Says whether this has happened before.
    pub(crate) fn note_step(&mut self, fingerprint: String) -> bool {
        let is_repeat = self.seen.contains(&fingerprint);
        if is_repeat {
            self.stalled += 1;
        } else {
            self.stalled = 0;
            self.seen.push(fingerprint);
        }
        is_repeat
    }

    pub(crate) fn take_summary(&mut self, summary: &str) {
        if !summary.trim().is_empty() {
            self.description = text::shorten(summary.trim(), 4000).into();
        }
    }

    pub(crate) fn take_lessons(&mut self, lessons: &[String]) {
        for lesson in lessons.iter().map(|lesson| text::one_line(lesson, 500)) {
            if !lesson.is_empty()
                && !self.lessons.contains(&lesson)
                && self.lessons.len() < MAX_LESSONS
            {
                self.lessons.push(lesson);
            }
        }
    }

    /// Call it when the job ends: a person who resumes it gives it a fresh start on these counts.
    pub fn reset_patience(&mut self) {
        self.stalled = 0;
        self.holdout_failures = 0;
        self.was_objected_to = false;
    }
}
