//! `cargo nextest run`, whose lines look like `PASS [   0.011s] (1/2) shop tests::adds`.

use std::collections::{BTreeMap, BTreeSet};

use agentloop_proto::v1::TestCounts;

use crate::names::Status;
use crate::printed::reader::{Reader, Summaries, before, number};
use crate::run::{Run, Runner};

pub struct Nextest {
    runs: Summaries,
    /// How many tests the run under way has announced.
    announced: Option<u32>,
    /// The last word on each test, as one may be tried again.
    results: BTreeMap<String, Status>,
    slow: BTreeSet<String>,
}

impl Nextest {
    pub fn new() -> Self {
        Self {
            runs: Summaries::new(Runner::Cargo),
            announced: None,
            results: BTreeMap::new(),
            slow: BTreeSet::new(),
        }
    }

    fn read_result(&mut self, label: &str, name: &str) {
        let name = match name.strip_prefix('(') {
            Some(numbered) => numbered.split_once(") ").map_or(name, |(_, name)| name),
            None => name,
        };
        let status = match label.rsplit(' ').next().unwrap_or_default() {
            "PASS" | "LEAK" => Status::Passed,
            "SKIP" => Status::Skipped,
            "SLOW" | "START" | "TERMINATING" | "TRMNTG" => {
                self.slow.insert(name.into());
                return;
            }
            word if word.contains("FAIL") || word.starts_with("SIG") => Status::Failed,
            "TIMEOUT" | "TMT" | "ABORT" | "ABRT" | "SEGV" => Status::Failed,
            _ => return,
        };
        self.slow.remove(name);
        self.results.insert(name.into(), status);
    }

    fn name_results(&mut self) {
        for (name, status) in std::mem::take(&mut self.results) {
            self.runs.current.add(name, status);
        }
        self.announced = None;
    }
}

impl Reader for Nextest {
    fn read(&mut self, line: &str) -> bool {
        if let Some(rest) = line.strip_prefix("    Starting ")
            && rest.contains(" across ")
        {
            self.announced = self.announced.or(number(rest));
            return true;
        }
        // Its labels end in the twelfth column. What a test has printed is set in further.
        let Some((label, rest)) = line.split_at_checked(12) else {
            return false;
        };
        let Some((_, rest)) = rest
            .strip_prefix(" [")
            .and_then(|rest| rest.split_once("] "))
        else {
            return false;
        };
        if label == "     Summary" && rest.contains(" run: ") {
            self.name_results();
            self.runs.current.stopped_early =
                rest.split(' ').next().is_some_and(|run| run.contains('/'));
            self.runs.end_run(TestCounts {
                passed: before(rest, &["passed"]),
                failed: before(rest, &["failed", "timed out", "exec failed"]),
                skipped: before(rest, &["skipped"]),
            });
            return true;
        }
        if self.announced.is_some() {
            self.read_result(label, rest);
        }
        self.announced.is_some()
    }

    fn is_inside_a_run(&self) -> bool {
        self.announced.is_some()
    }

    fn take_runs(&mut self) -> Vec<Run> {
        if self.announced.is_some() {
            self.name_results();
            let run = &mut self.runs.current;
            run.add_broken(1);
            run.stopped_early = true;
            run.under_way.extend(std::mem::take(&mut self.slow));
            self.runs.keep_run();
        }
        self.runs.take()
    }
}
