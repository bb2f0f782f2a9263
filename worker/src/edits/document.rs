//! A text file as lines, which can be put together again byte for byte.

use std::borrow::Cow;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Encoding {
    /// UTF-8, or a legacy code page whose bytes are passed through.
    Bytes,
    Utf8WithBom,
    Utf16 {
        big_endian: bool,
    },
}

#[derive(Debug, Clone)]
struct Line {
    bytes: Vec<u8>,
    end: &'static str,
}

#[derive(Debug, Clone)]
pub struct Document {
    encoding: Encoding,
    lines: Vec<Line>,
}

impl Document {
    /// `None` for a binary file.
    pub fn read(raw: &[u8]) -> Option<Self> {
        let (encoding, bytes): (_, Cow<[u8]>) = match encoding_rs::Encoding::for_bom(raw) {
            Some((utf8, length)) if utf8 == encoding_rs::UTF_8 => {
                (Encoding::Utf8WithBom, raw[length..].into())
            }
            Some((utf16, length)) => {
                let text =
                    utf16.decode_without_bom_handling_and_without_replacement(&raw[length..])?;
                (
                    Encoding::Utf16 {
                        big_endian: utf16 == encoding_rs::UTF_16BE,
                    },
                    text.into_owned().into_bytes().into(),
                )
            }
            None => (Encoding::Bytes, raw.into()),
        };
        let split = |line: &[u8]| {
            let end = ["\r\n", "\n"]
                .into_iter()
                .find(|end| line.ends_with(end.as_bytes()))
                .unwrap_or_default();
            Line {
                bytes: line[..line.len() - end.len()].to_vec(),
                end,
            }
        };
        (!bytes.contains(&0)).then(|| Self {
            encoding,
            lines: bytes
                .split_inclusive(|byte| *byte == b'\n')
                .map(split)
                .collect(),
        })
    }

    /// The lines without their ends. Bytes that are not UTF-8 show as U+FFFD.
    pub fn lines(&self) -> Vec<Cow<'_, str>> {
        self.lines
            .iter()
            .map(|line| String::from_utf8_lossy(&line.bytes))
            .collect()
    }

    /// As a prompt shows it: every line ends in a newline.
    pub fn text(&self) -> String {
        self.lines().iter().flat_map(|line| [line, "\n"]).collect()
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
        let (end, lacks_last_end) = (
            self.usual_end(),
            self.lines.last().is_some_and(|line| line.end.is_empty()),
        );
        let shown = self.lines();
        let old: Vec<&str> = shown[range.clone()].iter().map(AsRef::as_ref).collect();
        let mut lines: Vec<_> = new
            .iter()
            .map(|text| Line {
                bytes: text.as_bytes().to_vec(),
                end,
            })
            .collect();
        let is_legacy = self
            .lines
            .iter()
            .any(|line| str::from_utf8(&line.bytes).is_err());
        let deadline = std::time::Instant::now() + std::time::Duration::from_millis(500);
        for step in similar::capture_diff_slices_deadline(
            similar::Algorithm::Myers,
            &old,
            new,
            Some(deadline),
        ) {
            if let similar::DiffOp::Equal {
                old_index,
                new_index,
                len,
            } = step
            {
                lines[new_index..][..len]
                    .clone_from_slice(&self.lines[range.start + old_index..][..len]);
            } else if is_legacy && !new[step.new_range()].iter().all(|text| text.is_ascii()) {
                return Err(
                    "it is not UTF-8, so only ASCII can be written to it, and lines with \u{fffd} must stay as they are",
                );
            }
        }
        self.lines.splice(range, lines);
        let count = self.lines.len();
        for (index, line) in self.lines.iter_mut().enumerate() {
            if index + 1 == count && lacks_last_end {
                line.end = "";
            } else if line.end.is_empty() {
                line.end = end;
            }
        }
        Ok(())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let bytes: Vec<u8> = self
            .lines
            .iter()
            .flat_map(|line| [&line.bytes, line.end.as_bytes()])
            .flatten()
            .copied()
            .collect();
        match self.encoding {
            Encoding::Bytes => bytes,
            Encoding::Utf8WithBom => ["\u{feff}".as_bytes(), &bytes].concat(),
            Encoding::Utf16 { big_endian } => {
                let units = [0xfeff].into_iter().chain(
                    String::from_utf8_lossy(&bytes)
                        .encode_utf16()
                        .collect::<Vec<_>>(),
                );
                units
                    .flat_map(if big_endian {
                        u16::to_be_bytes
                    } else {
                        u16::to_le_bytes
                    })
                    .collect()
            }
        }
    }
}
