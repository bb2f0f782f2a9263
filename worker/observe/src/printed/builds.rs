//! dotnet, Maven and Gradle. Their tests are named in report files; the output has the counts, and
//! tells of what did not compile or crashed.

use agentloop_proto::v1::TestCounts;

use crate::names::Status;
use crate::printed::reader::{Reader, Summaries, after};
use crate::run::{Run, Runner};

/// Adds a run that has no test, if something broke after the last summary.
fn with_what_broke(runs: &mut Summaries) -> Vec<Run> {
    if runs.current.broken > 0 || runs.current.stopped_early {
        runs.end_run(TestCounts::default());
    }
    runs.take()
}

pub struct Dotnet {
    runs: Summaries,
    /// A summary that has each count on a line of its own.
    summary: Option<TestCounts>,
}

impl Dotnet {
    pub fn new() -> Self {
        Self {
            runs: Summaries::new(Runner::Dotnet),
            summary: None,
        }
    }

    fn counts_in(line: &str) -> TestCounts {
        let count = |labels: [&str; 2]| labels.iter().find_map(|label| after(line, label));
        TestCounts {
            passed: count(["Passed:", "succeeded:"]).unwrap_or(0),
            failed: count(["Failed:", "failed:"]).unwrap_or(0),
            skipped: count(["Skipped:", "skipped:"]).unwrap_or(0),
        }
    }

    fn end_summary(&mut self) {
        if let Some(summary) = self.summary.take() {
            self.runs.end_run(summary);
        }
    }

    /// Such as `  Failed Shop.Cart.Adds [3 ms]`.
    fn read_test(&mut self, line: &str) -> Option<()> {
        let (word, rest) = line.strip_prefix("  ")?.split_once(' ')?;
        let status = match word {
            "Passed" => Status::Passed,
            "Failed" => Status::Failed,
            _ => return None,
        };
        let (name, _) = rest.strip_suffix("s]")?.rsplit_once(" [")?;
        self.runs.current.add(name, status);
        Some(())
    }
}

impl Reader for Dotnet {
    fn read(&mut self, line: &str) -> bool {
        if let Some(summary) = &mut self.summary {
            if line.starts_with(' ') && line.contains(": ") {
                *summary = *summary + Self::counts_in(line);
                return true;
            }
            self.end_summary();
        }
        let verdicts = ["Passed! ", "Failed! ", "Skipped! ", "Test summary: "];
        // Microsoft.Testing.Platform reports through MSBuild, which indents its lines.
        let text = line.strip_prefix("  ").unwrap_or(line);
        if verdicts.iter().any(|verdict| text.starts_with(verdict)) && line.contains("kipped:") {
            self.runs.end_run(Self::counts_in(line));
        } else if line.starts_with("Total tests: ") || line.starts_with("Test run summary: ") {
            self.summary = Some(TestCounts::default());
        } else if line.starts_with("Test Run Aborted") || line.contains("): error CS") {
            self.runs.current.broken = 1;
        } else {
            return self.read_test(line).is_some();
        }
        true
    }

    fn take_runs(&mut self) -> Vec<Run> {
        self.end_summary();
        with_what_broke(&mut self.runs)
    }
}

pub struct Maven {
    runs: Summaries,
    /// The class whose tests are under way.
    class: Option<String>,
}

impl Maven {
    pub fn new() -> Self {
        Self {
            runs: Summaries::new(Runner::Maven),
            class: None,
        }
    }

    fn read_summary(&mut self, text: &str) {
        self.class = None;
        // Each class has such a line too.
        if text.contains("Time elapsed") {
            return;
        }
        let count = |label| after(text, label).unwrap_or(0);
        let failed = count("Failures:").saturating_add(count("Errors:"));
        let skipped = count("Skipped:");
        let passed = count("Tests run:")
            .saturating_sub(failed)
            .saturating_sub(skipped);
        self.runs.end_run(TestCounts {
            passed,
            failed,
            skipped,
        });
    }
}

impl Reader for Maven {
    fn read(&mut self, line: &str) -> bool {
        let levels = ["[INFO] ", "[WARNING] ", "[ERROR] "];
        let logged = levels.iter().find_map(|level| line.strip_prefix(level));
        let text = logged.unwrap_or(line);
        if text.starts_with("Tests run: ") && text.contains("Errors: ") {
            self.read_summary(text);
            return true;
        }
        if logged.is_none() {
            return false;
        }
        let run = &mut self.runs.current;
        if let Some(class) = text.strip_prefix("Running ") {
            self.class = Some(class.into());
        } else if text.starts_with("COMPILATION ERROR") || text.contains("forked VM terminated") {
            run.broken = 1;
        } else if text.ends_with(". SKIPPED") {
            run.stopped_early = true;
        } else {
            return false;
        }
        true
    }

    fn take_runs(&mut self) -> Vec<Run> {
        if let Some(class) = self.class.take() {
            self.runs.current.broken = 1;
            self.runs.current.under_way.push(class);
        }
        with_what_broke(&mut self.runs)
    }
}

/// Gradle prints counts only when a test has failed, so they are no report to go by.
pub struct Gradle(Summaries);

impl Gradle {
    pub fn new() -> Self {
        Self(Summaries::new(Runner::Gradle))
    }
}

impl Reader for Gradle {
    fn read(&mut self, line: &str) -> bool {
        let has_not_compiled = line.starts_with("> Compilation ");
        let has_crashed = line.starts_with("> Process 'Gradle Test Executor");
        if has_not_compiled || has_crashed {
            self.0.current.add_broken(1);
        }
        has_not_compiled || has_crashed
    }

    fn take_runs(&mut self) -> Vec<Run> {
        with_what_broke(&mut self.0)
    }
}
