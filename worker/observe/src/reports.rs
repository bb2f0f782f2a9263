//! Reading test runners' reports out of a command's output, by the formats in `runners.toml`.

use agentloop_proto::v1::TestCounts;
use agentloop_rules::runners::{self, ReportFormat, Tool};

use crate::names::Tests;
use crate::pattern::pattern;

#[derive(Debug, Clone, Default)]
pub struct Report {
    pub counts: TestCounts,
    /// Those of the failures that are not a test's own, such as a file that could not be loaded.
    pub broken: u32,
    /// The total that the runner gave, where it gives one.
    pub announced: u32,
    pub runners: Vec<&'static Tool>,
    /// Those that the runner named. What `broken` counts is not among them.
    pub tests: Tests,
    /// Whether `tests` has every test that ran.
    pub names_all: bool,
}

impl Report {
    pub fn tests_run(&self) -> u32 {
        self.counts.executed().saturating_sub(self.broken)
    }

    /// Adds one summary of a runner's.
    fn add(&mut self, format: &'static ReportFormat, summary: &str) {
        let skipped = sum_of(&format.skipped, summary).unwrap_or(0);
        let mut failed = sum_of(&format.failed, summary).unwrap_or(0);
        let mut broken = sum_of(&format.broken, summary).unwrap_or(0);
        let mut passed = sum_of(&format.passed, summary);
        if let Some(total) = sum_of(&format.total, summary) {
            self.announced = self.announced.saturating_add(total);
            let to_run = total.saturating_sub(skipped);
            let passed = *passed.get_or_insert(to_run.saturating_sub(failed));
            // A test that was announced and never reported has failed. Subtests can give more
            // failures than there are tests.
            let not_passed = to_run.saturating_sub(passed);
            broken = u32::from(not_passed == 0 && failed > 0);
            failed = not_passed;
        }
        let counts = TestCounts {
            passed: passed.unwrap_or(0),
            failed: failed.saturating_add(broken),
            skipped,
        };
        self.counts = self.counts + counts;
        self.broken = self.broken.saturating_add(broken);
    }

    /// Says whether the output has a summary in this format.
    fn add_all(&mut self, format: &'static ReportFormat, output: &str) -> bool {
        if !output.contains(&format.marker) {
            return false;
        }
        let summaries: Vec<_> = pattern(&format.report).find_iter(output).collect();
        for summary in &summaries {
            self.add(format, summary.as_str());
        }
        if !summaries.is_empty() && self.counts.failed > 0 {
            let not_tests = sum_of(&format.not_tests, output).unwrap_or(0);
            self.broken = self
                .broken
                .saturating_add(not_tests)
                .min(self.counts.failed);
        }
        !summaries.is_empty()
    }
}

/// The sum of all reports: those of the runner that the command names, or else of any that we know.
pub fn read(output: &str, named: Option<&'static Tool>) -> Option<Report> {
    let mut report = Report::default();
    for runner in runners::tools() {
        if named.is_some_and(|named| named.name != runner.name) {
            continue;
        }
        for format in &runner.reports {
            if (named.is_some() || !format.only_if_named) && report.add_all(format, output) {
                report.runners.push(runner);
                break;
            }
        }
    }
    if report.runners.is_empty() {
        None
    } else {
        Some(report)
    }
}

/// Adds up the number in each match, or counts the matches where the pattern has no number. `None`
/// if the format has no such pattern.
fn sum_of(source: &'static Option<String>, text: &str) -> Option<u32> {
    let mut sum = 0u32;
    for found in pattern(source.as_ref()?).captures_iter(text) {
        let number = match found.iter().skip(1).flatten().next() {
            // Digits fail to parse only when they are too many.
            Some(digits) => digits.as_str().parse().unwrap_or(u32::MAX),
            None => 1,
        };
        sum = sum.saturating_add(number);
    }
    Some(sum)
}

#[cfg(test)]
mod tests {
    use agentloop_disk as disk;
    use proptest::prelude::*;

    use super::*;

    /// A fixture is named after what it reports, such as `2-passed-1-failed-1-skipped.txt`.
    #[test]
    fn each_runner_has_fixtures_and_reads_them() {
        for runner in runners::tools().iter().filter(|tool| tool.is_runner()) {
            let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("fixtures/reports")
                .join(&runner.name);
            let names = disk::names_in(&folder);
            assert!(!names.is_empty(), "{} has no fixture", runner.name);
            for name in names {
                let output = std::fs::read_to_string(folder.join(&name)).unwrap();
                let numbers: Vec<u32> = name
                    .split('-')
                    .filter_map(|part| part.parse().ok())
                    .collect();
                let expected = TestCounts {
                    passed: numbers[0],
                    failed: numbers[1],
                    skipped: numbers[2],
                };
                assert_eq!(
                    read(&output, Some(runner)).map(|report| report.counts),
                    Some(expected),
                    "{}/{name}",
                    runner.name
                );
                if !name.contains("named") {
                    assert_eq!(
                        read(&output, None).map(|report| report.counts),
                        Some(expected),
                        "{}/{name} behind a wrapper",
                        runner.name
                    );
                }
            }
        }
    }

    #[test]
    fn a_test_binary_that_exits_early_has_failed() {
        let output = "running 1 test\ntest result: ok. 1 passed; 0 failed; 0 ignored; \
                      0 measured\n\nrunning 2 tests\n";
        assert_eq!(
            read(output, None).unwrap().counts,
            TestCounts {
                passed: 1,
                failed: 2,
                skipped: 0
            }
        );
    }

    const NOISE: &str = "(Ran [0-9]{1,12} tests in 1s\n\nOK( \\(skipped=[0-9]{1,12}\\))?\n\
                         |running [0-9]{1,12} tests\n|[0-9] passed in 1s\n|ก|\n){0,8}";

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn no_other_output_hides_a_failure(noise in NOISE) {
            let output = format!("{noise}\nRan 2 tests in 0.1s\n\nFAILED (failures=1)\n{noise}");
            prop_assert!(read(&output, None).unwrap().counts.failed > 0);
        }
    }
}
