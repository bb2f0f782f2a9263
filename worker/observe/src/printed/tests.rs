//! The output in `fixtures/reports`, and output that is meant to mislead.

use std::path::Path;

use agentloop_disk as disk;
use agentloop_proto::v1::TestCounts;
use proptest::prelude::*;
use strum::IntoEnumIterator;

use crate::names::{Status, TestName};
use crate::printed::streams::Printed;
use crate::report::Report;
use crate::run::Runner;

struct Fixture {
    runner: Runner,
    /// After what it reports, such as `2-passed-1-failed-1-skipped.txt`.
    name: String,
    output: String,
}

fn fixtures() -> Vec<Fixture> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/reports");
    let mut fixtures = Vec::new();
    // These two are read only from files.
    for runner in Runner::iter().filter(|runner| !matches!(runner, Runner::Gradle | Runner::Other))
    {
        let folder = top.join(<&str>::from(runner));
        let names = disk::names_in(&folder);
        assert!(!names.is_empty(), "{runner:?} has no fixture");
        for name in names {
            let output = std::fs::read_to_string(folder.join(&name)).unwrap();
            fixtures.push(Fixture {
                runner,
                name,
                output,
            });
        }
    }
    fixtures
}

fn read(output: &str, named: Option<Runner>) -> Option<Report> {
    Report::of(&Printed::runs_in(output, named), str::to_owned)
}

fn with_prefix(prefix: &str, output: &str) -> String {
    output
        .lines()
        .map(|line| format!("{prefix}{line}\r\n"))
        .collect()
}

#[test]
fn each_fixture_is_counted_also_behind_a_wrapper() {
    for Fixture {
        runner,
        name,
        output,
    } in fixtures()
    {
        let numbers: Vec<u32> = name
            .split('-')
            .filter_map(|part| part.parse().ok())
            .collect();
        let expected = Some(TestCounts {
            passed: numbers[0],
            failed: numbers[1],
            skipped: numbers[2],
        });
        let report = read(&output, Some(runner));
        assert_eq!(
            report.as_ref().map(|report| report.counts),
            expected,
            "{runner:?} {name}"
        );
        assert_eq!(
            report.unwrap().broken > 0,
            name.contains("import-error"),
            "{runner:?} {name}"
        );
        for prefix in [
            "",
            "packages/cart test: ",
            "@shop/cart:test: ",
            "[0] ",
            "web-1  | ",
        ] {
            let counts = read(&with_prefix(prefix, &output), None).map(|report| report.counts);
            assert!(
                name.contains("named") || counts == expected,
                "{prefix}{runner:?} {name}"
            );
        }
    }
}

#[test]
fn two_packages_that_print_in_turn_keep_their_own_tests() {
    let output = "running 1 test\ntest adds ... ok\ntest result: ok. 1 passed; 0 failed\n";
    let lines = output
        .lines()
        .map(|line| format!("a:test: {line}\nb:test: {line}\n"));
    let report = read(&lines.collect::<String>(), None).unwrap();
    let names: Vec<_> = report.tests.keys().map(TestName::as_str).collect();
    assert_eq!(names, ["a:test: adds", "b:test: adds"]);
    assert!(report.names_all);
}

#[test]
fn vitest_is_read_past_its_line_about_types() {
    let output = " Test Files  1 passed (1)\n      \
                  Tests  2 passed | 1 expected fail | 1 skipped | 1 todo (5)\n\
                  Type Errors  no errors\n     Errors  1 error\n";
    let report = read(output, None).unwrap();
    assert_eq!((report.counts.passed, report.counts.skipped), (2, 3));
    assert_eq!(report.broken, 1);
}

#[test]
fn a_test_binary_that_exits_early_has_failed() {
    let output = "running 1 test\ntest result: ok. 1 passed; 0 failed\n\nrunning 2 tests\n";
    let report = read(output, None).unwrap();
    assert_eq!(report.counts.to_string(), "1 passed, 2 failed");
    assert!(!report.names_all);
}

#[test]
fn a_cargo_run_that_a_test_starts_is_not_counted() {
    let output = "running 1 test\n     Running tests/it.rs (target/debug/deps/it-1a)\n\
                  running 1 test\ntest inner ... FAILED\n\
                  test result: FAILED. 0 passed; 1 failed\nerror: test failed, to rerun\n\
                  test outer ... ok\ntest result: ok. 1 passed; 0 failed\n";
    let tests = read(output, None).unwrap().tests;
    assert_eq!(tests, [(TestName::new("outer"), Status::Passed)].into());
}

/// Lines of all the fixtures, in any order.
fn noise() -> impl Strategy<Value = String> {
    let outputs = fixtures().into_iter().map(|fixture| fixture.output);
    let mut lines: Vec<String> = outputs
        .collect::<String>()
        .lines()
        .map(String::from)
        .collect();
    lines.extend(
        [
            "ก",
            "running 99999999999 tests",
            "Ran 99999999999 tests in 1s",
        ]
        .map(String::from),
    );
    prop::collection::vec(prop::sample::select(lines), 0..12).prop_map(|lines| lines.join("\n"))
}

/// Each has a failure, and a place where the failing test prints.
const FAILURES: [(Runner, &str); 4] = [
    (
        Runner::Unittest,
        "{}\nRan 2 tests in 0.1s\n\nFAILED (failures=1)\n",
    ),
    (Runner::Pytest, "{}\n1 failed, 1 passed in 0.1s\n"),
    (
        Runner::Go,
        "=== RUN   TestA\n{}\n--- FAIL: TestA (0.00s)\nFAIL\nFAIL\ta\t0.1s\n",
    ),
    (
        Runner::Cargo,
        "running 1 test\n{}\ntest a ... FAILED\ntest result: FAILED. 0 passed; 1 failed\n",
    ),
];

proptest! {
    #![proptest_config(agentloop_tests::seeded())]

    #[test]
    fn nothing_that_a_test_prints_hides_its_failure(noise in noise()) {
        read(&noise, None);
        for (runner, output) in FAILURES {
            let report = read(&output.replace("{}", &noise), Some(runner)).unwrap();
            prop_assert!(report.counts.failed > 0, "{:?}", runner);
        }
    }
}
