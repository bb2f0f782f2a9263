//! The spec with its paths and globs, and the errors for any JSON that a person writes.
#![no_main]

use agentloop_spec::{GlobList, Globs, RelPath, Spec, with_goal};

libfuzzer_sys::fuzz_target!(|text: &str| {
    check_spec(text);
    for line in text.lines().take(2) {
        check_path(line);
    }
});

fn check_spec(json: &str) {
    let spec = match Spec::parse(json, "spec") {
        Ok(spec) => spec,
        Err(error) => {
            let message = error.to_string();
            return assert!(message.starts_with("spec:") && message.len() < 4000 + 6 * json.len());
        }
    };
    assert!(!spec.goal.trim().is_empty() && !spec.checks.is_empty());
    let changed = Spec::parse(&with_goal(json, "spec", "another").unwrap(), "spec").unwrap();
    assert_eq!(
        format!("{:?}", changed.checks),
        format!("{:?}", spec.checks)
    );
    assert_eq!(changed.limits(), spec.limits());
}

fn check_path(written: &str) {
    let path = RelPath::portable(written);
    if let Ok(path) = &path {
        assert_eq!(RelPath::portable(path.as_str()).as_ref(), Ok(path));
        assert_eq!(RelPath::resolve("", written).as_ref(), Some(path));
        assert!(path.under("top".as_ref()).starts_with("top"));
    }
    let Ok(list) = GlobList::try_from(vec![written.to_owned()]) else {
        return;
    };
    let protected = Globs::forbidding(list.patterns());
    let is_plain = written.trim() == written && !written.contains(['!', '*', '[', '{', '/', '\\']);
    if is_plain && let Ok(path) = path {
        assert!(protected.matches(&path), "a name does not protect itself");
    }
}
