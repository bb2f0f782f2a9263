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

/// New lines may come at the end, or before the lines that close the file's outermost blocks.
fn more_than_appended(before: &str, after: &str) -> Option<Alteration> {
    let old: Vec<&str> = before.trim_end().lines().map(str::trim_end).collect();
    let new: Vec<&str> = after.trim_end().lines().map(str::trim_end).collect();
    let same = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let rest = &old[same..];
    let only_closes = |line: &&str| {
        let marks = line.trim_matches([' ', '\t', '}', ')', ';']);
        marks.is_empty() || marks == "end"
    };
    if rest.iter().all(only_closes) && new[same..].ends_with(rest) {
        return None;
    }
    Some(Alteration {
        line: same + 1,
        what: "is not at the end, the only place to add to in this language".into(),
        within: None,
    })
}
