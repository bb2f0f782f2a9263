//! New bytes for an existing file. They keep its encoding and its line ends. An error reads as the
//! end of a sentence about the file.

use std::collections::BTreeSet;

use super::change::Edit;
use super::document::Document;
use super::matching::{self, Replacement};

pub fn replace_part(current: &[u8], edit: &Edit) -> Result<Vec<u8>, String> {
    let document = Document::read(current).ok_or("it is a binary file")?;
    let found = matching::find(
        &document.lines(),
        &plain(&edit.old),
        &plain(&edit.new),
        edit.is_lines,
    )?;
    replace(document, found)
}

pub fn replace_whole(current: &[u8], new: &str) -> Result<Vec<u8>, String> {
    let document = Document::read(current).ok_or("it is a binary file")?;
    let line_count = document.lines().len();
    // An empty file is shown as an empty body, and some models send it back as a blank line.
    if line_count == 0 && new.trim().is_empty() {
        return Ok(current.into());
    }
    let lines = plain(new).lines().map(String::from).collect();
    replace(
        document,
        Replacement {
            range: 0..line_count,
            lines,
        },
    )
}

fn plain(written: &str) -> String {
    let lines = written.trim_start_matches('\u{feff}').split('\n');
    Vec::from_iter(lines.map(|line| line.trim_end_matches('\r'))).join("\n")
}

fn replace(mut document: Document, replacement: Replacement) -> Result<Vec<u8>, String> {
    let lines: Vec<&str> = replacement.lines.iter().map(String::as_str).collect();
    document.splice(replacement.range, &lines)?;
    Ok(document.to_bytes())
}

/// Whether the text can only be a new version of all the file: it is no shorter, and has each of
/// the file's unindented lines.
pub fn is_whole_file(body: &str, file: &str) -> bool {
    let new: BTreeSet<&str> = body.lines().collect();
    let outline: Vec<&str> = file
        .lines()
        .filter(|line| line.starts_with(|c: char| !c.is_whitespace()))
        .collect();
    let is_no_shorter = body.lines().count() >= file.lines().count();
    is_no_shorter && !outline.is_empty() && outline.iter().all(|line| new.contains(line))
}

/// Whether a model has sent a patch where a file's content belongs.
pub fn is_diff(body: &str) -> bool {
    let mut start = body.trim_start().lines().take(6);
    let starts_like_one = ["--- ", "diff --git ", "@@ ", "*** Begin Patch"]
        .iter()
        .any(|mark| body.trim_start().starts_with(mark));
    starts_like_one && start.any(|line| line.starts_with("@@") || line.starts_with("+++ "))
}
