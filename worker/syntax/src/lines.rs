//! A text that is addressed by line. Lines count from 1.

use std::borrow::Cow;
use std::ops::RangeInclusive;

/// A run of lines, with both ends.
pub type Span = RangeInclusive<usize>;

pub struct Lines<'a> {
    text: Cow<'a, str>,
    /// Where each line starts, and then where the text ends.
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        let text = text.into();
        let mut starts = vec![0];
        starts.extend(text.match_indices('\n').map(|(at, _)| at + 1));
        if starts.last() != Some(&text.len()) {
            starts.push(text.len());
        }
        Self { text, starts }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn all(&self) -> Span {
        1..=self.count()
    }

    /// Without its line end. Empty if there is no such line.
    pub fn line(&self, number: usize) -> &str {
        self.slice(&(number..=number)).trim_end_matches('\n')
    }

    /// Those of the lines that exist.
    pub fn slice(&self, span: &Span) -> &str {
        let span = self.clamp(span);
        if span.is_empty() {
            return "";
        }
        &self.text[self.starts[span.start() - 1]..self.starts[*span.end()]]
    }

    pub fn bytes(&self, span: &Span) -> usize {
        self.slice(span).len()
    }

    pub fn clamp(&self, span: &Span) -> Span {
        (*span.start()).max(1)..=(*span.end()).min(self.count())
    }

    pub fn is_blank(&self, number: usize) -> bool {
        self.line(number).trim().is_empty()
    }

    /// Without blank lines at either end.
    pub fn trim(&self, span: &Span) -> Span {
        let mut first = *span.start();
        let mut last = *span.end();
        while first <= last && self.is_blank(first) {
            first += 1;
        }
        while first <= last && self.is_blank(last) {
            last -= 1;
        }
        first..=last
    }
}
