use std::time::Instant;

use agentloop_project::{Content, Project};
use agentloop_spec::RelPath;

use super::error::SearchError;
use super::run::{search, search_until};

fn project(files: &[(&str, &str)]) -> Project {
    Project::in_memory(files.iter().copied()).unwrap()
}

fn refusal(project: &Project, pattern: &str, within: Option<&str>) -> String {
    match search(project, pattern, within) {
        Err(SearchError::ForModel(sentence)) => sentence,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_lone_match_comes_with_its_function() {
    let filler = "def helper():\n    return 1\n\n\n".repeat(500);
    let function = "def gold_rate():\n    base = 4471\n    return base + BONUS\n";
    let project = project(&[("rates.py", &format!("{filler}{function}"))]);
    let block =
        format!("<file path=\"rates.py\" lines=\"2001-2003\" of=\"2003\">\n{function}</file>\n");
    assert_eq!(
        search(&project, "BONUS", None).unwrap(),
        format!("1 matching line in 1 file.\n{block}")
    );
}

#[test]
fn more_matches_come_as_lines_beside_the_definition() {
    let project = project(&[
        ("a.py", "def rate():\n    return 4471\n"),
        ("b.py", &"rate()\n".repeat(20)),
    ]);
    let text = search(&project, "rate", None).unwrap();
    assert!(
        text.contains("return 4471") && text.contains(" 20: rate()\n"),
        "{text}"
    );
}

#[test]
fn many_matches_come_as_counts_that_add_up() {
    let names: Vec<String> = (0..40).map(|number| format!("m{number}.py")).collect();
    let files: Vec<_> = names
        .iter()
        .map(|name| (name.as_str(), "rate\nrate\nrate\n"))
        .collect();
    let text = search(&project(&files), "rate", None).unwrap();
    assert!(text.starts_with("120 matching lines in 40 files.") && text.contains("m0.py: 3\n"));
    assert!(text.ends_with("Left out: 30 more in 10 files.\n"), "{text}");

    let text = search(&project(&[("a.py", &"rate\n".repeat(70))]), "rate", None).unwrap();
    assert!(text.contains(" 50: rate\nLeft out: 20 more."), "{text}");
}

#[test]
fn generated_files_are_only_counted_unless_they_are_all_there_is() {
    let project = project(&[
        ("Cargo.lock", "serde 1\nrayon 2\n"),
        ("src/a.rs", "use serde;\n"),
    ]);
    let text = search(&project, "serde", None).unwrap();
    assert!(
        text.contains("Cargo.lock (1)") && !text.contains("serde 1"),
        "{text}"
    );
    assert!(search(&project, "rayon", None).unwrap().contains("rayon 2"));
}

#[test]
fn a_bad_pattern_is_an_error_unless_it_is_there_as_text() {
    let project = project(&[("a.py", "total(rows[0])\n")]);
    assert!(refusal(&project, "total(?=x)", None).contains("look-ahead"));
    assert!(refusal(&project, "(a{1000}){1000}", None).contains("too large"));
    assert!(refusal(&project, "missing(", None).contains("unclosed group"));
    for pattern in ["total(", "rows[0]"] {
        assert!(
            search(&project, pattern, None)
                .unwrap()
                .contains("plain text.\n1 matching line")
        );
    }
    assert_eq!(search(&project, "missing", None).unwrap(), "No match.\n");
}

#[test]
fn the_path_is_a_file_a_folder_or_a_glob() {
    let project = project(&[
        ("app/[id]/a.ts", "x\n"),
        ("app/b.py", "x\n"),
        ("apple.py", "x\n"),
    ]);
    for (within, files) in [
        ("app/[id]", 1),
        ("./app/", 2),
        ("*.py", 2),
        ("app\\b.py", 1),
        (".", 3),
    ] {
        let text = search(&project, "x", Some(within)).unwrap();
        assert!(
            text.contains(&format!(" in {files} file")),
            "{within}: {text}"
        );
    }
    assert!(refusal(&project, "x", Some("src/b.py")).contains("app/b.py"));
    assert!(!refusal(&project, "x", Some("../up")).is_empty());
}

#[test]
fn edits_are_searched_however_they_are_encoded() {
    let mut project = project(&[]);
    let utf16: Vec<u8> = "\u{feff}a\r\nราคา\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    project.set(
        RelPath::portable("a.txt").unwrap(),
        Some(Content::file(utf16)),
    );
    assert!(
        search(&project, "^ราคา$", None)
            .unwrap()
            .contains("a\nราคา\n")
    );
}

#[test]
fn a_match_crosses_lines_only_if_the_pattern_says_so() {
    let project = project(&[("a.txt", "one\ntwo\n")]);
    assert_eq!(search(&project, r"one\s+two", None).unwrap(), "No match.\n");
    assert!(
        search(&project, r"one\ntwo", None)
            .unwrap()
            .starts_with("1 matching line")
    );
}

#[test]
fn a_huge_line_is_shown_around_its_match() {
    let side = "ก".repeat(100_000);
    let text = search(
        &project(&[("a.js", &format!("{side}needle{side}"))]),
        "needle",
        None,
    )
    .unwrap();
    assert!(
        text.contains("กneedleก") && text.len() < 400,
        "{}",
        text.len()
    );
}

#[test]
fn running_out_of_time_is_said() {
    let text = search_until(&project(&[("a.py", "x\n")]), "x", None, Instant::now()).unwrap();
    assert!(
        text.starts_with("No match so far.\nTime ran out with 1 file left."),
        "{text}"
    );
}
