//! `cargo test`. Each test binary announces its tests, names them as they end, and sums them up.

use agentloop_proto::v1::TestCounts;

use crate::names::Status;
use crate::printed::reader::{Reader, before, number};
use crate::run::{Run, Runner};

pub struct Cargo {
    is_named: bool,
    run: Run,
    has_begun: bool,
    /// The crate whose unit tests came last. Cargo does not say whose an integration test is.
    package: String,
    /// What stands before the names of the next binary's tests.
    target: String,
    binary: Option<Binary>,
}

struct Binary {
    run: Run,
    announced: u32,
    summary: Option<TestCounts>,
    /// How many runs that tests have started, and whose output is among ours, are open.
    nested: u32,
    is_past_results: bool,
    /// The latest list under `failures:`.
    failures: Vec<String>,
    is_in_list: bool,
    /// A test whose line has no result, because the test's own output came between.
    undecided: Option<String>,
}

impl Cargo {
    pub fn new(is_named: bool) -> Self {
        Self {
            is_named,
            run: Run::new(Runner::Cargo),
            has_begun: false,
            package: String::new(),
            target: String::new(),
            binary: None,
        }
    }

    /// Such as `Running unittests src/lib.rs (target/debug/deps/shop-1a2b)`.
    fn read_heading(&mut self, line: &str) -> Option<()> {
        if let Some(package) = line.strip_prefix("   Doc-tests ") {
            self.close_binary();
            self.target = format!("{package} > ");
            return Some(());
        }
        let rest = line.strip_prefix("     Running ")?.replace('\\', "/");
        let (source, binary) = rest.split_once(" (").unwrap_or(("", &rest));
        let binary = binary
            .split(' ')
            .find(|word| word.contains("/deps/"))
            .unwrap_or(binary);
        let name = binary.rsplit('/').next()?.rsplit_once('-')?.0;
        self.close_binary();
        if matches!(source, "unittests src/lib.rs" | "unittests src/main.rs") {
            self.package = format!("{name}/");
        }
        self.target = match source.trim_start_matches("unittests ") {
            "" => format!("{name}::"),
            source => format!("{}{source}::", self.package),
        };
        Some(())
    }

    fn read_error(&mut self, error: &str) -> bool {
        if error.starts_with("test failed") || error.starts_with("doctest failed") {
            let has_failure = self.binary.as_ref().is_some_and(Binary::has_failure);
            self.close_binary();
            // It has its own harness, or it failed after its summary.
            self.run.add_broken(u32::from(!has_failure));
            self.run.stopped_early = true;
        } else if number(error).is_some() && error.ends_with(" failed:") {
            // Only with --no-fail-fast does cargo list the targets that failed.
            self.run.stopped_early = false;
        } else if error.starts_with("could not compile") && (self.is_named || self.has_begun) {
            self.run.broken = self.run.broken.max(1);
        } else {
            return false;
        }
        true
    }

    fn close_binary(&mut self) {
        if let Some(binary) = self.binary.take() {
            let mut run = binary.close();
            for case in &mut run.cases {
                case.name = format!("{}{}", self.target, steady(&case.name));
            }
            for name in &mut run.under_way {
                *name = format!("{}{}", self.target, steady(name));
            }
            self.run.absorb(run);
        }
    }
}

impl Reader for Cargo {
    fn read(&mut self, line: &str) -> bool {
        let is_quoted = self
            .binary
            .as_ref()
            .is_some_and(Binary::is_showing_failures);
        if !is_quoted {
            if self.read_heading(line).is_some() {
                return true;
            }
            if let Some(error) = line.strip_prefix("error: ")
                && self.read_error(error)
            {
                return true;
            }
        }
        if !self.is_inside_a_run()
            && let Some(announced) = announcement(line)
        {
            self.close_binary();
            self.binary = Some(Binary::new(announced));
            self.has_begun = true;
            return true;
        }
        self.binary.as_mut().is_some_and(|binary| binary.read(line))
    }

    fn is_inside_a_run(&self) -> bool {
        self.binary
            .as_ref()
            .is_some_and(|binary| binary.summary.is_none())
    }

    fn take_runs(&mut self) -> Vec<Run> {
        self.close_binary();
        let run = std::mem::replace(&mut self.run, Run::new(Runner::Cargo));
        let is_a_report = self.has_begun || (self.is_named && run.broken > 0);
        if is_a_report { vec![run] } else { Vec::new() }
    }
}

impl Binary {
    fn new(announced: u32) -> Self {
        Self {
            run: Run::new(Runner::Cargo),
            announced,
            summary: None,
            nested: 0,
            is_past_results: false,
            failures: Vec::new(),
            is_in_list: false,
            undecided: None,
        }
    }

    fn is_showing_failures(&self) -> bool {
        self.is_past_results && self.summary.is_none()
    }

    fn has_failure(&self) -> bool {
        self.summary.is_none_or(|summary| summary.failed > 0)
    }

    fn read(&mut self, line: &str) -> bool {
        if announcement(line).is_some() {
            self.nested += 1;
        } else if line.starts_with("test result: ") {
            self.read_summary(line);
        } else if self.nested > 0 {
            return false;
        } else if line == "failures:" || line == "successes:" {
            self.is_past_results = true;
            self.is_in_list = line == "failures:";
            self.failures.clear();
        } else if self.is_past_results {
            self.read_list(line);
        } else {
            return self.read_result(line).is_some();
        }
        true
    }

    /// A test may have printed an earlier one, so a later one can still add failures.
    fn read_summary(&mut self, line: &str) {
        if self.nested > 0 {
            self.nested -= 1;
            return;
        }
        let failed_before = self.summary.map_or(0, |summary| summary.failed);
        self.summary = Some(TestCounts {
            passed: before(line, &["passed", "measured"]),
            failed: before(line, &["failed"]).max(failed_before),
            skipped: before(line, &["ignored"]),
        });
        self.is_in_list = false;
    }

    fn read_list(&mut self, line: &str) {
        match line.strip_prefix("    ") {
            Some(name) if self.is_in_list && self.failures.len() < self.announced as usize => {
                self.failures.push(name.into());
            }
            _ => self.is_in_list = false,
        }
    }

    fn read_result(&mut self, line: &str) -> Option<()> {
        let rest = line.strip_prefix("test ")?;
        if let Some((name, _)) = rest.split_once(" has been running for over ") {
            self.run.under_way.push(name.into());
            return Some(());
        }
        let (name, result) = rest.split_once(" ... ")?;
        let name = name.trim_end();
        let name = [" - should panic", " - compile fail", " - compile"]
            .iter()
            .find_map(|mode| name.strip_suffix(mode))
            .unwrap_or(name);
        self.run.under_way.retain(|slow| slow != name);
        self.undecided = None;
        let status = match result {
            "FAILED" => Status::Failed,
            _ if result == "ignored" || result.starts_with("ignored, ") => Status::Skipped,
            "ok" => Status::Passed,
            _ => {
                // The list of failures will tell if it is not so.
                self.undecided = Some(name.into());
                Status::Passed
            }
        };
        self.run.add(name, status);
        Some(())
    }

    fn close(mut self) -> Run {
        let mut run = self.run;
        self.failures.sort();
        let mut unseen = self.failures.clone();
        for case in &mut run.cases {
            if self.failures.binary_search(&case.name).is_ok() {
                case.status = Status::Failed;
                unseen.retain(|name| *name != case.name);
            }
        }
        for name in unseen {
            run.add(name, Status::Failed);
        }
        let mut summary = match self.summary {
            Some(summary) => summary,
            None => {
                run.stopped_early = true;
                run.under_way.extend(self.undecided.clone());
                if let Some(case) = run.cases.last_mut().filter(|_| self.undecided.is_some()) {
                    case.status = Status::Failed;
                }
                run.counts()
            }
        };
        // A test that was announced and never reported has failed.
        let reported = summary.executed().saturating_add(summary.skipped);
        let unreported = self.announced.saturating_sub(reported);
        summary.failed = summary.failed.saturating_add(unreported);
        if self.summary.is_none() && summary.failed == 0 {
            run.add_broken(1);
        } else if self.summary.is_none() && run.under_way.is_empty() {
            run.under_way
                .push(format!("({unreported} of its {} tests)", self.announced));
        }
        run.settle(summary);
        run
    }
}

fn announcement(line: &str) -> Option<u32> {
    let rest = line.strip_prefix("running ")?;
    let noun = rest.trim_start_matches(|character: char| character.is_ascii_digit());
    number(rest).filter(|_| matches!(noun, " test" | " tests"))
}

/// A documentation test's name ends in its line number.
fn steady(name: &str) -> String {
    match name.split_once("(line ") {
        Some((bare, _)) => bare.trim_end_matches([' ', '-']).replace('\\', "/"),
        None => name.into(),
    }
}

/// Leaves out the lines that `-q` would have.
pub fn as_quiet_cargo(output: &str) -> String {
    let is_loud = |line: &str| {
        let is_status = [
            "   Compiling ",
            "    Finished ",
            "     Running ",
            "   Doc-tests ",
        ]
        .iter()
        .any(|status| line.starts_with(status));
        is_status || (line.starts_with("test ") && line.ends_with(" ... ok\n"))
    };
    output
        .split_inclusive('\n')
        .filter(|line| !is_loud(line))
        .collect()
}
