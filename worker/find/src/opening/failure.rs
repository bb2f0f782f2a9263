//! Reading the checks' output, whichever runner wrote it.

use std::sync::LazyLock;

use agentloop_project::Project;
use agentloop_spec::RelPath;
use regex::Regex;
use rustc_hash::FxHashMap;

use super::words::names;

/// Of a longer output, the start and the end are read.
const MAX_BYTES: usize = 200_000;
const MAX_LINE_BYTES: usize = 1000;
const MAX_PLACES: usize = 300;

/// `a.py:3`, `File "a b.py", line 3`, `a.ts(3,1)`, `a.cs:line 3`, or a path alone.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#"File "([^"]+)", line ([0-9]+)"#;
    let bare = r#"([^ \t"'`()<>:,=]+\.[A-Za-z][A-Za-z0-9]*)(?:(?::|:line |\()([0-9]+))?"#;
    Regex::new(&format!("{quoted}|{bare}")).expect("the pattern is valid")
});

/// A file of the project that a text mentions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place<'a> {
    pub path: &'a RelPath,
    pub line: Option<usize>,
}

pub struct Failure<'a> {
    /// Without the lines about tests that passed.
    pub lines: Vec<&'a str>,
    /// In the order of the output, each once.
    pub places: Vec<Place<'a>>,
}

impl<'a> Failure<'a> {
    pub fn read(project: &'a Project, output: &'a str) -> Self {
        let (start, rest) = output.split_at(output.floor_char_boundary(MAX_BYTES / 2));
        let end = &rest[rest.ceil_char_boundary(rest.len().saturating_sub(MAX_BYTES / 2))..];
        let mut lines = Vec::new();
        for line in start.lines().chain(end.lines()) {
            let line = line[..line.floor_char_boundary(MAX_LINE_BYTES)].trim();
            if !line.is_empty() && !tells_of_a_pass(line) {
                lines.push(line);
            }
        }
        Self {
            places: places_in(project, &lines),
            lines,
        }
    }

    /// The lines that may name a failed test.
    pub fn verdicts(&self) -> impl Iterator<Item = &'a str> {
        self.lines.iter().copied().filter(|line| {
            let marks = ["___", "---- ", "×", "✗", "✖", "●", "not ok ", "Failed "];
            marks.iter().any(|mark| line.starts_with(mark))
                || names(line).any(|name| matches!(name, "FAIL" | "FAILED" | "ERROR"))
        })
    }
}

fn tells_of_a_pass(line: &str) -> bool {
    let starts = [
        "✓",
        "✔",
        "√",
        "ok ",
        "PASS",
        "--- PASS",
        "=== RUN",
        "Passed ",
        "Compiling ",
    ];
    starts.iter().any(|start| line.starts_with(start))
        || line.ends_with("... ok")
        || line.contains(" PASSED")
}

pub fn places_in<'a>(project: &'a Project, lines: &[&str]) -> Vec<Place<'a>> {
    let mut mentions = Vec::new();
    let mut by_name: FxHashMap<&str, Vec<&RelPath>> = FxHashMap::default();
    for found in lines.iter().flat_map(|line| PLACE.captures_iter(line)) {
        let Some(written) = found.get(1).or(found.get(3)) else {
            continue;
        };
        let number = found.get(2).or(found.get(4));
        let line: Option<usize> = number.and_then(|number| number.as_str().parse().ok());
        by_name.entry(file_name(written.as_str())).or_default();
        mentions.push((written.as_str(), line));
    }
    for path in project.paths() {
        if let Some(namesakes) = by_name.get_mut(path.file_name()) {
            namesakes.push(path);
        }
    }
    let mut places = Vec::new();
    for (written, line) in mentions {
        let Some(path) = resolve(written, &by_name[file_name(written)]) else {
            continue;
        };
        let place = Place { path, line };
        if places.len() < MAX_PLACES && !places.contains(&place) {
            places.push(place);
        }
    }
    places
}

fn file_name(written: &str) -> &str {
    written.rsplit(['/', '\\']).next().unwrap_or(written)
}

/// A runner may print paths from a folder above the project, or from one inside it.
fn resolve<'a>(written: &str, namesakes: &[&'a RelPath]) -> Option<&'a RelPath> {
    let written = written.replace('\\', "/");
    let written = written.trim_start_matches("../").trim_start_matches("./");
    let foreign = [
        "site-packages/",
        "node_modules/",
        "/lib/python",
        "/rustc/",
        "/.cargo/",
    ];
    if foreign.iter().any(|folder| written.contains(folder)) {
        return None;
    }
    let ends_with = |long: &str, short: &str| {
        long.strip_suffix(short)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    };
    let from_above = namesakes
        .iter()
        .filter(|path| ends_with(written, path.as_str()));
    if let Some(path) = from_above.max_by_key(|path| path.as_str().len()) {
        return Some(path);
    }
    let mut from_inside = namesakes
        .iter()
        .filter(|path| ends_with(path.as_str(), written));
    match (from_inside.next(), from_inside.next()) {
        (Some(only), None) => Some(only),
        _ => None,
    }
}
