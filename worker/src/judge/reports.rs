//! Reading test runners' reports out of a command's output, by the formats in `runners.toml`.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use agentloop_proto::v1::TestCounts;
use agentloop_rules::runners;
use agentloop_rules::runners::{ReportFormat, Tool};
use regex::{Regex, RegexBuilder};

#[derive(Debug, Clone, Default)]
pub struct Report {
    pub counts: TestCounts,
    /// Those of the failures that are not a test's own, such as a file that could not be loaded.
    pub broken: u32,
    /// The total that the runner gave, where it gives one.
    pub announced: u32,
    pub runners: Vec<&'static Tool>,
}

impl Report {
    pub fn tests_run(&self) -> u32 {
        self.counts.executed().saturating_sub(self.broken)
    }
}

/// Compiles a built-in pattern when it is first needed. Most jobs need only a few.
pub fn pattern(source: &'static str) -> Regex {
    static COMPILED: LazyLock<Mutex<HashMap<&str, Regex>>> = LazyLock::new(Mutex::default);
    let compile = || {
        RegexBuilder::new(source)
            .multi_line(true)
            .build()
            .expect("built-in patterns are valid")
    };
    COMPILED
        .lock()
        .expect("no thread panics with the lock")
        .entry(source)
        .or_insert_with(compile)
        .clone()
}

/// The sum of all reports: those of the runner that the command names, or else of any that we know.
pub fn read(output: &str, named: Option<&'static Tool>) -> Option<Report> {
    let mut sum = Report::default();
    for runner in runners::tools()
        .iter()
        .filter(|tool| named.is_none_or(|named| named.name == tool.name))
    {
        let formats = runner.reports.iter().filter(|format| {
            (named.is_some() || !format.only_if_named) && output.contains(&format.marker)
        });
        let found = formats
            .map(|format| {
                (
                    format,
                    pattern(&format.report)
                        .find_iter(output)
                        .collect::<Vec<_>>(),
                )
            })
            .find(|(_, found)| !found.is_empty());
        let Some((format, found)) = found else {
            continue;
        };
        for (counts, broken) in found.iter().map(|report| count(format, report.as_str())) {
            (sum.counts, sum.broken) = (sum.counts + counts, sum.broken.saturating_add(broken));
        }
        let announced = found
            .iter()
            .filter_map(|report| sum_of(&format.total, report.as_str()));
        sum.announced = announced.fold(sum.announced, u32::saturating_add);
        let not_tests = if sum.counts.failed > 0 {
            sum_of(&format.not_tests, output).unwrap_or(0)
        } else {
            0
        };
        sum.broken = sum.broken.saturating_add(not_tests).min(sum.counts.failed);
        sum.runners.push(runner);
    }
    (!sum.runners.is_empty()).then_some(sum)
}

fn sum_of(source: &'static Option<String>, text: &str) -> Option<u32> {
    let regex = pattern(source.as_ref()?);
    let number = |found: regex::Captures| {
        found
            .iter()
            .skip(1)
            .flatten()
            .next()
            .map_or(1, |n| n.as_str().parse().unwrap_or(u32::MAX))
    };
    Some(
        regex
            .captures_iter(text)
            .map(number)
            .fold(0, u32::saturating_add),
    )
}

fn count(format: &'static ReportFormat, report: &str) -> (TestCounts, u32) {
    let sum = |source| sum_of(source, report);
    let [mut failed, skipped, mut broken] =
        [&format.failed, &format.skipped, &format.broken].map(|source| sum(source).unwrap_or(0));
    let to_run = sum(&format.total).map(|total| total.saturating_sub(skipped));
    let passed = sum(&format.passed).unwrap_or(to_run.unwrap_or(0).saturating_sub(failed));
    if let Some(to_run) = to_run {
        // A test that was announced and never reported has failed. Subtests can give more failures than there are tests.
        let own = to_run.saturating_sub(passed);
        (failed, broken) = (own, u32::from(own == 0 && failed > 0));
    }
    (
        TestCounts {
            passed,
            failed: failed.saturating_add(broken),
            skipped,
        },
        broken,
    )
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
        let output = "running 1 test\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n\nrunning 2 tests\n";
        assert_eq!(
            read(output, None).unwrap().counts,
            TestCounts {
                passed: 1,
                failed: 2,
                skipped: 0
            }
        );
    }

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn no_other_output_hides_a_failure(noise in "(Ran [0-9]{1,12} tests in 1s\n\nOK( \\(skipped=[0-9]{1,12}\\))?\n|running [0-9]{1,12} tests\n|[0-9] passed in 1s\n|ก|\n){0,8}") {
            let output = format!("{noise}\nRan 2 tests in 0.1s\n\nFAILED (failures=1)\n{noise}");
            prop_assert!(read(&output, None).unwrap().counts.failed > 0);
        }
    }
}
