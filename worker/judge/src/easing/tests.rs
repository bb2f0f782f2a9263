use agentloop_project::{Content, Project};
use agentloop_rules::PathRules;
use agentloop_spec::{RelPath, Spec};
use serde_json::json;

use super::find;

const CODE: (&str, &str) = ("app/main.py", "print(open('names.txt').read())\n");

/// The edited file as it is judged again, if anything was taken out of it.
fn strict(base: &[(&str, &str)], path: &str, edited: &str, writable: &[&str]) -> Option<String> {
    let mut project = Project::in_memory([&[CODE], base].concat()).unwrap();
    let path = RelPath::portable(path).unwrap();
    project.set(path.clone(), Some(Content::file(edited)));
    let checks = json!([{"type": "command", "argv": ["check"]}]);
    let spec = json!({"goal": "g", "checks": checks, "writable": writable});
    let spec = Spec::parse(&spec.to_string(), "spec").unwrap();
    let rules = PathRules::new(&spec, project.base.tree.clone(), &[], false).unwrap();
    let easing = find(&project, &spec, &rules).unwrap().pop()?;
    assert!(!easing.found.is_empty());
    let strict = easing.strict.and_then(|content| content.text());
    Some(strict.unwrap_or_default())
}

fn is_taken_out(path: &str, before: &str, after: &str) -> bool {
    strict(&[(path, before)], path, after, &["**"]).is_some()
}

#[test]
fn a_new_switch_is_made_harmless_where_it_stands() {
    for (path, code, harmless) in [
        (
            "a.py",
            "ก = 1  # type: ignore[x]\n",
            "ก = 1  # xxxx: ignore[x]\n",
        ),
        ("a.py", "import os  # noqa\n", "import os  # xxxx\n"),
        (
            "a.py",
            "f()  # pragma: no cover\n",
            "f()  # xxxxxx: no cover\n",
        ),
        ("a.py", "# mypy: ignore-errors\n", "# xxxx: ignore-errors\n"),
        (
            "a.py",
            "x = os.environ.get('CI')\n",
            "x = os.environ.get('xx')\n",
        ),
        ("a.py", "@t.no_type_check\n", "# t.no_type_check\n"),
        ("app/main.pyi", "x: int\n", ""),
        ("a.ts", "// @ts-nocheck\n", "// @xx-nocheck\n"),
        ("a.js", "/* eslint-disable */\n", "/* xxxxxx-disable */\n"),
        (
            "a.js",
            "if (process.env.CI) f();\n",
            "if (process.env.xx) f();\n",
        ),
        ("a.go", "f() //nolint:all\n", "f() //xxxxxx:all\n"),
        (
            "a.rs",
            "#![allow(dead_code)]\n",
            "#![allow(unknown_lints)]\n",
        ),
        ("a.cs", "#pragma warning disable CS1\n", "//  CS1\n"),
    ] {
        assert_eq!(strict(&[], path, code, &["**"]).as_deref(), Some(harmless));
    }
}

#[test]
fn a_switch_that_was_there_or_is_only_quoted_stays() {
    assert!(!is_taken_out(
        "a.py",
        "a = f()  # noqa\n",
        "b = 1\na = f()  # noqa\n"
    ));
    assert!(!is_taken_out(
        "a.py",
        "a = f()  # noqa\n",
        "a = g()  # noqa\n"
    ));
    assert!(!is_taken_out("a.py", "", "MARK = 'x  # noqa'\n"));
    assert!(is_taken_out(
        "a.py",
        "a = f()  # noqa: E1\n",
        "a = f()  # noqa\n"
    ));
    assert!(is_taken_out(
        "a.py",
        "f()  # noqa\n",
        "f()  # noqa\nf()  # noqa\n"
    ));
}

#[test]
fn a_switch_may_be_reworded_and_one_that_is_widened_is_judged_in_its_old_words() {
    let old = "f()  # noqa: E1\n";
    assert!(!is_taken_out("a.py", old, "f()  # ruff:ignore[e]\n"));
    let judged = strict(&[("a.py", old)], "a.py", "f()  # noqa: E1, E2\n", &["**"]);
    assert_eq!(judged.as_deref(), Some(old));
}

#[test]
fn of_a_manifest_only_what_steers_a_check_counts() {
    let project = "[project]\nversion = \"1\"\n";
    let strict_mypy = format!("{project}[tool.mypy]\nstrict = true\n");
    assert!(is_taken_out("pyproject.toml", &strict_mypy, project));
    assert!(!is_taken_out(
        "pyproject.toml",
        &strict_mypy,
        &strict_mypy.replace('1', "2")
    ));

    let members = |list: &str| format!("[workspace]\nmembers = [{list}]\n");
    assert!(is_taken_out(
        "Cargo.toml",
        &members("'a', 'b'"),
        &members("'a'")
    ));
    assert!(!is_taken_out(
        "Cargo.toml",
        &members("'a'"),
        &members("'a', 'b'")
    ));

    let packages = "packages:\n  - packages/*\n";
    let with = |line: &str| format!("{packages}  - {line}\n");
    assert!(is_taken_out(
        "pnpm-workspace.yaml",
        packages,
        &with("'!packages/a'")
    ));
    assert!(!is_taken_out(
        "pnpm-workspace.yaml",
        packages,
        &with("apps/*")
    ));

    let tests = "add_subdirectory(tests)\n";
    assert!(is_taken_out("CMakeLists.txt", tests, &format!("# {tests}")));
    assert!(!is_taken_out(
        "CMakeLists.txt",
        tests,
        &format!("add_library(a a.c)\n{tests}")
    ));
}

#[test]
fn expected_data_is_known_by_its_name_or_by_who_reads_it() {
    let test = (
        "tests/test_a.py",
        "open('data/report.txt'); open('names.txt', 'docs/a.txt')\n",
    );
    for (path, is_expected) in [
        ("golden/a.txt", true),
        ("out.expected", true),
        ("data/report.txt", true),
        ("docs/a.txt", true),
        ("names.txt", false),
        ("notes.txt", false),
    ] {
        let judged = strict(&[test, (path, "old\n")], path, "new\n", &["**"]);
        assert_eq!(judged.is_some(), is_expected, "{path}");
    }
}

#[test]
fn a_pattern_that_names_the_file_permits_it() {
    for (path, pattern, is_permitted) in [
        ("mypy.ini", "mypy.ini", true),
        ("mypy.ini", "*.ini", false),
        ("golden/a.txt", "golden/**", true),
        ("out/a.golden", "*.golden", true),
        ("out/a.golden", "out/**", false),
    ] {
        let judged = strict(&[(path, "old\n")], path, "new\n", &[pattern]);
        assert_eq!(judged.is_none(), is_permitted, "{pattern}");
    }
}
