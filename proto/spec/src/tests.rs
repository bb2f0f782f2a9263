//! Mistakes in a spec are shown with their place and their fix.

use proptest::prelude::*;

use crate::globs::Globs;
use crate::parse::MAX_SPEC_BYTES;
use crate::path::RelPath;
use crate::spec::Spec;

const CHECKS: &str = r#""checks": [{"type": "file_exists", "path": "a"}]"#;

fn error_for(keys: &str) -> String {
    Spec::parse(&format!("{{\"goal\": \"แก้\",\n{keys}}}"), "s.json")
        .unwrap_err()
        .message
}

#[test]
fn a_slip_is_shown_with_its_place_and_its_fix() {
    let expected = "s.json:2:20: stop.max_round: unknown key \"max_round\". \
                    Did you mean \"max_rounds\"?\n  \
                    | \"stop\": {\"max_round\": 3}}\n  |                    ^";
    assert_eq!(error_for(r#""stop": {"max_round": 3}"#), expected);
}

#[test]
fn each_mistake_names_its_fix() {
    for (keys, fix) in [
        (
            r#""stop": {"max_rounds": 0}"#,
            "stop.max_rounds: 0 is not a whole number above 0",
        ),
        (r#""stop": {"max_seconds": "9"}"#, "without quotes"),
        (r#""stop": [3]"#, "stop must be an object"),
        (r#""seed_dir": "D:\MY""#, r"Write a backslash as \\"),
        (r#""seed_dir": "D:\temp""#, "read as an escape"),
        (r#""setup": ["npm ci"]"#, r#"Write ["npm", "ci"]"#),
        (r#""writable": "src""#, "expected a list"),
        (r#""protected": ["[a"]"#, "not a valid glob"),
        (
            r#""repo": {"path": "."}, "writable": ["a"]"#,
            "Move it to repo.writable",
        ),
        (r#""goal": "again""#, "given twice"),
        ("// note\n\"id\": \"a\"", "no comments"),
    ] {
        let message = error_for(&format!("{CHECKS}, {keys}"));
        assert!(message.contains(fix), "{keys}: {message}");
    }
    for (check, fix) in [
        (
            r#"{"type": "shell"}"#,
            "Use one of: file_exists, file_contains, command",
        ),
        (
            r#"{"type": "command"}"#,
            "checks[0]: a command check needs \"argv\"",
        ),
        (
            r#"{"type": "file_exists", "path": "a", "text": "b"}"#,
            "has no key \"text\"",
        ),
        (
            r#"{"type": "file_contains", "path": "a", "regex": "("}"#,
            "not a valid regular expression",
        ),
        (r#"{"type": "file_exists", "path": "../a"}"#, "stay inside"),
    ] {
        let message = error_for(&format!("\"checks\": [{check}]"));
        assert!(message.contains(fix), "{check}: {message}");
    }
}

#[test]
fn a_list_of_globs_may_be_longer_than_one_regex() {
    let long = "?".repeat(1000);
    let mut patterns = vec!["a/".to_owned()];
    patterns.extend((0..250).map(|number| format!("{number}{long}")));
    patterns.push("!a/b".into());
    let globs = Globs::forbidding(&patterns);
    let matches = |path| globs.matches(&RelPath::portable(path).unwrap());
    assert_eq!(["a/c", "a/b", "c"].map(matches), [true, false, false]);
}

#[test]
fn size_and_depth_are_bounded() {
    assert!(error_for(&" ".repeat(MAX_SPEC_BYTES)).contains("at most 1 MiB"));
    assert!(error_for(&format!("\"x\": {}", "[".repeat(100_000))).contains("nested"));
}

proptest! {
    #![proptest_config(agentloop_tests::seeded())]

    #[test]
    fn a_damaged_spec_is_accepted_or_named(
        at in 0..120usize,
        cut in 0..4usize,
        junk in "[\"`{}\\[\\],:ก\\\\\n0-9a-z]{0,4}",
    ) {
        let whole = format!(r#"{{"goal": "แก้ส่วนลด", "stop": {{"max_rounds": 3}}, {CHECKS}}}"#);
        let mut json: Vec<char> = whole.chars().collect();
        let at = at.min(json.len() - cut);
        json.splice(at..at + cut, junk.chars());
        if let Err(error) = Spec::parse(&json.into_iter().collect::<String>(), "s.json") {
            prop_assert!(error.message.starts_with("s.json:"));
        }
    }
}
