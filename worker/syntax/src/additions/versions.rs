//! Comparing two versions of a file.

use agentloop_spec::RelPath;

use super::alteration::Alteration;
use super::compare::{Tests, compare_files};
use crate::parse::parse;
use crate::shape::Shape;

/// The first thing that `after` does to a test file other than adding to it.
pub fn altered_test(path: &RelPath, before: &str, after: &str) -> Option<Alteration> {
    match (parse(path, before), parse(path, after)) {
        (Some(old), Some(new)) => {
            let old = Shape::of(&old, before);
            compare_files(&old, &Shape::of(&new, after), Tests::WholeFile).err()
        }
        _ => more_than_appended(before, after),
    }
}

/// The same for the tests inside a source file.
pub fn altered_inline_test(path: &RelPath, before: &str, after: &str) -> Option<Alteration> {
    if !before.contains("test") && !before.contains("Test") {
        return None;
    }
    let old = parse(path, before)?;
    let Some(new) = parse(path, after) else {
        return Some(Alteration {
            line: 1,
            what: "is too large for its tests to be compared".into(),
            within: None,
        });
    };
    let old = Shape::of(&old, before);
    compare_files(&old, &Shape::of(&new, after), Tests::Inline).err()
}

/// New lines may come at the end, or before the lines that close the file's outermost blocks. A
/// whole block may also follow one of those.
fn more_than_appended(before: &str, after: &str) -> Option<Alteration> {
    let old: Vec<&str> = before.trim_end().lines().map(str::trim_end).collect();
    let new: Vec<&str> = after.trim_end().lines().map(str::trim_end).collect();
    let mut rest = &old[..];
    let mut new_rest = &new[..];
    let mut is_between_blocks = false;
    while let ([line, later @ ..], [new_line, new_later @ ..]) = (rest, new_rest) {
        if line == new_line {
            is_between_blocks = *line == "}" || (is_between_blocks && line.is_empty());
            rest = later;
            new_rest = new_later;
        } else if is_between_blocks && let Some(length) = length_of_block(new_rest) {
            new_rest = &new_rest[length..];
        } else {
            break;
        }
    }
    let only_closes = |line: &&str| {
        let marks = line.trim_matches([' ', '\t', '}', ')', ';']);
        marks.is_empty() || marks == "end"
    };
    if rest.iter().all(only_closes) && new_rest.ends_with(rest) {
        return None;
    }
    Some(Alteration {
        line: new.len() - new_rest.len() + 1,
        what: "is not at the end or between two blocks, the only places to add to in this \
               language"
            .into(),
        within: None,
    })
}

/// The lines of one unindented block in braces at the start, or of one blank line.
fn length_of_block(lines: &[&str]) -> Option<usize> {
    if lines.first()?.is_empty() {
        return Some(1);
    }
    let block = &lines[..=lines.iter().position(|line| *line == "}")?];
    let count = |mark| {
        block
            .iter()
            .map(|line| line.matches(mark).count())
            .sum::<usize>()
    };
    // A directive or an open comment would reach the tests that follow.
    let has_directive = block.iter().any(|line| line.trim_start().starts_with('#'));
    let is_closed = count("{") == count("}") && count("/*") == count("*/");
    if has_directive || !is_closed {
        return None;
    }
    Some(block.len())
}
