//! A job's edits against its base, for a person to read. Unlike a patch, it also has the lines of a
//! file in UTF-16.

use agentloop_proto::Result;
use agentloop_proto::v1::{Edit, FileChange, Sources};
use agentloop_text::{self as text, Decoded};
use git2::{
    Delta, DiffDelta, DiffFile, DiffFindOptions, DiffLineType, DiffOptions, FileMode, Patch,
    Repository,
};

use crate::snapshot::diff::{compare, without_counts};
use crate::snapshot::store::Store;

const MAX_TEXT_BYTES: usize = 64 << 20;
/// With more added and deleted files, only one that has moved unchanged counts as renamed.
const MAX_FILES_COMPARED_IN_PAIRS: usize = 200;

pub struct ChangedFile {
    pub summary: FileChange,
    /// What the lines do not show.
    pub remarks: Vec<Remark>,
    /// The whole text after the change.
    pub text: String,
    /// Each hunk's lines, one after the other.
    pub lines: Vec<ChangedLine>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remark {
    RenamedFrom(String),
    /// Binary, or too large.
    NotText,
    /// Some bytes are shown as U+FFFD.
    NotUnicode,
    MadeExecutable,
    NoLongerExecutable,
    LineEnds,
    Encoding,
    /// The last line has gained or lost its end.
    LastLineEnd,
}

/// A line that is on both sides is unchanged.
pub struct ChangedLine {
    pub old_number: Option<u32>,
    pub new_number: Option<u32>,
    /// Without its end.
    pub text: String,
    pub starts_hunk: bool,
}

/// What `edits` make of the base, against what `earlier` make of it.
pub fn changed_files(
    store: &Store,
    sources: &Sources,
    earlier: &[Edit],
    edits: &[Edit],
) -> Result<Vec<ChangedFile>> {
    compare(store, sources, earlier, edits, |repo, changes| {
        let deltas = changes.deltas();
        let unpaired = deltas.filter(|it| it.status() != Delta::Modified).count();
        let mut options = DiffFindOptions::new();
        options.renames(true).rename_limit(unpaired + 1);
        options.exact_match_only(unpaired > MAX_FILES_COMPARED_IN_PAIRS);
        changes.find_similar(Some(&mut options))?;
        let files = changes.deltas().map(|delta| changed_file(repo, &delta));
        files.collect()
    })
}

fn changed_file(repo: &Repository, delta: &DiffDelta) -> Result<ChangedFile, git2::Error> {
    let mut file = ChangedFile {
        summary: without_counts(delta),
        remarks: Vec::new(),
        text: String::new(),
        lines: Vec::new(),
    };
    let (old, new) = (delta.old_file(), delta.new_file());
    let is_on_both_sides = old.exists() && new.exists();
    if delta.status() == Delta::Renamed {
        let earlier = String::from_utf8_lossy(old.path_bytes().unwrap_or_default());
        file.summary.change = "renamed".into();
        file.remarks.push(Remark::RenamedFrom(earlier.into()));
    }
    match [&old, &new].map(|side| side.mode() == FileMode::BlobExecutable) {
        [false, true] => file.remarks.push(Remark::MadeExecutable),
        [true, false] if new.exists() => file.remarks.push(Remark::NoLongerExecutable),
        _ => {}
    }
    let (Some(before), Some(after)) = (text_of(repo, &old)?, text_of(repo, &new)?) else {
        file.remarks.push(Remark::NotText);
        return Ok(file);
    };
    if !before.is_exact || !after.is_exact {
        file.remarks.push(Remark::NotUnicode);
    }
    let (before, after) = (before.text.into_owned(), after.text.into_owned());
    if is_on_both_sides && old.id() != new.id() {
        file.remarks.extend(unseen_difference(&before, &after));
    }
    file.lines = lines_between(&before, &after)?;
    for line in &file.lines {
        file.summary.lines_added += u32::from(line.old_number.is_none());
        file.summary.lines_removed += u32::from(line.new_number.is_none());
    }
    file.text = after;
    Ok(file)
}

/// Empty for a file that is absent.
fn text_of(repo: &Repository, file: &DiffFile) -> Result<Option<Decoded<'static>>, git2::Error> {
    if !file.exists() {
        return Ok(text::decode(b""));
    }
    let (size, _kind) = repo.odb()?.read_header(file.id())?;
    if size > MAX_TEXT_BYTES {
        return Ok(None);
    }
    let blob = repo.find_blob(file.id())?;
    Ok(text::decode(blob.content()).map(|decoded| Decoded {
        text: decoded.text.into_owned().into(),
        is_exact: decoded.is_exact,
    }))
}

/// For two files whose bytes differ.
fn unseen_difference(before: &str, after: &str) -> Option<Remark> {
    if before == after {
        Some(Remark::Encoding)
    } else if before.is_empty() || after.is_empty() {
        None
    } else if before.ends_with('\n') != after.ends_with('\n') {
        Some(Remark::LastLineEnd)
    } else {
        (before.contains("\r\n") != after.contains("\r\n")).then_some(Remark::LineEnds)
    }
}

fn lines_between(before: &str, after: &str) -> Result<Vec<ChangedLine>, git2::Error> {
    let mut options = DiffOptions::new();
    options.force_text(true).indent_heuristic(true);
    let (before, after) = (before.as_bytes(), after.as_bytes());
    let patch = Patch::from_buffers(before, None, after, None, Some(&mut options))?;
    let mut lines = Vec::new();
    for hunk in 0..patch.num_hunks() {
        for place in 0..patch.num_lines_in_hunk(hunk)? {
            let line = patch.line_in_hunk(hunk, place)?;
            // The other kinds are git's own words about a missing line end.
            if matches!(
                line.origin_value(),
                DiffLineType::Context | DiffLineType::Addition | DiffLineType::Deletion
            ) {
                let content = String::from_utf8_lossy(line.content());
                lines.push(ChangedLine {
                    old_number: line.old_lineno(),
                    new_number: line.new_lineno(),
                    text: content.lines().next().unwrap_or_default().into(),
                    starts_hunk: place == 0,
                });
            }
        }
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn each_line_is_the_one_that_its_number_names(
            before in "([abก]{0,2}\r?\n){0,30}[ab]?",
            after in "([abก]{0,2}\r?\n){0,30}[ab]?",
        ) {
            let changed = lines_between(&before, &after).unwrap();
            let mut growth = 0;
            for line in &changed {
                for (side, number) in [(&before, line.old_number), (&after, line.new_number)] {
                    if let Some(number) = number {
                        prop_assert_eq!(side.lines().nth(number as usize - 1), Some(&*line.text));
                    }
                }
                growth += i64::from(line.old_number.is_none()) - i64::from(line.new_number.is_none());
            }
            prop_assert_eq!(changed.is_empty(), before == after);
            prop_assert_eq!(growth, after.lines().count() as i64 - before.lines().count() as i64);
        }
    }
}
