//! A file's lines, each split into its code and what is only said beside it.

use std::ops::Range;

use agentloop_spec::RelPath;

use crate::nodes;
use crate::parse::{parse, walk};

#[derive(Default)]
pub struct SplitLine {
    pub code: String,
    /// Comments, docstrings and a bare `...`. A blank line inside one has its line end here.
    pub remark: String,
}

pub fn split_lines(path: &RelPath, text: &str) -> Vec<SplitLine> {
    let remarks = parsed_remarks(path, text).unwrap_or_else(|| guessed_remarks(path, text));
    let mut remarks = remarks.iter().peekable();
    let mut lines = Vec::new();
    let mut line = SplitLine::default();
    for (at, character) in text.char_indices() {
        while remarks.next_if(|remark| remark.end <= at).is_some() {}
        if remarks.peek().is_some_and(|remark| remark.contains(&at)) {
            line.remark.push(character);
        } else {
            line.code.push(character);
        }
        if character == '\n' {
            lines.push(std::mem::take(&mut line));
        }
    }
    lines.push(line);
    for line in &mut lines {
        if matches!(line.code.trim(), "..." | "…") {
            line.remark.insert_str(0, &std::mem::take(&mut line.code));
        }
    }
    lines
}

/// The bytes of the comments and docstrings, in order. `None` if the language is unknown.
pub fn parsed_remarks(path: &RelPath, text: &str) -> Option<Vec<Range<usize>>> {
    let tree = parse(path, text)?;
    let mut found = Vec::new();
    walk(&tree, |node| {
        let is_stub = node.kind() == "ellipsis"
            && node
                .parent()
                .is_some_and(|parent| parent.kind() == "expression_statement");
        let is_remark = nodes::is_prose(node) || is_stub;
        if is_remark {
            found.push(node.byte_range());
        }
        !is_remark
    });
    Some(found)
}

/// Without a grammar, a line is known by how it starts.
fn guessed_remarks(path: &RelPath, text: &str) -> Vec<Range<usize>> {
    let marks: &[&str] = match path.extension() {
        "md" | "mdx" | "rst" | "txt" | "adoc" => &["<!--", "...", "…", "[...", "[…"],
        "c" | "h" | "cc" | "cpp" | "hpp" | "css" | "scss" => &["//", "/*", "* ", "..."],
        _ => &[
            "#", "//", "/*", "<!--", "-- ", "; ", "{#", "{/*", "...", "…",
        ],
    };
    let mut found = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let said = line.trim();
        let is_aside = marks[0] == "<!--" && said.starts_with('(') && said.ends_with(')');
        if is_aside || marks.iter().any(|mark| said.starts_with(mark)) {
            found.push(start..start + line.len());
        }
        start += line.len();
    }
    found
}
