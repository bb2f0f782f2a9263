use agentloop_files::snapshot::Mode;
use agentloop_project::{Content, Project};
use agentloop_rules::PathRules;
use agentloop_spec::{RelPath, Spec};
use proptest::prelude::*;

use super::change::Edit;
use super::editor::Editor;
use super::rewrite::{replace_part, replace_whole};
use crate::tags;

fn edit_bytes(file: &[u8], old: &str, new: &str, is_lines: bool) -> Result<Vec<u8>, String> {
    replace_part(
        file,
        &Edit {
            path: String::new(),
            old: old.into(),
            new: new.into(),
            is_lines,
        },
    )
}

fn by_tag(file: &str, old: &str, new: &str) -> Result<String, String> {
    edit_bytes(file.as_bytes(), old, new, true).map(|bytes| String::from_utf8(bytes).unwrap())
}

fn by_call(file: &str, old: &str, new: &str) -> Result<String, String> {
    edit_bytes(file.as_bytes(), old, new, false).map(|bytes| String::from_utf8(bytes).unwrap())
}

fn path(text: &str) -> RelPath {
    RelPath::portable(text).unwrap()
}

fn write(path: &str, body: &str) -> String {
    format!("<file path=\"{path}\">\n{body}\n</file>\n")
}

/// Python's `csv` writes these on Windows.
#[test]
fn lines_that_end_in_two_carriage_returns_keep_them() {
    let file = "a,1\r\r\nb,2\r\r\n";
    let as_shown = Content::file(file).text().unwrap();
    assert_eq!(
        replace_whole(file.as_bytes(), &as_shown).unwrap(),
        file.as_bytes()
    );
    assert_eq!(
        by_tag(file, "a,1\nb,2\n", "a,1\nb,3\n").unwrap(),
        "a,1\r\r\nb,3\r\n"
    );
}

/// The model has seen `a.py`, and not `big.py`.
fn apply(reply: &str) -> Result<Project, String> {
    let files = [
        ("a.py", "a = 1\r\n"),
        ("big.py", "b = 1\n"),
        ("d/one", "1"),
        ("d/two", "2"),
    ];
    let mut project = Project::in_memory(files).unwrap();
    project.set(
        path("tool"),
        Some(Content {
            mode: Mode::Executable,
            ..Content::file("t\r\n")
        }),
    );
    let spec = r#"{"goal": "g", "checks": [{"type": "file_exists", "path": "a"}]}"#;
    let spec = Spec::parse(spec, "spec").unwrap();
    let rules = PathRules::new(&spec, project.base.tree.clone(), &[], false).unwrap();
    let mut editor = Editor::new(project, [path("a.py")].into(), false);
    for change in tags::parse(reply).unwrap().changes() {
        editor
            .apply(change, &rules)
            .map_err(|error| error.for_model().unwrap())?;
    }
    Ok(editor.project)
}

fn file_after(reply: &str, name: &str) -> Option<Content> {
    apply(reply).unwrap().file(&path(name)).unwrap()
}

#[test]
fn an_exact_line_wins_over_looser_matches() {
    let file = "max = 1\n  x = 1\nx = 1\n";
    for edit in [by_tag, by_call] {
        assert_eq!(
            edit(file, "x = 1\n", "x = 2\n").unwrap(),
            "max = 1\n  x = 1\nx = 2\n"
        );
    }
}

#[test]
fn a_loose_match_leaves_the_spaces_of_lines_that_it_keeps() {
    let edited = by_tag("a\n\nb\n  \nc\n", "a\n\nb\n\nc\n", "a\n\nb\n\nd\n");
    assert_eq!(edited.unwrap(), "a\n\nb\n  \nd\n");
}

#[test]
fn wrong_indentation_is_mended() {
    let file = "def f():\n\tif a:\n\t\treturn 1\n";
    for edit in [by_tag, by_call] {
        assert_eq!(
            edit(
                file,
                "if a:\n    return 1\n",
                "if a:\n    b()\n    return 1\n"
            )
            .unwrap(),
            "def f():\n\tif a:\n\t\tb()\n\t\treturn 1\n"
        );
    }
    assert_eq!(
        by_tag(file, "\nreturn 1 \n\n", "\n\t\treturn 2\n\n").unwrap(),
        "def f():\n\tif a:\n\t\treturn 2\n"
    );
}

#[test]
fn a_calls_text_is_replaced_just_as_it_is_written() {
    let file = "if a:\n    x = 1\n    y = f(x)\n";
    for (old, new) in [
        ("x = 1", "if b:\n        x = 2"),
        ("x = 1\n    ", ""),
        ("1\n", "1 +"),
        ("f(x)\n", "g(x)\n\n"),
        ("if a:", "if a:\n"),
        ("\n    y", "\n    z = 0\n    y"),
    ] {
        assert_eq!(
            by_call(file, old, new).unwrap(),
            file.replace(old, new),
            "{old:?}"
        );
    }
}

#[test]
fn a_part_of_a_line_matches_only_as_whole_words() {
    assert_eq!(
        by_tag("y = f(x) + 1\n", "f(x)\n", "g(x)\n").unwrap(),
        "y = g(x) + 1\n"
    );
    assert!(by_tag("max = 10\n", "x = 1\n", "x = 2\n").is_err());
    let refusal = by_call("max = 10\n", "x = 1", "x = 2").unwrap_err();
    assert!(refusal.contains("middle of a word"), "{refusal}");
}

#[test]
fn a_refusal_shows_where_to_look() {
    let twice = by_tag("a\nx = 1\nb\nx = 1\n", "x = 1\n", "").unwrap_err();
    assert!(twice.contains("2 times, at lines 2, 4"));
    let file = "import os\n\n\ndef total(items):\n    return sum(item.price for item in items)\n";
    let old = "def total(things):\n    return sum(item.cost for item in items)\n";
    let refusal = by_tag(file, old, "").unwrap_err();
    assert!(
        refusal.contains("3-5:\n\ndef total(items):\n    return sum(item.price"),
        "{refusal}"
    );
}

#[test]
fn encodings_survive() {
    assert_eq!(
        replace_whole("\u{feff}a\r\n".as_bytes(), "b\nc\n").unwrap(),
        "\u{feff}b\r\nc\r\n".as_bytes()
    );
    assert_eq!(
        replace_whole(b"# \xca\xe8\nx = 1\n", "# \u{fffd}\u{fffd}\nx = 2\n").unwrap(),
        b"# \xca\xe8\nx = 2\n"
    );
    assert!(
        replace_whole(b"x = 1 # \xca\n", "x = 2 # \u{fffd}\n")
            .unwrap_err()
            .contains("not UTF-8")
    );
    assert!(
        replace_whole(b"\0\x01", "x\n")
            .unwrap_err()
            .contains("binary")
    );
}

#[test]
fn what_would_lose_something_is_refused() {
    for (reply, says) in [
        (write("big.py", "b = 2"), "not seen all"),
        (
            write(
                "a.py",
                "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a = 1\n+a = 2",
            ),
            "a diff",
        ),
        (write("a.py", "x") + "<delete path=\"a.py\"/>", "both"),
        ("<edit path=\"a.py\">\nb = 2\n</edit>".into(), "needs <old>"),
        (
            "<edit path=\"none.py\">\n<old>a</old><new>b</new></edit>".into(),
            "no such file",
        ),
        ("<move from=\"a.py\" to=\"big.py\"/>".into(), "it exists"),
        (
            "<move from=\"big.py\" to=\"n.py\"/>\n".to_owned() + &write("n.py", ""),
            "not seen all",
        ),
    ] {
        let refusal = apply(&reply).err().unwrap();
        assert!(refusal.contains(says), "{refusal}");
    }
}

#[test]
fn an_edit_without_parts_is_a_whole_file_if_it_drops_nothing() {
    let after = file_after("<edit path=\"a.py\">\na = 1\nb = 2\n</edit>", "a.py");
    assert_eq!(after, Some(Content::file("a = 1\r\nb = 2\r\n")));
}

#[test]
fn a_move_keeps_bytes_and_mode_however_it_is_written() {
    let delete = "<delete path=\"a.py\"/>\n";
    for reply in [
        "<move from=\"a.py\" to=\"n.py\"/>".to_owned(),
        delete.to_owned() + &write("n.py", "a = 1"),
        write("n.py", "a = 1") + delete,
    ] {
        assert_eq!(
            file_after(&reply, "n.py"),
            Some(Content::file("a = 1\r\n")),
            "{reply}"
        );
        assert_eq!(file_after(&reply, "a.py"), None);
    }
    let tool = file_after("<move from=\"tool\" to=\"bin2/tool\"/>", "bin2/tool");
    assert_eq!(tool.unwrap().mode, Mode::Executable);
    assert_eq!(
        file_after("<move from=\"d\" to=\"e/f\"/>", "e/f/two"),
        Some(Content::file("2"))
    );
}

/// Lines in which `?` stands for a byte, or half of a pair, that is not valid in the encoding.
fn encoded(text: &str, encoding: &str) -> Vec<u8> {
    let units = || {
        [0xfeff].into_iter().chain(
            text.encode_utf16()
                .map(|unit| if unit == 63 { 0xdc00 } else { unit }),
        )
    };
    let bytes = text
        .bytes()
        .map(|byte| if byte == b'?' { 0xca } else { byte });
    match encoding {
        "utf-16le" => units().flat_map(u16::to_le_bytes).collect(),
        "utf-16be" => units().flat_map(u16::to_be_bytes).collect(),
        "bom" => "\u{feff}".bytes().chain(bytes).collect(),
        _ => bytes.collect(),
    }
}

proptest! {
    #![proptest_config(agentloop_tests::seeded())]

    #[test]
    fn an_edit_keeps_every_other_byte(
        before in "([a-cกਊ? \t]{0,3}\r?\n){0,5}",
        after in "\r?\n([a-cก? ]{0,3}\r?\n){0,5}[a-c?]{0,2}",
        encoding in "plain|bom|utf-16le|utf-16be",
        is_lines: bool,
    ) {
        let rest = after.trim_start_matches('\r');
        let with = |line: &str| encoded(&format!("{before}{line}{rest}"), &encoding);
        let file = encoded(&format!("{before}old{after}"), &encoding);
        let result = edit_bytes(&file, "old\n", "new\n", is_lines).unwrap();
        prop_assert!(result == with("new") || result == with("new\r"), "{result:?}");
    }

    #[test]
    fn a_file_sent_back_as_shown_is_the_same_file(
        text in "([a-cก? ]{0,3}\r?\n){0,6}[a-c?]{0,2}",
        encoding in "plain|bom|utf-16le|utf-16be",
    ) {
        let file = encoded(&text, &encoding);
        let shown = Content::file(&file).text().unwrap();
        prop_assert_eq!(replace_whole(&file, &shown).unwrap(), file);
    }
}

#[test]
fn an_edit_that_repeats_the_replys_whole_file_is_no_error() {
    let edit = |new: &str| {
        format!("<edit path=\"a.py\">\n<old>\na = 1\n</old>\n<new>\n{new}\n</new>\n</edit>\n")
    };
    let project = apply(&(write("a.py", "a = 2") + &edit("a = 2"))).unwrap();
    let file = project.file(&path("a.py")).unwrap().unwrap();
    assert_eq!(&*file.bytes, b"a = 2\r\n");
    assert!(apply(&(write("a.py", "a = 2") + &edit("a = 3"))).is_err());
}
