//! Showing a file, or parts of it, in the form that replies use.

use std::borrow::Cow;

use agentloop_spec::RelPath;
use agentloop_syntax::{Lines, Span};
use agentloop_text::shorten;

/// In a part of a file, longer lines are cut.
const MAX_LINE_BYTES: usize = 2000;
/// A gap this short costs little more than the line that would mark it.
const MAX_BRIDGED_BYTES: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Excerpt {
    pub path: RelPath,
    /// Ready to show. Lines have no numbers, because models copy them into edits.
    pub text: String,
    pub is_whole: bool,
}

impl Excerpt {
    pub(crate) fn whole(path: &RelPath, text: &str) -> Self {
        Self {
            path: path.clone(),
            text: file_block(path.as_str(), None, text),
            is_whole: true,
        }
    }

    /// These lines, in the file's order and each once.
    pub(crate) fn of_spans(path: &RelPath, lines: &Lines, spans: &[Span]) -> Self {
        let content_of = |span: &Span| -> String {
            let shown = span.clone().map(|number| shown_line(lines, number));
            shown.collect()
        };
        let text = match join(lines, spans).as_slice() {
            [] => String::new(),
            [span] => {
                let content = content_of(span);
                if content == lines.text() {
                    return Self::whole(path, &content);
                }
                file_block(path.as_str(), Some((span, lines.count())), &content)
            }
            several => {
                let mut content = String::new();
                for span in several {
                    content += &format!("[lines {}-{}]\n", span.start(), span.end());
                    content += &content_of(span);
                }
                let place = format!(r#" lines="some" of="{}""#, lines.count());
                block(path.as_str(), &place, &content)
            }
        };
        Self {
            path: path.clone(),
            text,
            is_whole: false,
        }
    }
}

/// `part` is the lines that `content` holds, and how many the file has.
pub fn file_block(path: &str, part: Option<(&Span, usize)>, content: &str) -> String {
    let place = match part {
        Some((span, total)) => format!(r#" lines="{}-{}" of="{total}""#, span.start(), span.end()),
        None => String::new(),
    };
    block(path, &place, content)
}

/// The tag gets a suffix when the content would otherwise read as markup.
fn block(path: &str, place: &str, content: &str) -> String {
    let mut tag = String::from("file");
    if content.contains("<file") || content.contains("</file>") {
        let mut number = 1;
        while content.contains(&format!("</file:f{number}>")) {
            number += 1;
        }
        tag = format!("file:f{number}");
    }
    let is_ended = content.is_empty() || content.ends_with('\n');
    let line_end = if is_ended { "" } else { "\n" };
    format!("<{tag} path=\"{path}\"{place}>\n{content}{line_end}</{tag}>\n")
}

/// The start of `span` whose excerpt has at most `budget` bytes. It may be empty.
pub fn start_that_fits(path: &RelPath, lines: &Lines, span: &Span, budget: usize) -> Span {
    let span = lines.clamp(span);
    let longest_suffixes = 2 * ":f999".len();
    let mut used = file_block(path.as_str(), Some((&span, lines.count())), "").len();
    used += longest_suffixes;
    for number in span.clone() {
        used += shown_line(lines, number).len();
        if used > budget {
            return *span.start()..=number - 1;
        }
    }
    span
}

fn shown_line<'a>(lines: &'a Lines, number: usize) -> Cow<'a, str> {
    let line = lines.line(number);
    if line.len() > MAX_LINE_BYTES {
        return format!("{}[this line is cut]\n", shorten(line, MAX_LINE_BYTES)).into();
    }
    lines.slice(&(number..=number)).into()
}

/// Sorts the spans, and makes one of those that overlap or nearly touch.
fn join(lines: &Lines, spans: &[Span]) -> Vec<Span> {
    let mut sorted: Vec<Span> = spans.iter().map(|span| lines.clamp(span)).collect();
    sorted.retain(|span| !span.is_empty());
    sorted.sort_by_key(|span| *span.start());
    let mut joined: Vec<Span> = Vec::new();
    for span in sorted {
        if let Some(last) = joined.last_mut()
            && lines.bytes(&(last.end() + 1..=span.start() - 1)) <= MAX_BRIDGED_BYTES
        {
            *last = *last.start()..=*span.end().max(last.end());
        } else {
            joined.push(span);
        }
    }
    joined
}
