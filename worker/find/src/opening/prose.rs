//! Telling comments and docstrings from code. Long ones would crowd out the code that matters.

use agentloop_syntax::{Lines, Outline, Span};

/// Leaving out less would not pay for the tags that mark the gap.
const LONG_BYTES: usize = 300;
/// Of a long comment, this many lines are always shown.
const LEAD_LINES: usize = 2;

pub struct Prose {
    is_prose: Vec<bool>,
    /// The lines of long comments, after their lead.
    is_skipped: Vec<bool>,
    /// The bytes that are not skipped, up to and with each line.
    brief_bytes: Vec<usize>,
}

impl Prose {
    pub fn of(lines: &Lines, outline: &Outline) -> Self {
        let mut is_prose = vec![false; lines.count() + 2];
        for span in &outline.prose {
            is_prose[lines.clamp(span)].fill(true);
        }
        let mut is_skipped = vec![false; lines.count() + 2];
        for run in runs(lines.all(), |line| is_prose[line]) {
            // The last line stays, so that a docstring or a block comment is seen to end.
            let middle = run.start() + LEAD_LINES..=run.end() - 1;
            if lines.bytes(&middle) > LONG_BYTES {
                is_skipped[middle].fill(true);
            }
        }
        let mut brief_bytes = vec![0];
        for line in lines.all() {
            let own = if is_skipped[line] {
                0
            } else {
                lines.bytes(&(line..=line))
            };
            brief_bytes.push(brief_bytes[line - 1] + own);
        }
        Self {
            is_prose,
            is_skipped,
            brief_bytes,
        }
    }

    pub fn has(&self, line: usize) -> bool {
        self.is_prose[line]
    }

    /// The span without the middle of its long comments.
    pub fn brief(&self, span: &Span) -> Vec<Span> {
        runs(span.clone(), |line| !self.is_skipped[line])
    }

    pub fn brief_bytes(&self, span: &Span) -> usize {
        if span.is_empty() {
            return 0;
        }
        self.brief_bytes[*span.end()] - self.brief_bytes[span.start() - 1]
    }
}

fn runs(within: Span, belongs: impl Fn(usize) -> bool) -> Vec<Span> {
    let mut runs: Vec<Span> = Vec::new();
    for line in within.filter(|line| belongs(*line)) {
        match runs.last_mut() {
            Some(run) if run.end() + 1 == line => *run = *run.start()..=line,
            _ => runs.push(line..=line),
        }
    }
    runs
}
