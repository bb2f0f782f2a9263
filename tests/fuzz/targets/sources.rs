//! What we read out of syntax trees: outlines, the first request, losses and changes to tests.
//! The input is a file in two versions, with a form feed between them.
#![no_main]

use agentloop_admit::{Author, losses};
use agentloop_find::{Clues, opening, read_lines, read_symbol};
use agentloop_project::{Content, Project};
use agentloop_spec::RelPath;
use agentloop_syntax::{
    altered_inline_test, altered_test, definitions, entry_points, only_test_changes,
};

const NAMES: [&str; 7] = ["a.py", "a.ts", "a.rs", "a.go", "a.cs", "a.jsonc", "a.rb"];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (first, second) = text.split_once('\x0c').unwrap_or((text, ""));
    let as_shown = |text| Content::file(text).text().unwrap_or_default();
    let (before, after) = (as_shown(first), as_shown(second));
    let path = RelPath::portable(NAMES[text.len() % NAMES.len()]).unwrap();
    check_reading(&path, &before, &after);
    check_change(&path, &before, &after);
});

fn check_reading(path: &RelPath, source: &str, failures: &str) {
    const BUDGET: usize = 400;
    let all = definitions(path, source);
    for definition in &all {
        assert!(
            *definition.lines.start() >= 1 && *definition.lines.end() <= source.lines().count()
        );
    }
    if let Some(last) = all.last() {
        read_symbol(path, source, &last.name, BUDGET).ok();
    }
    assert!(read_lines(path, source, None, BUDGET).text.len() <= BUDGET);
    for place in entry_points(path, source) {
        assert!(source.get(place).is_some());
    }
    let test = format!("tests/test_{path}");
    let project = Project::in_memory([(path.as_str(), source), (&test, source)]).unwrap();
    let clues = Clues {
        goal: failures,
        failures: &format!("{test}:2\n{failures}"),
        named: &[],
        context: None,
        budget: BUDGET,
    };
    let shown = opening(&project, &clues).unwrap();
    let excerpts = shown.excerpts.iter().map(|excerpt| excerpt.text.len());
    assert!(excerpts.sum::<usize>() + shown.map.len() <= BUDGET);
}

fn check_change(path: &RelPath, before: &str, after: &str) {
    assert!(altered_test(path, before, before).is_none());
    assert_eq!(only_test_changes(path, before, before), before);
    altered_test(path, before, after);
    altered_inline_test(path, before, after);
    only_test_changes(path, before, after);

    let old = Project::in_memory([(path.as_str(), before)]).unwrap();
    let mut new = old.clone();
    new.set(path.clone(), Some(Content::file(after)));
    let author = Author {
        has_seen: &|_| true,
        writes_whole_files: true,
        vouches_for_syntax: false,
    };
    losses(&old, &new, &author).unwrap();
}
