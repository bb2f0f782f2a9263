//! Reading a spec, and the rules that span several keys.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use super::{Spec, parse_json};
use agentloop_proto::{Context, Error, ErrorKind, Result};
use agentloop_text as text;

pub const MAX_SPEC_BYTES: usize = 1 << 20;
const TOO_LARGE: &str =
    "a spec may be at most 1 MiB. Put long material in a file among the job's files";

/// The text of a spec file, however an editor saved it.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_SPEC_BYTES as u64 + 1).read_to_end(&mut bytes))
        .cannot("read the spec", path)
        .map_err(|error| error.with_kind(ErrorKind::BadInput))?;
    let decoded = if bytes.len() > MAX_SPEC_BYTES {
        Err(TOO_LARGE)
    } else {
        text::decode_exactly(&bytes)
    };
    decoded
        .map(String::from)
        .map_err(|why| Error::bad_input(format!("{}: {why}", path.display())))
}

impl Spec {
    /// `name` is what errors call the spec.
    pub fn parse(json: &str, name: &str) -> Result<Self> {
        parse(json.trim_start_matches('\u{feff}'))
            .map_err(|why| Error::bad_input(format!("{name}{why}")))
    }
}

fn parse(json: &str) -> Result<Spec, String> {
    if json.len() > MAX_SPEC_BYTES {
        return Err(format!(": {TOO_LARGE}"));
    }
    if json.trim().is_empty() {
        return Err(": it is empty. A spec needs \"goal\" and \"checks\"".into());
    }
    if let Some(place) = list_in_place_of_object(&parse_json(json)?) {
        return Err(format!(": {place} must be an object in {{ }}, not a list"));
    }
    let mut spec: Spec = parse_json(json)?;
    lift_repo_keys(&mut spec)
        .and_then(|()| validate(&spec))
        .map_err(|why| format!(": {why}"))?;
    Ok(spec)
}

/// serde would fill a struct from a list, field by field.
fn list_in_place_of_object(spec: &Value) -> Option<String> {
    let objects = [
        "",
        "/stop",
        "/repo",
        "/repo/refresh",
        "/refresh",
        "/requires",
        "/holdout",
        "/benchmark",
    ]
    .map(String::from);
    let checks = ["/checks", "/holdout/checks"].into_iter().flat_map(|list| {
        let length = spec
            .pointer(list)
            .and_then(Value::as_array)
            .map_or(0, Vec::len);
        (0..length).map(move |index| format!("{list}/{index}"))
    });
    let found = objects
        .into_iter()
        .chain(checks)
        .find(|place| spec.pointer(place).is_some_and(Value::is_array))?;
    Some(
        found
            .strip_prefix('/')
            .map_or("the spec".into(), |place| place.replace('/', ".")),
    )
}

fn lift_repo_keys(spec: &mut Spec) -> Result<(), String> {
    let Some(repo) = &mut spec.repo else {
        return Ok(());
    };
    macro_rules! lift {
        ($($key:ident),*) => {$(
            if spec.$key.is_some() {
                return Err(format!("{0}: with \"repo\", this key belongs inside it. Move it to repo.{0}", stringify!($key)));
            }
            spec.$key = repo.$key.take();
        )*};
    }
    lift!(
        writable,
        protected,
        context,
        expose_to_checks,
        setup,
        refresh,
        max_files_changed
    );
    spec.allow_test_changes = repo.allow_test_changes.or(spec.allow_test_changes);
    Ok(())
}

fn validate(spec: &Spec) -> Result<(), String> {
    const ADD_A_CHECK: &str =
        r#"at least one check is needed, such as {"type": "command", "argv": ["npm", "test"]}"#;
    let repo = spec.repo.as_ref();
    let faults = [
        (
            spec.goal.trim().is_empty(),
            "goal",
            "it is empty. Say what must be true afterwards",
        ),
        (spec.checks.is_empty(), "checks", ADD_A_CHECK),
        (
            spec.holdout
                .as_ref()
                .is_some_and(|holdout| holdout.checks.is_empty()),
            "holdout.checks",
            ADD_A_CHECK,
        ),
        (
            repo.is_some() && spec.seed_dir.is_some(),
            "seed_dir",
            "the files come from \"repo\" or from here. Keep one",
        ),
        (
            spec.writable
                .as_ref()
                .is_some_and(|globs| globs.patterns().is_empty()),
            "writable",
            "an empty list lets the model write nothing. Name some files, or leave the key out to allow all",
        ),
        (
            repo.and_then(|repo| repo.commit_message.as_ref())
                .is_some_and(|m| m.trim().is_empty() || m.contains('\0')),
            "repo.commit_message",
            "git cannot use it. Write some text, or leave the key out",
        ),
    ];
    if let Some((_, place, why)) = faults.into_iter().find(|(found, ..)| *found) {
        return Err(format!("{place}: {why}"));
    }
    for (place, folder) in spec.written_folders() {
        if folder.trim().is_empty() {
            return Err(format!(
                "{place}: it is empty. Name a folder; \".\" is the spec's own"
            ));
        }
        if folder.contains(char::is_control) {
            return Err(format!(
                r"{place}: a backslash in {folder} was read as an escape. Write \\, or use /",
                folder = text::quoted(folder)
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CHECKS: &str = r#""checks": [{"type": "file_exists", "path": "a"}]"#;

    fn error_for(keys: &str) -> String {
        Spec::parse(&format!("{{\"goal\": \"แก้\",\n{keys}}}"), "s.json")
            .unwrap_err()
            .message
    }

    #[test]
    fn a_slip_is_shown_with_its_place_and_its_fix() {
        let expected = "s.json:2:20: stop.max_round: unknown key \"max_round\". Did you mean \"max_rounds\"?\n  \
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
    fn size_and_depth_are_bounded() {
        assert!(error_for(&" ".repeat(MAX_SPEC_BYTES)).contains("at most 1 MiB"));
        assert!(error_for(&format!("\"x\": {}", "[".repeat(100_000))).contains("nested"));
    }

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn a_damaged_spec_is_accepted_or_named(at in 0..120usize, cut in 0..4usize, junk in "[\"`{}\\[\\],:ก\\\\\n0-9a-z]{0,4}") {
            let mut json: Vec<char> = format!(r#"{{"goal": "แก้ส่วนลด", "stop": {{"max_rounds": 3}}, {CHECKS}}}"#).chars().collect();
            let at = at.min(json.len() - cut);
            json.splice(at..at + cut, junk.chars());
            if let Err(error) = Spec::parse(&json.into_iter().collect::<String>(), "s.json") {
                prop_assert!(error.message.starts_with("s.json:"));
            }
        }
    }
}
