//! What a model's change would lose or break without meaning to. The owner's `fix` and `refresh`
//! are not suspected of that.

use std::collections::HashSet;

use agentloop_project::{Project, differences};
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use agentloop_syntax::{new_fault, words};
use agentloop_text as text;

use crate::admission::Objection;
use crate::loss::Loss;
use crate::stand_in::{self, gist};

/// What is known of the model that made a change.
pub struct Author<'a> {
    /// Whether it knows all that it has replaced in a file.
    pub has_seen: &'a dyn Fn(&RelPath) -> bool,
    /// False for a command, which may as well have changed a file in place.
    pub writes_whole_files: bool,
    /// It has said that its code is valid, whatever a grammar makes of it.
    pub vouches_for_syntax: bool,
}

pub fn losses(before: &Project, after: &Project, author: &Author) -> Result<Vec<Objection>> {
    let mut moved = None;
    let mut objections = Vec::new();
    for path in differences(&before.edits, &after.edits) {
        // A file that is back as in the base has lost nothing.
        if !after.edits.contains_key(path) {
            continue;
        }
        let Some(old) = last_text(before, path)? else {
            continue;
        };
        let Some(new) = after.text(path)? else {
            continue;
        };
        // This takes several times the files' size, and a new file does not need it.
        let moved = match &moved {
            Some(moved) => moved,
            None => moved.insert(gained_lines(after)?),
        };
        // A quote is masked before it is cut short, since half a secret is not recognised.
        let loss = if !(author.has_seen)(path) && is_replaced(&old, &new, moved, author) {
            Some(Loss::Unseen)
        } else if let Some(remark) = stand_in::find(path, &old, &new, moved) {
            Some(Loss::StandIn(after.hide_secrets(&remark)))
        } else {
            let fault = new_fault(path, &old, &new);
            let fault = fault.filter(|fault| fault.is_certain || !author.vouches_for_syntax);
            fault.map(|fault| {
                let line = new.lines().nth(fault.line - 1).unwrap_or_default();
                Loss::Broken(fault, text::one_line(&after.hide_secrets(line), 120))
            })
        };
        objections.extend(loss.map(|loss| Objection::Loses(path.clone(), loss)));
    }
    Ok(objections)
}

/// Deleting a file first changes nothing about what writing it would replace.
fn last_text(project: &Project, path: &RelPath) -> Result<Option<String>> {
    let content = match project.file(path)? {
        Some(content) => Some(content),
        None => project.base.content(path)?,
    };
    Ok(content.and_then(|content| content.text()))
}

/// The gist of each line that a file has now, and did not have in the base. Code that moved is
/// among them.
fn gained_lines(project: &Project) -> Result<HashSet<String>> {
    let mut gained = HashSet::new();
    for path in project.edits.keys() {
        let old = project.base.content(path)?.and_then(|old| old.text());
        let old = old.unwrap_or_default();
        let old_lines: HashSet<&str> = old.lines().collect();
        let new = project.text(path)?.unwrap_or_default();
        gained.extend(
            new.lines()
                .filter(|line| !old_lines.contains(line))
                .map(gist),
        );
    }
    Ok(gained)
}

fn is_replaced(old: &str, new: &str, moved: &HashSet<String>, author: &Author) -> bool {
    let kept_lines: HashSet<String> = new.lines().map(gist).collect();
    let lines: Vec<String> = old
        .lines()
        .map(gist)
        .filter(|line| !line.is_empty())
        .collect();
    let is_lost = |line: &&String| !kept_lines.contains(*line) && !moved.contains(*line);
    let lost_lines = lines.iter().filter(is_lost).count();
    if author.writes_whole_files {
        return lost_lines > 0;
    }

    // A formatter or a renaming can touch most lines too, but it keeps most of the words.
    let old_words: HashSet<&str> = words(old).collect();
    let lost_words = old_words.difference(&words(new).collect()).count();
    lost_lines > 1 && lost_lines * 2 > lines.len() && lost_words * 3 > old_words.len()
}
