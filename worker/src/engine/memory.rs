//! Everything that the loop remembers beside the edits. It is saved in each checkpoint, so fields are only ever added.

use agentloop_proto::v1::{CheckResult, Limits, Outcome, Question, TestCounts};
use agentloop_spec::RelPath;
use agentloop_text as text;
use serde::{Deserialize, Serialize};

use super::{Halt, Verdict};
use crate::prompt::output;
use crate::reply::Lines;

const KEPT_OUTPUT_BYTES: usize = 20_000;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub rounds: u32,
    /// The number of the latest call.
    pub calls: u32,
    /// Rounds in a row that repeated something in `seen`.
    pub stalled: u32,
    /// Fingerprints of earlier trees and refused replies.
    pub seen: Vec<String>,
    /// Rounds in a row that did not lower `fewest_failures`.
    pub fruitless: u32,
    pub fewest_failures: Option<u32>,
    /// The cheaper first model has had its turn.
    pub escalated: bool,
    pub holdout_failures: u32,
    pub base_passed: bool,
    pub base_tests: Option<TestCounts>,
    /// A line for each round.
    pub attempts: Vec<String>,
    pub checks: Vec<CheckResult>,
    pub tests: Option<TestCounts>,
    /// Headings and output, from the latest round and the latest probe.
    pub failures: Vec<(String, String)>,
    pub probe: Vec<(String, String)>,
    /// Remarks on the latest reply.
    pub notes: Vec<String>,
    pub reads: Vec<(RelPath, Vec<Lines>)>,
    /// Patterns and what they found.
    pub searches: Vec<(String, String)>,
    pub unadvised: Vec<Question>,
    pub lessons: Vec<String>,
    /// How often a prompt was too long.
    pub shrink: u32,
}

impl Memory {
    pub const FORMAT: u32 = 1;

    pub fn starting_from(base: &Verdict, fingerprint: String) -> Self {
        let mut memory = Self {
            base_passed: base.failures.is_empty(),
            base_tests: base.tests,
            seen: vec![fingerprint],
            ..Self::default()
        };
        memory.take_results(base);
        memory
    }

    pub fn take_results(&mut self, verdict: &Verdict) {
        let condense = |(heading, full): &(String, String)| {
            (heading.clone(), output::condense(full, KEPT_OUTPUT_BYTES))
        };
        self.failures = verdict.failures.iter().take(20).map(condense).collect();
        (self.checks, self.tests) = (verdict.checks.clone(), verdict.tests);
        let failures =
            verdict.failures.len() as u32 + verdict.tests.map_or(0, |tests| tests.failed);
        if self.fewest_failures.is_none_or(|fewest| failures < fewest) {
            (self.fewest_failures, self.fruitless) = (Some(failures), 0);
        }
    }

    /// `fingerprint` is that of the tree, or of the refused reply.
    pub fn count_round(&mut self, fingerprint: String, what_happened: &str) {
        self.rounds += 1;
        self.fruitless += 1;
        if self.seen.contains(&fingerprint) {
            self.stalled += 1;
            self.notes
                .push("You have tried exactly this before. Take another approach.".into());
        } else {
            self.stalled = 0;
            self.seen.push(fingerprint);
        }
        self.attempts
            .push(format!("Round {}: {what_happened}", self.rounds));
    }

    pub fn check_limits(&self, limits: &Limits) -> Result<(), Halt> {
        if self.stalled >= limits.max_stalled_rounds {
            Err(Halt::End(
                Outcome::NoProgress,
                format!(
                    "The model only repeated itself for {}.",
                    text::count(self.stalled, "round")
                ),
            ))
        } else if self.rounds >= limits.max_rounds {
            Err(Halt::End(
                Outcome::MaxRounds,
                format!(
                    "The limit of {} is reached.",
                    text::count(limits.max_rounds, "round")
                ),
            ))
        } else {
            Ok(())
        }
    }

    /// A person who resumes the job gives it a fresh start on these counts.
    pub fn forgive(&mut self) {
        (self.stalled, self.holdout_failures) = (0, 0);
    }

    pub fn add_read(&mut self, path: RelPath, lines: Lines) {
        let mut ranges = self
            .reads
            .iter()
            .position(|(known, _)| *known == path)
            .map(|at| self.reads.remove(at).1)
            .unwrap_or_default();
        // A request for part of a long file replaces an earlier one for all of it, which showed only its start.
        ranges.retain(|earlier| *earlier.end() != usize::MAX);
        ranges.push(lines);
        ranges.drain(..ranges.len().saturating_sub(6));
        self.reads.push((path, ranges));
        self.reads.drain(..self.reads.len().saturating_sub(40));
    }

    pub fn lines_read(&self, path: &RelPath) -> Vec<Lines> {
        let mut ranges: Vec<_> = self
            .reads
            .iter()
            .filter(|(known, _)| known == path)
            .flat_map(|(_, ranges)| ranges.clone())
            .collect();
        ranges.sort_by_key(|range| *range.start());
        ranges
    }

    /// For a person: what still stands in the way.
    pub fn what_fails(&self) -> Option<String> {
        let (heading, output) = self.failures.first()?;
        Some(
            format!(
                "Still failing: {} {}",
                heading.trim_end_matches(':'),
                output::gist(output)
            )
            .trim_end()
            .into(),
        )
    }
}
