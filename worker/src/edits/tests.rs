use agentloop_files::snapshot::Tree;
use proptest::prelude::*;

use super::*;
use crate::reply;
use agentloop_project::Base;

fn edited(file: impl AsRef<[u8]>, old: Option<&str>, new: &str) -> Result<Vec<u8>, String> {
    rewrite(
        &Content {
            bytes: file.as_ref().into(),
            mode: Mode::File,
        },
        old,
        new,
    )
}

fn edit(file: &str, old: &str, new: &str) -> Result<String, String> {
    edited(file, Some(old), new).map(|bytes| String::from_utf8(bytes).unwrap())
}

fn apply(reply: &str) -> Result<Vec<String>, Refusal> {
    let tree = Tree::in_memory([
        ("a.py", "a = 1\r\n"),
        ("big.py", "b = 1\n"),
        ("tests/test_a.py", "t = 1\n"),
    ])
    .unwrap();
    let spec =
        Spec::parse(r#"{"goal": "g", "checks": [{"type": "file_exists", "path": "a"}], "max_files_changed": 2}"#, "")
            .unwrap();
    let rules = PathRules::new(&spec, tree.clone(), &[], false).unwrap();
    let editor = Editor {
        spec: &spec,
        rules: &rules,
        seen_in_part: &[RelPath::portable("big.py").unwrap()].into(),
    };
    let after = editor
        .apply(
            &Project::new(Base::new(tree).unwrap()),
            &reply::parse(reply).unwrap().changes,
        )
        .unwrap()?;
    Ok(after.edits.keys().map(ToString::to_string).collect())
}

#[test]
fn an_exact_line_wins_over_looser_matches() {
    assert_eq!(
        edit("max = 1\n  x = 1\nx = 1\n", "x = 1\n", "x = 2\n").unwrap(),
        "max = 1\n  x = 1\nx = 2\n"
    );
}

#[test]
fn an_edit_without_parts_is_a_whole_file_only_if_it_drops_nothing() {
    assert_eq!(
        apply("<edit path=\"a.py\">\na = 1\nb = 2\n</edit>").unwrap(),
        ["a.py"]
    );
    assert!(
        apply("<edit path=\"a.py\">\nb = 2\n</edit>")
            .unwrap_err()
            .contains("needs <old>")
    );
    assert!(
        apply("<edit path=\"big.py\">\nb = 1\nc = 2\n</edit>")
            .unwrap_err()
            .contains("only a part")
    );
}

#[test]
fn a_file_is_not_both_changed_and_deleted() {
    assert!(
        apply("<file path=\"a.py\">\nx\n</file>\n<delete path=\"a.py\"/>")
            .unwrap_err()
            .contains("both")
    );
}

#[test]
fn wrong_indentation_is_mended() {
    let file = "def f():\n\tif a:\n\t\treturn 1\n";
    assert_eq!(
        edit(
            file,
            "if a:\n    return 1\n",
            "if a:\n    b()\n    return 1\n"
        )
        .unwrap(),
        "def f():\n\tif a:\n\t\tb()\n\t\treturn 1\n"
    );
    assert_eq!(
        edit(file, "\nreturn 1 \n\n", "\n\t\treturn 2\n\n").unwrap(),
        "def f():\n\tif a:\n\t\treturn 2\n"
    );
}

#[test]
fn a_part_of_a_line_matches_only_as_whole_words() {
    assert_eq!(
        edit("y = f(x) + 1\n", "f(x)\n", "g(x)\n").unwrap(),
        "y = g(x) + 1\n"
    );
    assert!(edit("max = 10\n", "x = 1\n", "x = 2\n").is_err());
}

#[test]
fn a_refusal_shows_where_to_look() {
    assert!(
        edit("a\nx = 1\nb\nx = 1\n", "x = 1\n", "")
            .unwrap_err()
            .contains("2 times, at lines 2, 4")
    );
    let file = "import os\n\n\ndef total(items):\n    return sum(item.price for item in items)\n";
    let refusal = edit(
        file,
        "def total(things):\n    return sum(item.cost for item in items)\n",
        "",
    )
    .unwrap_err();
    assert!(
        refusal.contains("3-5:\n\ndef total(items):\n    return sum(item.price"),
        "{refusal}"
    );
}

#[test]
fn encodings_survive() {
    let utf16 = |text: &str| {
        [0xfeff]
            .into_iter()
            .chain(text.encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        edited(utf16("ก = 1\r\nข = 1\r\n"), Some("ข = 1\n"), "ข = 2\n").unwrap(),
        utf16("ก = 1\r\nข = 2\r\n")
    );
    assert_eq!(
        edited("\u{feff}a\r\n", None, "b\nc\n").unwrap(),
        "\u{feff}b\r\nc\r\n".as_bytes()
    );
    assert_eq!(
        edited(b"# \xca\xe8\nx = 1\n", None, "# \u{fffd}\u{fffd}\nx = 2\n").unwrap(),
        b"# \xca\xe8\nx = 2\n"
    );
    assert!(
        edited(b"x = 1 # \xca\n", None, "x = 2 # \u{fffd}\n")
            .unwrap_err()
            .contains("not UTF-8")
    );
    assert!(
        edited(b"\0\x01", None, "x\n")
            .unwrap_err()
            .contains("binary")
    );
}

#[test]
fn a_placeholder_is_refused_but_an_ordinary_comment_is_not() {
    let with = |comment: &str| edited("a = 1\nb = 2\n", None, &format!("a = 3\n{comment}\n"));
    for comment in [
        "# ... rest unchanged ...",
        "// ... existing code ...",
        "# rest of the file",
        "/* other methods remain the same */",
        "# … (unchanged)",
    ] {
        assert!(
            with(comment).unwrap_err().contains("stands in"),
            "{comment}"
        );
    }
    for comment in [
        "# the rest of the list is sorted later",
        "# Existing files are kept",
        "# unchanged rows are skipped",
        "...",
    ] {
        assert!(with(comment).is_ok(), "{comment}");
    }
}

#[test]
fn a_reply_is_judged_by_its_result() {
    let write = |path: &str, body: &str| format!("<file path=\"{path}\">\n{body}\n</file>\n");
    assert_eq!(
        apply(&(write("a.py", "a = 1") + &write("tests/test_a.py", "t = 1") + &write("n.py", "n")))
            .unwrap(),
        ["n.py"]
    );
    for (reply, says) in [
        (write("tests/test_a.py", "t = 2"), "<give_up>"),
        (write("big.py", "b = 2"), "only a part"),
        (write("n", "") + &write("n/m", ""), "not a folder"),
        (write("New/a", "") + &write("new/b", ""), "letter case"),
        (
            write("1", "") + &write("2", "") + &write("3", ""),
            "max_files_changed is 2",
        ),
        (
            "<edit path=\"none.py\">\n<old>a</old><new>b</new></edit>".into(),
            "no such file",
        ),
    ] {
        let refusal = apply(&reply).unwrap_err();
        assert!(refusal.contains(says), "{refusal}");
    }
}

proptest! {
    #![proptest_config(agentloop_tests::seeded())]

    #[test]
    fn an_edit_keeps_every_other_byte(before in "\u{feff}?([a-cก \t]{0,3}\r?\n){0,5}", after in "\r?\n([a-cก ]{0,3}\r?\n){0,5}[a-c]{0,2}") {
        let result = edit(&format!("{before}old{after}"), "old\n", "new\n").unwrap();
        let after = after.trim_start_matches('\r');
        prop_assert!(result == format!("{before}new{after}") || result == format!("{before}new\r{after}"), "{result:?}");
    }

    #[test]
    fn a_file_sent_back_as_shown_is_the_same_file(file in "\u{feff}?([a-cก ]{0,3}\r?\n){0,6}[a-c]{0,2}") {
        let shown = Document::read(file.as_bytes()).unwrap().text();
        prop_assert_eq!(edited(&file, None, &shown).unwrap(), file.into_bytes());
    }
}
