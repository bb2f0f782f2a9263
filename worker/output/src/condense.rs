//! Fitting output into a budget.

use agentloop_text as text;

use crate::lines::{GAP, MAX_LINE_BYTES, is_failure, is_hint, telling_lines, without_repeats};

/// Within `budget` bytes: the end, where runners sum up; then the first failures with the lines
/// around them; then the start.
pub fn condense(output: &str, budget: usize) -> String {
    fit(&telling_lines(output), budget)
}

/// As [`condense`], for a reader who also has the text `known`, and needs nothing twice.
pub fn condense_beside(output: &str, known: &str, budget: usize) -> String {
    fit(&without_repeats(&telling_lines(output), known), budget)
}

fn fit(lines: &[String], budget: usize) -> String {
    let mut choice = Choice {
        lines,
        is_kept: vec![false; lines.len()],
        bytes: 0,
    };
    choice.keep(
        (0..lines.len()).rev(),
        (budget / 4).max(MAX_LINE_BYTES + 30),
    );
    for is_wanted in [is_failure, is_hint] {
        let places = (0..lines.len()).filter(|index| is_wanted(&lines[*index]));
        let around = places.flat_map(|index| index.saturating_sub(6)..lines.len().min(index + 9));
        choice.keep(around, budget * 9 / 10);
    }
    choice.keep(0..lines.len(), budget);
    choice.show()
}

struct Choice<'a> {
    lines: &'a [String],
    is_kept: Vec<bool>,
    bytes: usize,
}

impl Choice<'_> {
    /// Keeps these lines, in this order, until all the kept ones would exceed `up_to` bytes.
    fn keep(&mut self, indices: impl Iterator<Item = usize>, up_to: usize) {
        for index in indices {
            if self.is_kept[index] {
                continue;
            }
            let bytes = self.bytes + self.lines[index].len() + 1;
            if bytes > up_to {
                return;
            }
            self.is_kept[index] = true;
            self.bytes = bytes;
        }
    }

    fn show(&self) -> String {
        let mut shown = String::new();
        for (index, line) in self.lines.iter().enumerate() {
            if self.is_kept[index] {
                shown.extend([line, "\n"]);
            } else if index == 0 || self.is_kept[index - 1] {
                shown.extend([GAP, "\n"]);
            }
        }
        shown
    }
}

/// The one line that says best what went wrong.
pub fn gist(output: &str) -> String {
    let lines = telling_lines(output);
    let best = lines
        .iter()
        .find(|line| names_an_error(line))
        .or_else(|| lines.iter().find(|line| is_failure(line) || is_hint(line)))
        .or(lines.last());
    best.map(|line| text::one_line(line, 160))
        .unwrap_or_default()
}

fn names_an_error(line: &str) -> bool {
    let words = ["Error", "error:", "error[", "panicked"];
    let is_pytests_reason = line.starts_with("E   ");
    is_pytests_reason || words.iter().any(|word| line.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_passed_is_left_out() {
        let passed = "tests/test_a.py ..s.    [ 40%]\n# adds\nok 1 no error is thrown\n\
                      warning: unused\n --> src/a.rs:1:1\n\n";
        let failed = "tests/test_b.py .F [100%]\nnot ok 2 divides\n";
        assert_eq!(condense(&format!("{passed}{failed}"), 900), failed);
    }

    #[test]
    fn the_gist_of_a_plain_assert_is_not_pytests_banner() {
        let output = "=== FAILURES ===\n>   assert total() == 2\nE   assert 1 == 2\n1 failed\n";
        assert_eq!(gist(output), "E assert 1 == 2");
    }

    #[test]
    fn a_failure_in_the_middle_of_a_flood_is_kept() {
        let chatter = |from: u32| -> String {
            (from..from + 3000)
                .map(|number| format!("step {number}\n"))
                .collect()
        };
        let output = format!(
            "{}AssertionError: 1 != 2\n{}{}the end\n",
            chatter(0),
            chatter(3000),
            "same\n".repeat(50)
        );
        let short = condense(&output, 2000);
        assert!(
            short.len() < 2100 && short.starts_with("step 0\n"),
            "{short}"
        );
        assert!(short.ends_with("same [50 times]\nthe end\n"), "{short}");
        assert!(short.contains("step 2999\nAssertionError: 1 != 2\nstep 3000"));
        assert_eq!(gist(&output), "AssertionError: 1 != 2");
    }

    #[test]
    fn of_a_long_quoted_test_the_lines_before_the_failure_are_kept() {
        let steps = |from: u32| -> String {
            let numbers = from..50;
            numbers
                .map(|number| format!("        step({number})\n"))
                .collect()
        };
        let (start, end) = (
            "    def test_a(self):\n",
            ">       last()\nE       KeyError\n",
        );
        let output = format!(
            "self = <a.B object at 0x7f>\nn = 3\n{start}{}{end}",
            steps(0)
        );
        let expected = format!("n = 3\n{start}[…]\n{}{end}", steps(40));
        assert_eq!(condense(&output, 9000), expected);
    }

    #[test]
    fn a_summary_gives_the_reasons_only_if_nothing_else_has() {
        let summary = "===== short test summary info =====\n\
                       FAILED t.py::test_a - assert 1 == 2\n  + where 1 = f()\n1 failed\n";
        assert!(condense(summary, 900).contains("assert 1 == 2\n  + where 1 = f()"));
        let whole = format!("===== FAILURES =====\nE   assert 1 == 2\n{summary}");
        let expected = "FAILURES\nE   assert 1 == 2\nFAILED t.py::test_a\n1 failed\n";
        assert_eq!(condense(&whole, 900), expected);
    }

    #[test]
    fn quoted_source_and_what_failures_share_are_shown_once() {
        let source = "@cases(\n    1,\n    2,\n)\ndef test_a(n):\n";
        let frames = "a.py:3: in f\nb.py:9: in g\nc.py:1: in h\n";
        let output = format!("test_a[1]\n{source}E 1 != 0\n{frames}test_a[2]\nE 2 != 0\n{frames}");
        let expected = format!(
            "test_a[1]\n[… as above]\nE 1 != 0\n{frames}test_a[2]\nE 2 != 0\n[… as above]\n"
        );
        assert_eq!(condense_beside(&output, source, 900), expected);
    }
}
