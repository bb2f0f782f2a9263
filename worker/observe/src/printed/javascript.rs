//! jest, vitest, mocha, tape and Node's own runner, for a Node that did not load the probe.

use agentloop_proto::v1::TestCounts;

use crate::names::Status;
use crate::printed::reader::{Reader, Summaries, after, before, number, without_duration};
use crate::run::{Run, Runner};

/// Such as `1 failed, 2 passed, 3 total` or `1 failed | 2 passed (3)`.
fn counts_in(line: &str) -> TestCounts {
    TestCounts {
        passed: before(line, &["passed"]),
        failed: before(line, &["failed"]),
        skipped: before(line, &["skipped", "todo", "expected fail"]),
    }
}

/// A line that starts with a tick or a cross.
fn marked(line: &str) -> Option<(Status, &str)> {
    let (mark, name) = line.trim_start().split_once(' ')?;
    let status = match mark {
        "✓" | "✔" | "√" => Status::Passed,
        "✕" | "×" | "✖" => Status::Failed,
        "○" | "↓" | "﹣" => Status::Skipped,
        _ => return None,
    };
    Some((status, without_duration(name)))
}

pub struct Jest {
    runs: Summaries,
    file: String,
    failed_files: Option<u32>,
}

impl Jest {
    pub fn new() -> Self {
        Self {
            runs: Summaries::new(Runner::Jest),
            file: String::new(),
            failed_files: None,
        }
    }
}

impl Reader for Jest {
    fn read(&mut self, line: &str) -> bool {
        let run = &mut self.runs.current;
        if let Some(file) = line.strip_prefix("FAIL ").or(line.strip_prefix("PASS ")) {
            self.file = without_duration(file).into();
        } else if line.starts_with("Test Suites: ") {
            self.failed_files = Some(before(line, &["failed"]));
        } else if line.starts_with("Tests: ")
            && let Some(failed_files) = self.failed_files.take()
        {
            let counts = counts_in(line);
            // A long run repeats its failures at its end.
            run.cases.sort_by(|one, other| one.name.cmp(&other.name));
            run.cases.dedup();
            run.broken = if counts.failed == 0 {
                failed_files
            } else {
                run.broken.min(failed_files)
            };
            self.runs.end_run(counts);
        } else if let Some(title) = line.strip_prefix("  ● ").filter(|_| !self.file.is_empty()) {
            match title {
                "Test suite failed to run" => run.add_broken(1),
                "Console" => {}
                _ => run.add(
                    format!("{} > {}", self.file, title.replace('›', ">")),
                    Status::Failed,
                ),
            }
        } else {
            return false;
        }
        true
    }

    fn take_runs(&mut self) -> Vec<Run> {
        self.runs.take()
    }
}

pub struct Vitest {
    runs: Summaries,
    failed_files: Option<u32>,
}

impl Vitest {
    pub fn new() -> Self {
        Self {
            runs: Summaries::new(Runner::Vitest),
            failed_files: None,
        }
    }
}

impl Reader for Vitest {
    fn read(&mut self, line: &str) -> bool {
        let text = line.trim_start();
        let run = &mut self.runs.current;
        if text.starts_with("Test Files ") {
            self.failed_files = Some(before(text, &["failed"]));
        } else if text.starts_with("Tests ")
            && let Some(failed_files) = self.failed_files.take()
        {
            let counts = counts_in(text);
            run.broken = if counts.failed == 0 {
                failed_files
            } else {
                run.broken.min(failed_files)
            };
            self.runs.end_run(counts);
        } else if line.starts_with("     Errors ")
            && let Some(last) = self.runs.last()
        {
            last.add_broken(before(text, &["error"]));
        } else if let Some(name) = line.strip_prefix(" FAIL  ") {
            let run = &mut self.runs.current;
            if name.ends_with(" ]") {
                run.add_broken(1);
            } else {
                run.add(name, Status::Failed);
            }
        } else if let Some((status, name)) = marked(line)
            && status != Status::Failed
            && name.contains(" > ")
        {
            self.runs.current.add(name, status);
        } else {
            return false;
        }
        true
    }

    fn take_runs(&mut self) -> Vec<Run> {
        self.runs.take()
    }
}

pub struct Mocha {
    runs: Summaries,
    /// The lines right after `2 passing` belong to it.
    is_in_summary: bool,
}

impl Mocha {
    pub fn new() -> Self {
        Self {
            runs: Summaries::new(Runner::Mocha),
            is_in_summary: false,
        }
    }
}

impl Reader for Mocha {
    fn read(&mut self, line: &str) -> bool {
        let was_in_summary = std::mem::take(&mut self.is_in_summary);
        let Some(count) = line.strip_prefix("  ").and_then(number) else {
            return false;
        };
        if line.contains(" passing (") {
            self.runs.current.unnamed.passed = count;
            self.runs.keep_run();
        } else if let Some(last) = self.runs.last().filter(|_| was_in_summary) {
            last.unnamed.failed = last.unnamed.failed.max(before(line, &["failing"]));
            last.unnamed.skipped = last.unnamed.skipped.max(before(line, &["pending"]));
        } else {
            return false;
        }
        self.is_in_summary = true;
        true
    }

    fn take_runs(&mut self) -> Vec<Run> {
        self.runs.take()
    }
}

/// Node's runner and tape both end with lines such as `# pass 2`. Tape has two spaces in them.
pub struct Tap {
    runner: Runner,
    runs: Summaries,
    summary: Option<TestCounts>,
    is_after_total: bool,
}

impl Tap {
    pub fn new(runner: Runner) -> Self {
        Self {
            runner,
            runs: Summaries::new(runner),
            summary: None,
            is_after_total: false,
        }
    }

    fn read_count(&mut self, text: &str) {
        if text.starts_with("tests ") {
            self.end_run();
            self.is_after_total = true;
        } else if text.starts_with("pass ") && std::mem::take(&mut self.is_after_total) {
            let is_ours = text.starts_with("pass  ") == (self.runner == Runner::Tape);
            self.summary = is_ours.then(TestCounts::default);
        }
        if let Some(summary) = &mut self.summary {
            let count = |label| after(text, label).unwrap_or(0);
            let counts = TestCounts {
                passed: count("pass "),
                failed: count("fail ").max(count("cancelled ")),
                skipped: count("skipped ").max(count("todo ")),
            };
            *summary = *summary + counts;
        }
        if text.starts_with("duration_ms ") {
            self.end_run();
        }
    }

    /// Such as `not ok 3 - adds`. Only a run with no suites has as many of these as it has tests.
    fn read_test(&mut self, line: &str) -> Option<()> {
        let text = line.trim_start();
        let (status, rest) = match text.strip_prefix("not ok ") {
            Some(rest) => (Status::Failed, rest),
            None => (Status::Passed, text.strip_prefix("ok ")?),
        };
        let (_, name) = rest.split_once(" - ")?;
        let run = &mut self.runs.current;
        let is_file = [".js", ".cjs", ".mjs", ".ts"]
            .iter()
            .any(|ending| name.ends_with(ending));
        match name.split_once(" # ") {
            Some((name, _)) => run.add(name, Status::Skipped),
            None if is_file && status == Status::Failed => run.add_broken(1),
            None => run.add(name, status),
        }
        Some(())
    }

    fn end_run(&mut self) {
        if let Some(mut summary) = self.summary.take() {
            let run = &mut self.runs.current;
            run.broken = run.broken.min(summary.failed);
            summary.failed -= run.broken;
            self.runs.end_run(summary);
        }
    }
}

impl Reader for Tap {
    fn read(&mut self, line: &str) -> bool {
        let remark = line.strip_prefix("# ").or(line.strip_prefix("ℹ "));
        let is_count = |text: &&str| {
            let mut words = text.split_whitespace().skip(1);
            words.next().and_then(number).is_some() && words.next().is_none()
        };
        if let Some(text) = remark.filter(is_count) {
            self.read_count(text);
            return true;
        }
        self.runner == Runner::Node && self.read_test(line).is_some()
    }

    fn take_runs(&mut self) -> Vec<Run> {
        self.end_run();
        self.runs.take()
    }
}
