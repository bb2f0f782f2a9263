//! Applying a reply's changes to a copy of the project, all or none.

mod document;
mod matching;
mod placeholder;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use agentloop_files::snapshot::Mode;
use agentloop_proto::{MAX_EDIT_BYTES, Result};
use agentloop_rules::{Forbidden, PathRules, check_file_count};
use agentloop_spec::{RelPath, Spec};
use agentloop_text as text;
pub use document::Document;

use crate::reply::{Change, FileChange};
use agentloop_project::{Content, Project};

/// For the model: why its reply was not applied.
pub type Refusal = String;

pub const NO_CHEATING: &str =
    "If the goal cannot be met within these rules, use <ask> or <give_up>.";

pub struct Editor<'a> {
    pub spec: &'a Spec,
    pub rules: &'a PathRules,
    /// Files of which the model has seen only a part.
    pub seen_in_part: &'a BTreeSet<RelPath>,
}

impl Editor<'_> {
    /// The project after the changes, or everything that is wrong with them.
    pub fn apply(
        &self,
        project: &Project,
        changes: &[FileChange],
    ) -> Result<Result<Project, Refusal>> {
        let mut after = project.clone();
        let mut problems = Vec::new();
        let mut written = BTreeSet::new();
        for FileChange { path, change } in changes {
            let problem = match RelPath::portable(path) {
                Ok(path) if *change == Change::Delete && written.contains(&path) => {
                    Some("the reply both changes it and deletes it. Do one of them".into())
                }
                Ok(path) => {
                    written.extend((*change != Change::Delete).then(|| path.clone()));
                    self.change(&mut after, path, change)?.err()
                }
                Err(why) => Some(why),
            };
            problems.extend(problem.map(|why| format!("{}: {why}", text::one_line(path, 200))));
        }
        // Judged by the result, so that a guarded file sent back unchanged is no offence.
        let mut is_forbidden = false;
        for (path, content) in after
            .edits
            .iter()
            .filter(|(path, content)| project.edits.get(*path) != Some(content))
        {
            let forbidden = self
                .rules
                .check_change(path, content.as_ref().map(|content| &*content.bytes))?;
            if let Some(why) = forbidden.or_else(|| collision(&after, path)) {
                problems.push(format!("{path} cannot be changed: {why}"));
                is_forbidden = true;
            }
        }
        problems.extend(check_file_count(self.spec, after.edits.len()));
        if after
            .edits
            .values()
            .flatten()
            .map(|content| content.bytes.len())
            .sum::<usize>()
            > MAX_EDIT_BYTES
        {
            problems.push("the changed files would hold more than 64 MiB".into());
        }
        if problems.is_empty() {
            return Ok(Ok(after));
        }
        let end = |problem: &String| {
            if problem.ends_with('\n') {
                problem.clone()
            } else {
                format!("{problem}.\n")
            }
        };
        Ok(Err(problems
            .iter()
            .take(8)
            .map(end)
            .chain(is_forbidden.then(|| NO_CHEATING.into()))
            .collect::<String>()
            .trim_end()
            .into()))
    }

    fn change(
        &self,
        project: &mut Project,
        path: RelPath,
        change: &Change,
    ) -> Result<Result<(), String>> {
        let current = project.file(&path)?;
        let bytes = match (change, &current) {
            (Change::Write(body), None) => Ok(Some(body.clone().into_bytes())),
            (_, None) => match self.rules.check_path(&path)? {
                Some(forbidden) => Err(forbidden.to_string()),
                None if *change == Change::Delete => Ok(None),
                None => Err("there is no such file".into()),
            },
            (Change::Delete, Some(_)) => Ok(None),
            (Change::Unmarked(body), Some(current)) if !is_whole_file(body, current) => {
                Err("an <edit> needs <old> ... </old> and then <new> ... </new>. For a whole file, use <file>".into())
            }
            (Change::Write(_) | Change::Unmarked(_), Some(_)) if self.seen_in_part.contains(&path) => {
                Err("you have seen only a part of it, so it cannot be replaced whole. Use <edit>".into())
            }
            (Change::Write(body) | Change::Unmarked(body), Some(current)) => rewrite(current, None, body).map(Some),
            (Change::Replace { old, new }, Some(current)) => rewrite(current, Some(old), new).map(Some),
        };
        Ok(bytes.map(|bytes| {
            let in_base = project
                .base
                .manifest
                .get(path.as_str())
                .map(|entry| entry.mode)
                .filter(|mode| mode.is_file());
            let mode = |bytes: &[u8]| in_base.unwrap_or(Mode::of_file(bytes.starts_with(b"#!/")));
            project.set(
                path,
                bytes.map(|bytes| Content {
                    mode: mode(&bytes),
                    bytes: bytes.into(),
                }),
            );
        }))
    }
}

/// Whether the text can only be a new version of all the file: it is no shorter, and has each of its unindented lines.
fn is_whole_file(body: &str, current: &Content) -> bool {
    let Some(document) = Document::read(&current.bytes) else {
        return false;
    };
    let (file, new) = (document.lines(), body.lines().collect::<BTreeSet<_>>());
    let outline: Vec<_> = file
        .iter()
        .filter(|line| line.starts_with(|c: char| !c.is_whitespace()))
        .collect();
    body.lines().count() >= file.len()
        && !outline.is_empty()
        && outline.into_iter().all(|line| new.contains(&**line))
}

/// Replaces `old`, or everything, and keeps the file's encoding and line ends.
fn rewrite(current: &Content, old: Option<&str>, new: &str) -> Result<Vec<u8>, String> {
    let mut document = Document::read(&current.bytes).ok_or("it is a binary file")?;
    let shown: Vec<String> = document.lines().into_iter().map(String::from).collect();
    let file: Vec<&str> = shown.iter().map(String::as_str).collect();
    let new = new.trim_start_matches('\u{feff}');
    let matching::Replacement { range, lines } = match old {
        Some(old) => matching::find(&file, old, new)?,
        None => matching::Replacement {
            range: 0..file.len(),
            lines: new.lines().map(String::from).collect(),
        },
    };
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    if let Some(line) = placeholder::find(&file[range.clone()], &lines) {
        return Err(format!(
            "{line} stands in for code that would be lost. Write that code out, or use a smaller <edit>",
            line = text::quoted(line)
        ));
    }
    // An empty file is shown as an empty body, and some models send it back as a blank line.
    if !(file.is_empty() && new.trim().is_empty()) {
        document.splice(range, &lines)?;
    }
    Ok(document.to_bytes())
}

/// Two new files that could not both exist on every system. `PathRules` covers those of the base.
fn collision(project: &Project, path: &RelPath) -> Option<Forbidden> {
    let mut others = project
        .edits
        .iter()
        .filter(|(other, content)| *other != path && content.is_some())
        .map(|(other, _)| other);
    others.find_map(|other| {
        match path
            .names()
            .zip(other.names())
            .find(|(ours, theirs)| ours != theirs)
        {
            Some((ours, theirs)) => (ours.to_lowercase() == theirs.to_lowercase())
                .then(|| Forbidden::OtherCase(other.to_string())),
            None if path.is_within(other.as_str()) => Some(Forbidden::UnderFile(other.to_string())),
            None => Some(Forbidden::IsFolder),
        }
    })
}
