use agentloop_project::{Content, Edits, Project};
use agentloop_rules::PathRules;
use agentloop_spec::{RelPath, Spec};

use crate::Admission;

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
