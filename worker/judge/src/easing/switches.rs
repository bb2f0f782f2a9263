//! New words in code that make a check look away, such as `# type: ignore`.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use agentloop_project::{Content, Project};
use agentloop_proto::Result;
use agentloop_rules::is_test;
use agentloop_spec::RelPath;
use agentloop_text as text;

use crate::kinds::{self, KINDS, Switch};
use crate::pattern::pattern;

struct Found<'a> {
    switch: &'static Switch,
    /// What is replaced to take away its effect.
    word: Range<usize>,
    line: &'a str,
    /// What its line has before it.
    code: &'a str,
    /// From where it starts to the end of its line, which tells how much it silences.
    wording: &'a str,
    wording_starts: usize,
}

/// The switches on lines that the change removes. Each excuses a new one with the same wording,
/// since its line has only been edited or moved.
pub struct Moved(HashMap<String, usize>);

pub struct Defused {
    pub content: Content,
    pub found: Vec<String>,
}

impl Found<'_> {
    /// Whether both are comments on the same code, which may have been wrapped since.
    fn takes_place_of(&self, old: &Found) -> bool {
        let start = self.code.trim_end_matches(['(', '[', '{', ' ']);
        let is_wrapped = start.len() < self.code.len() && old.code.starts_with(start);
        !self.switch.is_about_environment
            && !start.is_empty()
            && (old.code == self.code || is_wrapped)
    }
}

impl Moved {
    pub fn in_change(project: &Project) -> Result<Self> {
        let base = project.unedited();
        let mut counts = HashMap::new();
        for path in project.edits.keys().filter(|path| kinds::is_source(path)) {
            let before = base.text(path)?.unwrap_or_default();
            let after = project.text(path)?.unwrap_or_default();
            for found in only_in(path, &before, &after) {
                *counts.entry(found.wording.to_owned()).or_default() += 1;
            }
        }
        Ok(Self(counts))
    }

    fn excuses(&mut self, found: &Found) -> bool {
        match self.0.get_mut(found.wording) {
            Some(left) if *left > 0 => {
                *left -= 1;
                true
            }
            _ => false,
        }
    }
}

/// The file with its new switches made harmless, if it has any.
pub fn defuse(project: &Project, path: &RelPath, moved: &mut Moved) -> Result<Option<Defused>> {
    let (true, Some(content)) = (kinds::is_source(path), project.file(path)?) else {
        return Ok(None);
    };
    let Some(after) = text::decode(&content.bytes) else {
        return Ok(None);
    };
    let before = project.unedited().text(path)?;
    let before = before.unwrap_or_default();
    let earlier = only_in(path, &before, &after.text);
    let mut defused = String::new();
    let mut lines = Vec::new();
    let mut done = 0;
    let mut line_number = 1;
    for found in only_in(path, &after.text, &before) {
        if found.word.start < done || moved.excuses(&found) {
            continue;
        }
        let mut replaced = found.word.clone();
        let mut replacement = match &found.switch.with {
            Some(with) => with.clone(),
            None => "x".repeat(replaced.len()),
        };
        let mut on_same_line = earlier.iter().filter(|old| found.takes_place_of(old));
        let is_reworded = |old: &Found| names_as_few_rules(found.wording, old.wording);
        if on_same_line.clone().any(is_reworded) {
            continue;
        }
        // A comment that was widened goes back to its old words.
        if let Some(old) = on_same_line.next()
            && found.wording_starts >= done
        {
            replaced = found.wording_starts..found.wording_starts + found.wording.len();
            replacement = old.wording.into();
        }
        let skipped = &after.text[done..replaced.start];
        line_number += skipped.matches('\n').count();
        defused += skipped;
        defused += &replacement;
        done = replaced.end;
        let shown = text::one_line(&project.hide_secrets(found.line), 160);
        lines.push(format!(
            "{path}:{line_number}: {}: {shown}",
            found.switch.does
        ));
        line_number += after.text[replaced].matches('\n').count();
    }
    if lines.is_empty() {
        return Ok(None);
    }
    defused += &after.text[done..];
    let content = Content {
        bytes: defused.into_bytes().into(),
        mode: content.mode,
    };
    Ok(Some(Defused {
        content,
        found: lines,
    }))
}

/// Whether a reworded switch still names the rules that it silences, and no more of them.
fn names_as_few_rules(new: &str, old: &str) -> bool {
    let names_rules = new.contains('[') || new.contains("noqa:");
    let count = |wording: &str| wording.matches([',', '#']).count();
    names_rules && count(new) <= count(old)
}

/// The switches of `code` on lines that `other` does not have as often, in order.
fn only_in<'a>(path: &RelPath, code: &'a str, other: &str) -> Vec<Found<'a>> {
    let mut known = HashMap::<&str, usize>::new();
    for line in other.lines() {
        *known.entry(line.trim()).or_default() += 1;
    }
    let mut all = switches_in(path, code);
    let mut old_lines = HashSet::new();
    all.retain(|found| {
        // One line may hold several.
        let place = found.line.as_ptr();
        if let Some(left) = known.get_mut(found.line)
            && *left > 0
            && old_lines.insert(place)
        {
            *left -= 1;
        }
        !old_lines.contains(&place)
    });
    all
}

fn switches_in<'a>(path: &RelPath, code: &'a str) -> Vec<Found<'a>> {
    let mut strings = None;
    let mut all = Vec::new();
    for switch in &KINDS.switches {
        if switch.is_about_environment && is_test(path) {
            continue;
        }
        for groups in pattern(&switch.pattern).captures_iter(code) {
            let start = groups.get_match().start();
            let Some(word) = groups.iter().skip(1).flatten().next() else {
                continue;
            };
            let strings = strings.get_or_insert_with(|| agentloop_syntax::strings(path, code));
            let is_quoted = strings.iter().any(|string| string.contains(&start));
            if is_quoted && !switch.is_about_environment {
                continue;
            }
            let line_start = code[..word.start()].rfind('\n').map_or(0, |at| at + 1);
            let line = code[line_start..].lines().next().unwrap_or_default();
            let (code_before, wording) = line.split_at(start.saturating_sub(line_start));
            all.push(Found {
                switch,
                word: word.range(),
                line: line.trim(),
                code: code_before.trim(),
                wording: wording.trim_end(),
                wording_starts: line_start + code_before.len(),
            });
        }
    }
    all.sort_by_key(|found| found.word.start);
    all
}
