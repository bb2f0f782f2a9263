//! Python's tests outside test files: doctests, and test functions in a file with another kind of
//! name.

use super::finding::{Finding, indentation};

struct Test<'a> {
    line_number: usize,
    /// Without their indentation, and without blank ones.
    lines: Vec<&'a str>,
}

/// Each test of the base that is different or gone.
pub fn changed(before: &str, after: &str, with_doctests: bool) -> Vec<Finding> {
    let now = tests_in(after, with_doctests);
    let mut findings = Vec::new();
    for test in tests_in(before, with_doctests) {
        if !now.iter().any(|kept| kept.lines == test.lines) {
            let what = format!("changes or removes a test: {}", test.lines[0]);
            findings.push(Finding::new(test.line_number, what));
        }
    }
    findings
}

fn tests_in(source: &str, with_doctests: bool) -> Vec<Test<'_>> {
    let lines: Vec<&str> = source.lines().collect();
    let mut tests = Vec::new();
    for (index, first) in lines.iter().enumerate() {
        let start = first.trim_start();
        let following = lines[index + 1..].iter();
        let is_example = with_doctests && start.starts_with(">>>");
        let length = if is_example {
            following.take_while(|line| continues_example(line)).count()
        } else if start.trim_start_matches("async ").starts_with("def test") {
            following
                .take_while(|line| line.trim().is_empty() || indentation(line) > indentation(first))
                .count()
        } else {
            continue;
        };
        let trimmed = lines[index..=index + length].iter().map(|line| line.trim());
        let lines: Vec<&str> = trimmed.filter(|line| !line.is_empty()).collect();
        if is_example || lines.iter().any(|line| line.contains("assert")) {
            tests.push(Test {
                line_number: index + 1,
                lines,
            });
        }
    }
    tests
}

fn continues_example(line: &str) -> bool {
    let line = line.trim_start();
    !line.is_empty()
        && ![">>>", "\"\"\"", "'''"]
            .iter()
            .any(|end| line.starts_with(end))
}
