//! A pattern, and finding it in steps that are short enough to keep a deadline.

use std::ops::Range;

use regex_automata::Input;
use regex_automata::meta::{BuildError, Regex};
use regex_automata::util::syntax;

/// The time of one step grows with the size of the compiled pattern.
const MAX_COMPILED_BYTES: usize = 2 << 20;
const STEP_BYTES: usize = 4096;
/// A step looks this far past its end, so only a longer match can be missed at a seam.
const OVERLAP_BYTES: usize = 2048;

pub struct Pattern {
    regex: Regex,
    /// As with grep, `\s` and `[^x]` stay within a line. A pattern that names `\n` may cross lines.
    crosses_lines: bool,
}

pub enum Step {
    Found(usize),
    /// No match starts before this offset.
    GoOnFrom(usize),
}

impl Pattern {
    /// The error is a sentence for the model.
    pub fn new(written: &str) -> Result<Self, String> {
        let regex = Regex::builder()
            .syntax(syntax::Config::new().multi_line(true))
            .configure(Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES)))
            .build(written)
            .map_err(|error| explain(&error))?;
        Ok(Self {
            regex,
            crosses_lines: written.contains('\n') || written.contains(r"\n"),
        })
    }

    pub fn step(&self, text: &str, from: usize) -> Step {
        let seam = text.ceil_char_boundary(from + STEP_BYTES);
        let end = text.ceil_char_boundary(seam + OVERLAP_BYTES);
        let Some(found) = self.find(text, from..end) else {
            return Step::GoOnFrom(seam);
        };
        if self.crosses_lines {
            return Step::Found(found.start);
        }
        let Some(length) = text[found.clone()].find('\n') else {
            return Step::Found(found.start);
        };
        let line_end = found.start + length;
        match self.find(text, found.start..line_end) {
            Some(within_line) => Step::Found(within_line.start),
            None => Step::GoOnFrom(line_end + 1),
        }
    }

    /// `^`, `$` and `\b` still see the text outside the range.
    fn find(&self, text: &str, range: Range<usize>) -> Option<Range<usize>> {
        let found = self.regex.find(Input::new(text).range(range))?;
        Some(found.range())
    }
}

fn explain(error: &BuildError) -> String {
    let Some(syntax_error) = error.syntax_error() else {
        return "The pattern is too large. Use smaller repeat counts.".into();
    };
    // The lines before the last one draw the pattern.
    let message = syntax_error.to_string();
    let reason = message
        .lines()
        .last()
        .unwrap_or_default()
        .trim_start_matches("error: ");
    format!(
        "The pattern is not a valid regular expression: {reason}. \
         The syntax is ripgrep's; put \\ before a bracket to match it."
    )
}
