//! A text file as lines, which can be put together again byte for byte.
//!
//! The text comes from `text::decode`, like all text. Beside it each line keeps the bytes that it
//! came from. A line that is not replaced is written back from those, so even bytes that are not
//! valid in the file's encoding survive an edit elsewhere.

use std::ops::Range;
use std::time::{Duration, Instant};

use agentloop_text::{self as text, encode};
use encoding_rs::{Encoding, UTF_8};
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};

#[derive(Debug, Clone)]
struct Line {
    /// Without the line's end, or stray carriage returns before that.
    text: String,
    /// Without the line's end.
    bytes: Vec<u8>,
    end: &'static str,
}

#[derive(Debug, Clone)]
pub struct Document {
    bom: Vec<u8>,
    encoding: &'static Encoding,
    /// It is in some old code page, of which only ASCII can be read or written.
    is_legacy: bool,
    lines: Vec<Line>,
}

impl Document {
    /// `None` for a binary file.
    pub fn read(raw: &[u8]) -> Option<Self> {
        let decoded = text::decode(raw)?;
        let (encoding, bom_length) = Encoding::for_bom(raw).unwrap_or((UTF_8, 0));
        let (bom, mut rest) = raw.split_at(bom_length);
        let newline = encode("\n", encoding);

        let mut lines = Vec::new();
        for line in decoded.text.split_inclusive('\n') {
            let units = rest.chunks(newline.len()).position(|unit| unit == newline);
            let length = units.map_or(rest.len(), |units| (units + 1) * newline.len());
            let end = ["\r\n", "\n"]
                .into_iter()
                .find(|end| line.ends_with(end))
                .unwrap_or_default();
            lines.push(Line {
                text: line.trim_end_matches(['\r', '\n']).into(),
                bytes: rest[..length - end.len() * newline.len()].into(),
                end,
            });
            rest = &rest[length..];
        }
        let is_legacy = !decoded.is_exact && encoding == UTF_8;
        Some(Self {
            bom: bom.into(),
            encoding,
            is_legacy,
            lines,
        })
    }

    /// Without their ends.
    pub fn lines(&self) -> Vec<&str> {
        self.lines.iter().map(|line| line.text.as_str()).collect()
    }

    fn usual_end(&self) -> &'static str {
        let count = |end| self.lines.iter().filter(|line| line.end == end).count();
        if count("\r\n") > count("\n") {
            "\r\n"
        } else {
            "\n"
        }
    }

    /// Replaces some lines. A new line that reads the same as an old one keeps that one's bytes.
    pub fn splice(&mut self, range: Range<usize>, new: &[&str]) -> Result<(), &'static str> {
        let end = self.usual_end();
        let lacks_last_end = self.lines.last().is_some_and(|line| line.end.is_empty());
        let old = &self.lines()[range.clone()];
        let deadline = Instant::now() + Duration::from_millis(500);

        let mut lines = Vec::new();
        for step in capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline)) {
            if let DiffOp::Equal { old_index, len, .. } = step {
                lines.extend_from_slice(&self.lines[range.start + old_index..][..len]);
                continue;
            }
            for text in &new[step.new_range()] {
                if self.is_legacy && !text.is_ascii() {
                    return Err(
                        "it is not UTF-8, so only ASCII can be written to it, and lines \
                                with \u{fffd} must stay as they are",
                    );
                }
                lines.push(Line {
                    text: text.to_string(),
                    bytes: encode(text, self.encoding),
                    end,
                });
            }
        }
        self.lines.splice(range, lines);

        for line in self.lines.iter_mut().filter(|line| line.end.is_empty()) {
            line.end = end;
        }
        if lacks_last_end && let Some(last) = self.lines.last_mut() {
            last.end = "";
        }
        Ok(())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.bom.clone();
        for line in &self.lines {
            bytes.extend(&line.bytes);
            bytes.extend(encode(line.end, self.encoding));
        }
        bytes
    }
}
