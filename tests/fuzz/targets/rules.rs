//! The path rules, with the scripts, Makefiles, manifests and `.gitattributes` that they read.
//! The input's first line is a path, and the rest is the content of each of those files.
#![no_main]

use std::sync::LazyLock;

use agentloop_files::snapshot::Tree;
use agentloop_rules::{PathRules, manifests};
use agentloop_spec::{RelPath, Spec};

const FILES: [&str; 6] = [
    ".gitattributes",
    "Makefile",
    "check.sh",
    "package.json",
    "pyproject.toml",
    "tests/test_a.py",
];

static SPEC: LazyLock<Spec> = LazyLock::new(|| {
    let json = r#"{"goal": "g", "repo": {"path": ".", "protected": ["keep"]}, "checks": [
        {"type": "command", "argv": ["sh", "check.sh"]},
        {"type": "command", "argv": ["make"]},
        {"type": "command", "argv": ["npm", "test"]}]}"#;
    Spec::parse(json, "spec").unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (written, content) = text.split_once('\n').unwrap_or((text, ""));
    let base = Tree::in_memory(FILES.map(|name| (name, content))).unwrap();
    let rules = PathRules::new(&SPEC, base, &[], false).unwrap();
    let is_refused = |path: &RelPath, content: Option<&str>| {
        let checked = rules.check_change(path, content.map(str::as_bytes), &|_| false);
        checked.unwrap().is_some()
    };
    for judge in ["Makefile", "check.sh", "tests/test_a.py"] {
        assert!(is_refused(&RelPath::portable(judge).unwrap(), None));
    }
    let Ok(path) = RelPath::portable(written) else {
        return;
    };
    manifests::leaves(&path, content);
    let is_ours = |name: &str| matches!(&*name.to_ascii_lowercase(), "keep" | ".git" | ".env");
    let (_, second_half) = content.split_at(content.floor_char_boundary(content.len() / 2));
    assert!(is_refused(&path, Some(second_half)) || !path.names().any(is_ours));
});
