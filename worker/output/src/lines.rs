//! Which lines of output say something.

use std::collections::HashSet;

use agentloop_text as text;

pub const MAX_LINE_BYTES: usize = 400;
pub const GAP: &str = "[…]";

/// A shorter run of known lines stays, since it shows where the lines around it belong.
const SHORTEST_DROPPED_RUN: usize = 3;

/// How much is kept of the source that a traceback quotes above a line that failed.
const QUOTED_LINES: usize = 10;

const FAILURES: [&str; 10] = [
    "Error", "error:", "error[", "FAIL", "ERROR", "panicked", "not ok", "✗", "×", "✖",
];
const HINTS: [&str; 5] = ["error", "fail", "assert", "expected", "exception"];
const NOISE_STARTS: [&str; 23] = [
    "Traceback (most recent",
    "Compiling ",
    "Downloaded ",
    "Downloading ",
    "Finished `",
    "Running tests/",
    "Running unittests ",
    "Doc-tests ",
    "test result: ok",
    "✓ ",
    "✔ ",
    "=== RUN",
    "--- PASS",
    "duration_ms",
    "# duration_ms",
    "# Subtest",
    "note: run with `RUST_BACKTRACE",
    "rootdir: ",
    "platform ",
    "plugins: ",
    "configfile: ",
    "cachedir: ",
    "type: 'test'",
];

pub fn is_failure(line: &str) -> bool {
    FAILURES.iter().any(|word| line.contains(word))
}

pub fn is_hint(line: &str) -> bool {
    HINTS.iter().any(|word| line.contains(word))
}

/// The lines that are not noise, each of a bounded length, and each once where it comes many times
/// in a row.
pub fn telling_lines(output: &str) -> Vec<String> {
    // A progress bar redraws its line after each carriage return.
    let lines: Vec<&str> = output.lines().map(last_drawing).collect();
    let has_failure = output.lines().any(is_failure);
    let mut kept = Vec::new();
    let mut is_in_warning = false;
    for (index, line) in lines.iter().enumerate() {
        // A compiler's warnings are beside the point where something has failed.
        let goes_on = line.starts_with(|first: char| first == ' ' || first.is_ascii_digit());
        is_in_warning = has_failure && line.starts_with("warning: ") || is_in_warning && goes_on;
        let next = lines.get(index + 1).unwrap_or(&"");
        let heads_passing_test = line.starts_with("# ") && next.starts_with("ok ");
        if line.starts_with(">   ") {
            shorten_quote(&mut kept);
        }
        if !is_in_warning && !heads_passing_test && !is_noise(line.trim()) {
            kept.push(shortened(without_rule(line)));
        }
    }
    shorten_summary(&mut kept);
    kept.chunk_by(|a, b| a == b).map(counted).collect()
}

/// Replaces each run of lines that the reader has had before, in `known` or earlier in the output.
/// That drops source code that a traceback quotes, and all that a second failure shares with the
/// first.
pub fn without_repeats(lines: &[String], known: &str) -> Vec<String> {
    let mut seen: HashSet<&str> = known.lines().map(str::trim).collect();
    let mut kept = Vec::new();
    let mut repeats: Vec<&String> = Vec::new();
    for line in lines {
        if seen.insert(line.trim()) {
            end_run(&mut repeats, &mut kept);
            kept.push(line.clone());
        } else {
            repeats.push(line);
        }
    }
    end_run(&mut repeats, &mut kept);
    kept
}

fn end_run(repeats: &mut Vec<&String>, kept: &mut Vec<String>) {
    if repeats.len() < SHORTEST_DROPPED_RUN {
        kept.extend(repeats.drain(..).cloned());
    } else {
        kept.push("[… as above]".into());
        repeats.clear();
    }
}

/// pytest ends by giving each failure again. Where it has given them in full, only their names
/// are new.
fn shorten_summary(lines: &mut Vec<String>) {
    let place_of = |title: &str| lines.iter().rposition(|line| line == title);
    let Some(start) = place_of("short test summary info") else {
        return;
    };
    if place_of("FAILURES").is_none() {
        return;
    }
    for line in lines.split_off(start).into_iter().skip(1) {
        if line.starts_with("FAILED ") {
            lines.extend(line.split(" - ").next().map(String::from));
        } else if !line.starts_with(' ') {
            lines.push(line);
        }
    }
}

/// pytest quotes a function from its start, however long it is. The quote is the end of `lines`.
fn shorten_quote(lines: &mut Vec<String>) {
    let quoted = lines
        .iter()
        .rev()
        .take_while(|line| line.starts_with("    "));
    let after_first = lines.len() - quoted.count() + 1;
    let kept_from = lines.len().saturating_sub(QUOTED_LINES);
    if after_first + 1 < kept_from {
        lines.splice(after_first..kept_from, [GAP.to_owned()]);
    }
}

fn last_drawing(line: &str) -> &str {
    line.trim_end().rsplit('\r').next().unwrap_or_default()
}

fn counted(run: &[String]) -> String {
    match run.len() {
        1 => run[0].clone(),
        times => format!("{} [{times} times]", run[0]),
    }
}

fn without_rule(line: &str) -> &str {
    if ["=====", "_____", "-----"]
        .iter()
        .any(|rule| line.starts_with(rule))
    {
        line.trim_matches(['=', '_', '-', ' '])
    } else {
        line
    }
}

fn shortened(line: &str) -> String {
    if line.len() <= MAX_LINE_BYTES {
        return line.into();
    }
    let end = &line[line.ceil_char_boundary(line.len() - 100)..];
    format!("{}{end}", text::shorten(line, 300))
}

fn is_noise(line: &str) -> bool {
    let is_rule_or_marker = line.chars().all(|c| "=-_~^.⎯| ".contains(c));
    let is_library_frame =
        line.starts_with("at ") && (line.contains("node:") || line.contains("node_modules/"));
    is_rule_or_marker
        || is_bare_address(line)
        || is_library_frame
        || NOISE_STARTS.iter().any(|start| line.starts_with(start))
        || is_passing_test(line)
        || is_coverage_row(line)
}

/// Such as `self = <shop.Cart object at 0x7f19>`.
fn is_bare_address(line: &str) -> bool {
    let Some((name, value)) = line.split_once(" = <") else {
        return false;
    };
    let words: Vec<&str> = value.split(' ').collect();
    !name.contains(' ') && matches!(words[..], [_, "object", "at", _])
}

fn is_passing_test(line: &str) -> bool {
    // TAP
    if let Some(rest) = line.strip_prefix("ok ") {
        return rest.starts_with(char::is_numeric);
    }
    // pytest
    if line.ends_with("%]")
        && let Some((start, _)) = line.rsplit_once(" [")
    {
        let marks = start.split_whitespace().next_back().unwrap_or_default();
        return marks == "PASSED" || marks.chars().all(|mark| ".sx".contains(mark));
    }
    // cargo
    let announces_tests = line.starts_with("running ") && line.contains(" test") && line.len() < 22;
    announces_tests || line.ends_with("... ok")
}

fn is_coverage_row(line: &str) -> bool {
    let second_cell = line.split('|').nth(1).unwrap_or_default();
    line.matches(" | ").count() >= 4 && second_cell.trim().parse::<f64>().is_ok()
}
