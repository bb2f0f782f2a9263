//! The telling parts of a command's output.

use agentloop_text as text;

const MAX_LINE_BYTES: usize = 400;
const FAILURES: [&str; 10] = [
    "Error", "error:", "error[", "FAIL", "ERROR", "panicked", "not ok", "✗", "×", "✖",
];
const HINTS: [&str; 5] = ["error", "fail", "assert", "expected", "exception"];

/// Rules, markers under a line, progress, coverage tables, and tests that passed.
fn is_noise(line: &str) -> bool {
    const STARTS: &str = "Traceback (most recent|Compiling |Downloaded |Downloading |Finished `|Running tests/|Running unittests |Doc-tests |\
                          test result: ok|✓ |✔ |=== RUN|--- PASS|duration_ms|# duration_ms|# Subtest|note: run with `RUST_BACKTRACE|\
                          rootdir: |platform |plugins: |configfile: |cachedir: |at node:|type: 'test'";
    let line = line.trim();
    let is_passing_tap = line
        .strip_prefix("ok ")
        .is_some_and(|rest| rest.starts_with(char::is_numeric));
    let marks = line
        .rsplit_once(" [")
        .filter(|_| line.ends_with("%]"))
        .and_then(|(start, _)| start.split_whitespace().next_back());
    line.chars().all(|c| "=-_~^.⎯| ".contains(c))
        || STARTS.split('|').any(|start| line.starts_with(start))
        || is_passing_tap
        || marks.is_some_and(|marks| {
            marks == "PASSED" || marks.chars().all(|mark| ".sx".contains(mark))
        })
        || line.ends_with("... ok")
        || line.starts_with("running ") && line.contains(" test") && line.len() < 22
        || line.starts_with("at ") && (line.contains("node:") || line.contains("node_modules/"))
        || line.matches(" | ").count() >= 4
            && line
                .split('|')
                .nth(1)
                .is_some_and(|cell| cell.trim().parse::<f64>().is_ok())
}

fn is_failure(line: &str) -> bool {
    FAILURES.iter().any(|word| line.contains(word))
}

fn is_hint(line: &str) -> bool {
    HINTS.iter().any(|word| line.contains(word))
}

/// Without noise, the headings of TAP tests that passed, and the compiler's warnings where something has failed.
fn telling_lines(output: &str) -> impl Iterator<Item = &str> {
    let has_failure = output.lines().any(is_failure);
    let mut in_warning = false;
    // A progress bar redraws its line after each carriage return.
    let lines = output
        .lines()
        .map(|line| line.trim_end().rsplit('\r').next().unwrap_or_default());
    let telling = lines
        .clone()
        .zip(lines.skip(1).chain([""]))
        .filter(move |(line, next)| {
            in_warning = has_failure && line.starts_with("warning: ")
                || in_warning && line.starts_with(|c: char| c == ' ' || c.is_ascii_digit());
            !(in_warning || is_noise(line) || line.starts_with("# ") && next.starts_with("ok "))
        });
    telling.map(|(line, _)| line)
}

fn tidy(output: &str) -> Vec<String> {
    let mut lines: Vec<(String, usize)> = Vec::new();
    for line in telling_lines(output) {
        let unruled = ["=====", "_____", "-----"]
            .iter()
            .find(|rule| line.starts_with(**rule))
            .map_or(line, |_| line.trim_matches(['=', '_', '-', ' ']));
        let line = match unruled.len() {
            ..=MAX_LINE_BYTES => unruled.into(),
            length => {
                format!(
                    "{}{}",
                    text::shorten(unruled, 300),
                    &unruled[unruled.ceil_char_boundary(length - 100)..]
                )
            }
        };
        match lines.last_mut() {
            Some((last, repeats)) if *last == line => *repeats += 1,
            _ => lines.push((line, 1)),
        }
    }
    lines
        .into_iter()
        .map(|(line, repeats)| {
            if repeats > 1 {
                format!("{line} [{repeats} times]")
            } else {
                line
            }
        })
        .collect()
}

/// Within `budget` bytes: the end, where runners sum up; then the first failures with the lines around them; then the start.
pub fn condense(output: &str, budget: usize) -> String {
    let lines = tidy(output);
    let mut kept = vec![false; lines.len()];
    let mut used = 0;
    let mut keep = |indices: &mut dyn Iterator<Item = usize>, up_to: usize| {
        for index in indices {
            let cost = if kept[index] {
                0
            } else {
                lines[index].len() + 1
            };
            if used + cost > up_to {
                break;
            }
            (kept[index], used) = (true, used + cost);
        }
    };
    keep(
        &mut (0..lines.len()).rev(),
        (budget / 4).max(MAX_LINE_BYTES + 30),
    );
    for is_wanted in [is_failure, is_hint] {
        let places = (0..lines.len()).filter(|index| is_wanted(&lines[*index]));
        keep(
            &mut places.flat_map(|index| index.saturating_sub(6)..lines.len().min(index + 9)),
            budget * 9 / 10,
        );
    }
    keep(&mut (0..lines.len()), budget);
    let numbered: Vec<_> = lines.iter().zip(kept).collect();
    let show = |run: &[(&String, bool)]| match run[0].1 {
        true => run.iter().flat_map(|(line, _)| [line, "\n"]).collect(),
        false => "[…]\n".to_owned(),
    };
    numbered.chunk_by(|a, b| a.1 == b.1).map(show).collect()
}

/// The one line that says best what went wrong.
pub fn gist(output: &str) -> String {
    let lines = tidy(output);
    let names_error = |line: &&String| {
        ["Error", "error:", "error[", "panicked"]
            .iter()
            .any(|word| line.contains(word))
    };
    let line = lines
        .iter()
        .find(names_error)
        .or_else(|| lines.iter().find(|line| is_failure(line) || is_hint(line)))
        .or(lines.last());
    line.map(|line| text::one_line(line, 160))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_passed_is_left_out() {
        let passed = "tests/test_a.py ..s.    [ 40%]\n# adds\nok 1 no error is thrown\nwarning: unused\n --> src/a.rs:1:1\n\n";
        assert_eq!(
            condense(
                &format!("{passed}tests/test_b.py .F [100%]\nnot ok 2 divides\n"),
                900
            ),
            "tests/test_b.py .F [100%]\nnot ok 2 divides\n"
        );
    }

    #[test]
    fn a_failure_in_the_middle_of_a_flood_is_kept() {
        let chatter = |from: u32| {
            (from..from + 3000)
                .map(|number| format!("step {number}\n"))
                .collect::<String>()
        };
        let output = format!(
            "{}AssertionError: 1 != 2\n{}{}the end\n",
            chatter(0),
            chatter(3000),
            "same\n".repeat(50)
        );
        let short = condense(&output, 2000);
        assert!(
            short.len() < 2100
                && short.starts_with("step 0\n")
                && short.ends_with("same [50 times]\nthe end\n"),
            "{short}"
        );
        assert!(short.contains("step 2999\nAssertionError: 1 != 2\nstep 3000"));
        assert_eq!(gist(&output), "AssertionError: 1 != 2");
    }
}
