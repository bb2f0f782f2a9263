//! The telling parts of a command's output.

use agentloop_proto::text;

const MAX_LINE_BYTES: usize = 400;
const TROUBLE: [&str; 10] =
    ["error", "fail", "assert", "panicked", "expected", "exception", "not ok", "actual", "✗", "×"];

/// Rules, markers under a line, progress, and tests that passed.
fn is_noise(line: &str) -> bool {
    const STARTS: [&str; 14] = [
        "Traceback (most recent",
        "Compiling ",
        "Downloaded ",
        "Downloading ",
        "✓ ",
        "✔ ",
        "=== RUN",
        "--- PASS",
        "duration_ms",
        "# duration_ms",
        "note: run with `RUST_BACKTRACE",
        "rootdir: ",
        "platform ",
        "plugins: ",
    ];
    let line = line.trim();
    line.chars().all(|c| "=-_~^.⎯ ".contains(c))
        || STARTS.iter().any(|start| line.starts_with(start))
        || line.ends_with("... ok")
        || line.contains(" PASSED ") && line.ends_with("%]")
        || line.contains("(node:") && line.ends_with(')')
        || line.starts_with("at node:")
}

fn is_trouble(line: &str) -> bool {
    let lower = line.to_lowercase();
    TROUBLE.iter().any(|word| lower.contains(word))
}

fn tidy(output: &str) -> Vec<String> {
    let mut lines: Vec<(String, usize)> = Vec::new();
    // A progress bar redraws its line after each carriage return.
    for line in output
        .lines()
        .map(|line| line.trim_end().rsplit('\r').next().unwrap_or_default())
        .filter(|line| !is_noise(line))
    {
        let unruled = ["=====", "_____", "-----"]
            .iter()
            .find(|rule| line.starts_with(**rule))
            .map_or(line, |_| line.trim_matches(['=', '_', '-', ' ']));
        let line = match unruled.len() {
            ..=MAX_LINE_BYTES => unruled.into(),
            length => {
                format!("{}{}", text::shorten(unruled, 300), &unruled[unruled.ceil_char_boundary(length - 100)..])
            }
        };
        match lines.last_mut() {
            Some((last, repeats)) if *last == line => *repeats += 1,
            _ => lines.push((line, 1)),
        }
    }
    lines
        .into_iter()
        .map(|(line, repeats)| if repeats > 1 { format!("{line} [{repeats} times]") } else { line })
        .collect()
}

/// Within `budget` bytes: the end, where runners sum up; then the first failures with the lines around them; then the start.
pub fn condense(output: &str, budget: usize) -> String {
    let lines = tidy(output);
    let mut kept = vec![false; lines.len()];
    let mut used = 0;
    let mut keep = |indices: &mut dyn Iterator<Item = usize>, up_to: usize| {
        for index in indices {
            let cost = if kept[index] { 0 } else { lines[index].len() + 1 };
            if used + cost > up_to {
                break;
            }
            (kept[index], used) = (true, used + cost);
        }
    };
    keep(&mut (0..lines.len()).rev(), (budget / 4).max(MAX_LINE_BYTES + 30));
    let trouble = (0..lines.len()).filter(|index| is_trouble(&lines[*index]));
    keep(&mut trouble.flat_map(|index| index.saturating_sub(6)..lines.len().min(index + 9)), budget * 9 / 10);
    keep(&mut (0..lines.len()), budget);
    let numbered: Vec<_> = lines.iter().zip(kept).collect();
    let show = |run: &[(&String, bool)]| match run[0].1 {
        true => run.iter().flat_map(|(line, _)| [line, "\n"]).collect(),
        false => format!("[{} left out]\n", text::count(run.len(), "line")),
    };
    numbered.chunk_by(|a, b| a.1 == b.1).map(show).collect()
}

/// The one line that says best what went wrong.
pub fn gist(output: &str) -> String {
    let lines = tidy(output);
    let names_error = |line: &&String| ["Error", "error:", "error[", "panicked"].iter().any(|word| line.contains(word));
    let line = lines.iter().find(names_error).or_else(|| lines.iter().find(|line| is_trouble(line))).or(lines.last());
    line.map(|line| text::one_line(line, 160)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_in_the_middle_of_a_flood_is_kept() {
        let chatter = |from: u32| (from..from + 3000).map(|number| format!("step {number}\n")).collect::<String>();
        let output = format!("{}AssertionError: 1 != 2\n{}{}the end\n", chatter(0), chatter(3000), "same\n".repeat(50));
        let short = condense(&output, 2000);
        assert!(
            short.len() < 2100 && short.starts_with("step 0\n") && short.ends_with("same [50 times]\nthe end\n"),
            "{short}"
        );
        assert!(short.contains("step 2999\nAssertionError: 1 != 2\nstep 3000"));
        assert_eq!(gist(&output), "AssertionError: 1 != 2");
    }
}
