//! Cargo.

use crate::commands::init::project::Project;
use crate::commands::init::stack::{Check, Refresh, Stack, words};

pub fn detect(project: &Project) -> Option<Stack> {
    if !project.has("Cargo.toml") {
        return None;
    }
    let (fetch, deliver) = if project.has("Cargo.lock") {
        ("cargo fetch --locked", "/Cargo.lock")
    } else {
        ("cargo fetch", "")
    };
    let test = words("cargo test --workspace --no-fail-fast");
    let mut stack = Stack {
        name: "Rust",
        has_tests: has_tests(project),
        setup: vec![words(fetch)],
        refresh: Some(Refresh {
            when: words("Cargo.toml"),
            argv: words("cargo fetch"),
            deliver: words(deliver),
        }),
        checks: vec![Check::new("Rust tests", test)],
        ..Stack::default()
    };
    let is_configured = project.has_any("rustfmt.toml .rustfmt.toml")
        || project.runs("cargo fmt")
        || project.runs("rustfmt");
    if is_configured {
        match project.is_formatted(&words("cargo fmt --all --check")) {
            Some(true) => stack.fix = Some(words("cargo fmt --all")),
            _ => stack.leave_out_formatter("cargo fmt"),
        }
    }
    Some(stack)
}

fn has_tests(project: &Project) -> bool {
    let mut sources = project.files().filter(|path| path.extension() == "rs");
    sources.any(|path| {
        let source = project.text(path.as_str());
        ["test]", "test)]", "/// ```"]
            .iter()
            .any(|mark| source.contains(mark))
    })
}
