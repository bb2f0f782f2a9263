//! A patch as styled lines.

use agentloop_proto::v1::FileChange;
use agentloop_text as text;

const MAX_LINES: usize = 5000;
const MAX_LINE_BYTES: usize = 2000;
const FILE_HEADER: &str = "diff --git ";

/// Its name is its class in the style sheet.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Style {
    File,
    Hunk,
    Add,
    Del,
    Same,
}

pub struct DiffLine {
    pub style: Style,
    pub text: String,
}

/// The job's whole change. Git escapes Thai names in a patch, so headings take their names from the
/// list of files, which has the same order.
pub fn of_job(patch: &[u8], files: &[FileChange]) -> Vec<DiffLine> {
    let mut lines = styled_lines(patch);
    let headings = lines.iter_mut().filter(|line| line.style == Style::File);
    for (heading, file) in headings.zip(files) {
        heading.text = format!(
            "{}  ({}, +{} −{})",
            file.path, file.change, file.lines_added, file.lines_removed
        );
    }
    lines
}

/// One round's change, from its event.
pub fn of_round(patch: &str) -> Vec<DiffLine> {
    let mut lines = styled_lines(patch.as_bytes());
    for line in &mut lines {
        line.text = line.text.trim_start_matches(FILE_HEADER).to_owned();
    }
    lines
}

/// Leaves out the lines of git's own between a file's heading and its first hunk. A patch may join
/// files in any encodings, so each line is decoded by itself.
fn styled_lines(patch: &[u8]) -> Vec<DiffLine> {
    let mut source = patch.split_inclusive(|byte| *byte == b'\n');
    let mut lines = Vec::new();
    let mut is_before_hunk = false;
    for bytes in source.by_ref().take(MAX_LINES) {
        let style = style_of(bytes);
        match style {
            Style::File => is_before_hunk = true,
            Style::Hunk => is_before_hunk = false,
            _ if is_before_hunk => continue,
            _ => {}
        }
        lines.push(DiffLine {
            style,
            text: shown_text(bytes),
        });
    }
    if source.next().is_some() {
        lines.push(DiffLine {
            style: Style::Hunk,
            text: "The rest is left out here; `ctl diff --full` has it all.".into(),
        });
    }
    lines
}

fn style_of(line: &[u8]) -> Style {
    if line.starts_with(FILE_HEADER.as_bytes()) {
        return Style::File;
    }
    match line.first() {
        Some(b'+') => Style::Add,
        Some(b'-') => Style::Del,
        Some(b'@') => Style::Hunk,
        _ => Style::Same,
    }
}

fn shown_text(line: &[u8]) -> String {
    let Some(decoded) = text::decode(line) else {
        return "(binary)".into();
    };
    let without_end = decoded.text.lines().next().unwrap_or_default();
    text::printable(&text::shorten(without_end, MAX_LINE_BYTES))
}
