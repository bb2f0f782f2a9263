use agentloop_project::{Content, Edits, Project};
use agentloop_rules::PathRules;
use agentloop_spec::{RelPath, Spec};

use crate::{Admission, Author, losses};

const SPEC: &str = r#"{
    "goal": "g", "checks": [{"type": "file_exists", "path": "a"}], "max_files_changed": 3
}"#;

/// The edited paths and the objections, after commands that each write `+path` and delete `-path`.
fn sift(commands: &[&str]) -> (Vec<String>, String) {
    let files = [
        ("Readme.md", ""),
        ("Docs/a.md", ""),
        ("tests/test_a.py", ""),
    ];
    let mut project = Project::in_memory(files).unwrap();
    let spec = Spec::parse(SPEC, "spec").unwrap();
    let rules = PathRules::new(&spec, project.base.tree.clone(), &[], false).unwrap();
    let mut said = String::new();
    for command in commands {
        let mut changes = Edits::new();
        for word in command.split(' ') {
            let content = word.starts_with('+').then(|| Content::file(""));
            changes.insert(RelPath::try_from(word[1..].to_owned()).unwrap(), content);
        }
        let sifted = Admission {
            spec: &spec,
            rules: &rules,
        }
        .sift(&project, changes)
        .unwrap();
        said.extend(sifted.objections.iter().map(ToString::to_string));
        project = sifted.project;
    }
    (
        project.edits.keys().map(ToString::to_string).collect(),
        said,
    )
}

#[test]
fn what_breaks_a_rule_is_left_out_and_the_rest_stays() {
    for (command, says) in [
        ("+ok -tests/test_a.py", "one of the tests"),
        ("+ok +.env", "secret"),
        ("+ok +nul", "invalid on Windows"),
        ("+ok +README.md", "letter case"),
        ("+ok +New/a +new/b", "letter case"),
        ("+ok +n +n/m", "not a folder"),
    ] {
        let (edited, said) = sift(&[command]);
        assert_eq!(edited, ["ok"], "{command}");
        assert!(said.contains(says), "{command}: {said}");
    }
}

#[test]
fn too_many_files_admit_none() {
    let (edited, said) = sift(&["+a", "+b +c +d"]);
    assert_eq!(edited, ["a"]);
    assert!(said.contains("max_files_changed is 3"), "{said}");
}

#[test]
fn a_name_may_change_its_case_but_never_have_both() {
    assert_eq!(sift(&["-Docs/a.md +docs/a.md"]).1, "");
    let (edited, said) = sift(&["-Readme.md +README.md", "+Readme.md"]);
    assert_eq!(edited, ["README.md", "Readme.md"]);
    assert!(said.contains("letter case"), "{said}");
}

/// What is said against a command's giving a file this text.
fn lost(name: &str, before: &str, after: &str, has_seen: bool) -> String {
    let old = Project::in_memory([(name, before)]).unwrap();
    let mut new = old.clone();
    new.set(RelPath::portable(name).unwrap(), Some(Content::file(after)));
    let author = Author {
        has_seen: &|_| has_seen,
        writes_whole_files: false,
        vouches_for_syntax: false,
    };
    let objections = losses(&old, &new, &author).unwrap();
    objections.iter().map(ToString::to_string).collect()
}

const TWO_FUNCTIONS: &str = "def a():\n    x = f(1)\n    return x\n\ndef tax(y):\n    return y\n";

#[test]
fn a_remark_in_place_of_code_is_refused_whatever_it_says() {
    for after in [
        "def a():\n    return 2\n\n# ส่วนที่เหลือเหมือนเดิม\n",
        "def a():\n    return 2\n...\n",
        "def a():\n    pass  # wie zuvor\n\ndef tax(y):\n    return 2\n",
        "def a():\n    \"\"\"As it was.\"\"\"\n\ndef tax(y):\n    return 2\n",
        "# a\ndef tax(y):\n    return 2\n",
    ] {
        assert!(
            lost("a.py", TWO_FUNCTIONS, after, true).contains("stands in"),
            "{after}"
        );
    }
    assert!(lost("a.yml", "a: 1\nb: 2\nc: 3\n", "a: 2\n# etc.\n", true).contains("stands in"));
    for after in [
        "def a():\n    return 2\n",
        "def a():\n    # The rest is unchanged.\n    return g(2)\n\ndef tax(y):\n    return y\n",
    ] {
        assert_eq!(lost("a.py", TWO_FUNCTIONS, after, true), "");
    }
}

#[test]
fn a_definition_may_gain_a_docstring_as_it_is_renamed() {
    let before = "class Base:\n    def get(self):\n        return 1\n";
    let after = before.replace("Base:\n", "_Base:\n    \"\"\"Shared parts.\"\"\"\n");
    assert_eq!(lost("a.py", before, &after, true), "");
}

#[test]
fn a_command_may_change_an_unseen_file_but_not_replace_it() {
    assert!(lost("a.py", TWO_FUNCTIONS, "b = 2\n", false).contains("not seen"));
    assert_eq!(
        lost(
            "a.py",
            TWO_FUNCTIONS,
            &TWO_FUNCTIONS.replace('x', "z"),
            false
        ),
        ""
    );
}

#[test]
fn a_file_that_parsed_must_still_parse() {
    for (name, before, after, is_refused) in [
        ("a.json", "[1]", "[1,]", true),
        ("a.ipynb", "{}", "{", true),
        ("a.toml", "a = 1", "a = 1\na = 2", true),
        ("a.py", "if a:\n  b", "if a\n  b", true),
        ("a.py", "if a:\n  b", "if a:\nb", true),
        ("a.py", "a\nb", "a\n  b", true),
        ("a.rs", "fn a() {}", "fn a() {", true),
        ("a.json", "[1] // a", "[1 2] // a", true),
        ("a.json", "[1] // a", "[\"//\", /* b */] // a", false),
        ("tsconfig.json", "{}", "{} // a", false),
        ("a.json", "{{ a }}", "{{ b }}", false),
    ] {
        let said = lost(name, before, after, true);
        assert_eq!(
            said.contains("parse, at line"),
            is_refused,
            "{after}: {said}"
        );
    }
}

#[test]
fn a_quoted_line_that_is_cut_shows_no_part_of_a_secret() {
    let before = format!("[\"{} mysql://shop:horsebattery@db\"]", "a".repeat(97));
    let said = lost("a.json", &before, &before.replace(']', ",]"), true);
    assert!(said.contains("aaa") && !said.contains("horse"), "{said}");
}
