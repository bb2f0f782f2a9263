//! What the readers of all formats have in common.

use agentloop_proto::v1::TestCounts;

use crate::run::{Run, Runner};

/// Keeps the memory bounded when a command prints summaries without end.
const MOST_RUNS: usize = 10_000;

pub trait Reader: Send {
    /// Says whether the line is of this format.
    fn read(&mut self, line: &str) -> bool;

    /// Whether tests are under way. What they print is then no other runner's report.
    fn is_inside_a_run(&self) -> bool {
        false
    }

    fn take_runs(&mut self) -> Vec<Run>;
}

/// For a format in which names come first, and a summary ends each run.
pub struct Summaries {
    pub current: Run,
    done: Vec<Run>,
}

impl Summaries {
    pub fn new(runner: Runner) -> Self {
        Self {
            current: Run::new(runner),
            done: Vec::new(),
        }
    }

    pub fn end_run(&mut self, summary: TestCounts) {
        self.current.settle(summary);
        self.keep_run();
    }

    /// Ends the run with just the tests that it has named.
    pub fn keep_run(&mut self) {
        let next = Run::new(self.current.runner);
        let run = std::mem::replace(&mut self.current, next);
        match self.done.get_mut(MOST_RUNS) {
            Some(last) => last.absorb(run),
            None => self.done.push(run),
        }
    }

    /// For lines that follow a summary.
    pub fn last(&mut self) -> Option<&mut Run> {
        self.done.last_mut()
    }

    /// Names that no summary followed are dropped.
    pub fn take(&mut self) -> Vec<Run> {
        std::mem::take(&mut self.done)
    }
}

/// The number at the start of the text.
pub fn number(text: &str) -> Option<u32> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    // Digits fail to parse only when they are too many.
    (digits > 0).then(|| text[..digits].parse().unwrap_or(u32::MAX))
}

/// The sum of the numbers before these words, as in `2 passed, 1 failed`.
pub fn before(line: &str, words: &[&str]) -> u32 {
    let mut sum = 0u32;
    for word in words {
        for (at, _) in line.match_indices(word) {
            let last_word = line[..at]
                .strip_suffix(' ')
                .and_then(|rest| rest.rsplit([' ', '(', '=']).next());
            sum = sum.saturating_add(last_word.and_then(number).unwrap_or(0));
        }
    }
    sum
}

/// The number after a label, as in `Passed:   2`.
pub fn after(line: &str, label: &str) -> Option<u32> {
    number(line.split_once(label)?.1.trim_start())
}

/// Without an ending such as ` (12 ms)` or ` 12ms`.
pub fn without_duration(name: &str) -> &str {
    let is_duration =
        |text: &str| number(text).is_some() && text.trim_end_matches(')').ends_with('s');
    for opening in [" (", " "] {
        if let Some((bare, ending)) = name.rsplit_once(opening)
            && is_duration(ending)
            && ending
                .trim_end_matches([')', 's', 'm', ' '])
                .parse::<f64>()
                .is_ok()
        {
            return bare;
        }
    }
    name
}
