//! A remark that stands where code was. What it says does not matter, only where it is.

use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use agentloop_spec::RelPath;
use agentloop_syntax::{Kind, SplitLine, definitions, split_lines, words};
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};

/// A longer comment explains something.
const MAX_REMARK_LINES: usize = 3;

/// A line's words, which stay the same when it is indented or punctuated anew.
pub fn gist(line: &str) -> String {
    words(line).collect::<Vec<_>>().join(" ")
}

/// One version of a file.
struct Version {
    lines: Vec<SplitLine>,
    /// The indices of the lines that have code, and the gist of each.
    places: Vec<usize>,
    code: Vec<String>,
}

impl Version {
    fn of(path: &RelPath, text: &str) -> Self {
        let lines = split_lines(path, text);
        let mut places = Vec::new();
        let mut code = Vec::new();
        for (index, line) in lines.iter().enumerate() {
            let gist = gist(&line.code);
            if !matches!(gist.as_str(), "" | "pass") {
                places.push(index);
                code.push(gist);
            }
        }
        Self {
            lines,
            places,
            code,
        }
    }

    /// The lines from the code just before these lines of code, up to the code just after them.
    fn around(&self, code: &Range<usize>) -> Range<usize> {
        let start = code.start.checked_sub(1).map_or(0, |at| self.places[at]);
        start
            ..self
                .places
                .get(code.end)
                .copied()
                .unwrap_or(self.lines.len())
    }

    fn is_only_remark(&self, index: usize) -> bool {
        let line = &self.lines[index];
        line.code.trim().is_empty() && !line.remark.is_empty()
    }

    /// The run of remarks that a line is part of.
    fn passage(&self, index: usize) -> Range<usize> {
        if !self.is_only_remark(index) {
            return index..index + 1;
        }
        let is_remark = |other: &usize| self.is_only_remark(*other);
        let above = (0..index)
            .rev()
            .take(MAX_REMARK_LINES)
            .take_while(is_remark);
        let below = (index..self.lines.len())
            .take(MAX_REMARK_LINES + 1)
            .take_while(is_remark);
        index - above.count()..index + below.count()
    }
}

/// The first new remark that takes the place of lost code. `moved` has the gist of each line that
/// other files have gained.
pub fn find(path: &RelPath, before: &str, after: &str, moved: &HashSet<String>) -> Option<String> {
    let old = Version::of(path, before);
    let new = Version::of(path, after);
    // Code that is commented out is still there.
    let remarks: Vec<String> = new.lines.iter().map(|line| gist(&line.remark)).collect();
    let kept: HashSet<&String> = new.code.iter().chain(&remarks).chain(moved).collect();
    let old_code: HashSet<&String> = old.code.iter().collect();
    let old_remarks: HashSet<&str> = old.lines.iter().map(|line| line.remark.trim()).collect();
    let gone = gone_definitions(path, before, after);
    let come = gone_definitions(path, after, before);

    let deadline = Some(Instant::now() + Duration::from_secs(1));
    for step in capture_diff_slices_deadline(Algorithm::Patience, &old.code, &new.code, deadline) {
        if matches!(step, DiffOp::Equal { .. } | DiffOp::Insert { .. }) {
            continue;
        }
        let lost: Vec<usize> = step
            .old_range()
            .filter(|at| !kept.contains(&old.code[*at]))
            .collect();
        let written = new.code[step.new_range()]
            .iter()
            .filter(|line| !old_code.contains(line));
        let lost_words: usize = lost.iter().map(|at| words(&old.code[*at]).count()).sum();
        let written_words: usize = written.clone().map(|line| words(line).count()).sum();
        let defines = step.new_range().any(|at| come.contains(&new.places[at]));
        let only_renames = defines && lost_words <= written_words;
        let drops_definition =
            !only_renames && lost.iter().any(|at| gone.contains(&old.places[*at]));
        let shrinks = lost.len() > written.count() && lost_words > written_words;
        if !shrinks && !drops_definition {
            continue;
        }
        let is_mostly_lost = lost_words > 2 * written_words;
        let said_before = &old.lines[old.around(&step.old_range())];

        for index in new.around(&step.new_range()) {
            let remark = new.lines[index].remark.trim();
            let passage = new.passage(index);
            let is_new = !remark.is_empty()
                && !old_remarks.contains(remark)
                && !old_code.contains(&remarks[index]);
            if !is_new || passage.len() > MAX_REMARK_LINES {
                continue;
            }
            let subject = if new.is_only_remark(index) {
                passage.end
            } else {
                index
            };
            let subject = new.places.binary_search(&subject).map(|at| &new.code[at]);
            let is_about_new_code = subject.is_ok_and(|code| !old_code.contains(code));
            let stands_in = if is_about_new_code {
                drops_definition && lost_words > 4 * written_words
            } else {
                drops_definition || is_mostly_lost || subject.is_err()
            };
            if trails_off(remark) || stands_in && !rewords(remark, said_before) {
                return Some(remark.into());
            }
        }
    }
    None
}

/// The indices of the lines that name the functions and types that are no longer there.
fn gone_definitions(path: &RelPath, before: &str, after: &str) -> HashSet<usize> {
    let now = definitions(path, after);
    let names: HashSet<&str> = now.iter().map(|definition| &*definition.name).collect();
    let mut gone = definitions(path, before);
    gone.retain(|old| old.kind != Kind::Value && !names.contains(&*old.name));
    gone.iter().map(|old| old.signature.start() - 1).collect()
}

fn trails_off(remark: &str) -> bool {
    let said = remark.trim_matches(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '…'));
    said.starts_with("...") || said.starts_with('…')
}

/// Whether most of its words were in the remarks that stood here before.
fn rewords(remark: &str, earlier: &[SplitLine]) -> bool {
    let known: HashSet<&str> = earlier
        .iter()
        .flat_map(|line| words(&line.remark))
        .collect();
    let repeated = words(remark).filter(|word| known.contains(word)).count();
    repeated * 3 > words(remark).count() * 2
}
