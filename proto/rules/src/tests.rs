//! The rules, tried on a small project.

use agentloop_files::snapshot::Tree;
use agentloop_spec::{RelPath, Spec};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::forbidden::{Forbidden, Guard};
use crate::path_rules::PathRules;

const PACKAGE: &str = r#"{"scripts": {"test": "node tools/verify.js"}, "dependencies": {}}"#;
const FILES: [(&str, &str); 9] = [
    ("pricing/discount.py", ""),
    ("tests/test_discount.py", "import a"),
    ("verify.py", ""),
    (
        "Makefile",
        "check: lint\n\t$(PYTHON) verify.py\n\
         lint:\n\tsh lint.sh\n\
         run:\n\tpython pricing/discount.py\n",
    ),
    ("lint.sh", ""),
    ("package.json", PACKAGE),
    ("tools/verify.js", ""),
    ("src/app.test.js", "test()"),
    ("Cargo.toml", "[package]\nname = \"a\"\n"),
];

fn rules_for(files: &[(&str, &str)], mut keys: Value) -> PathRules {
    keys["goal"] = "Mend ab_test.py and cd_test.py.".into();
    let argv = keys
        .as_object_mut()
        .unwrap()
        .remove("argv")
        .unwrap_or(json!(["python", "-m", "unittest"]));
    keys["checks"] = json!([{"type": "command", "argv": argv}]);
    let spec = Spec::parse(&keys.to_string(), "spec").unwrap();
    PathRules::new(
        &spec,
        Tree::in_memory(files.iter().copied()).unwrap(),
        &["vendor/lib".into()],
        false,
    )
    .unwrap()
}

fn write(rules: &PathRules, path: &str, content: &str) -> Option<Forbidden> {
    rules
        .check_change(
            &RelPath::portable(path).unwrap(),
            Some(content.as_bytes()),
            &|_| false,
        )
        .unwrap()
}

fn verdict(keys: Value, path: &str) -> Option<Forbidden> {
    write(&rules_for(&FILES, keys), path, "")
}

#[test]
fn lists_read_as_in_gitignore() {
    for (pattern, inside, outside) in [
        ("*.md", "a/b/c.md", "a/md"),
        ("docs/", "a/docs/x.txt", "docs"),
        ("./docs/**", "docs/a/x.txt", "a/docs/x.txt"),
        (r"docs\*.txt", "docs/x.txt", "docs/a/x.txt"),
        ("#notes", "#notes", "notes"),
        ("ราคา/", "ราคา/ใหม่.txt", "ราคา.txt"),
    ] {
        assert_eq!(
            verdict(json!({"writable": [pattern]}), inside),
            None,
            "{pattern}"
        );
        assert_eq!(
            verdict(json!({"writable": [pattern]}), outside),
            Some(Forbidden::NotWritable),
            "{pattern}"
        );
        assert_eq!(
            verdict(json!({"protected": [pattern]}), &inside.to_uppercase()),
            Some(Forbidden::Protected)
        );
    }
}

#[test]
fn generated_folders_open_only_to_a_pattern_that_names_them() {
    assert_eq!(
        verdict(json!({"writable": ["**"]}), "a/Bin/x"),
        Some(Forbidden::ReadOnlyFolder("bin".into()))
    );
    assert_eq!(verdict(json!({"writable": ["bin/**"]}), "bin/x"), None);
    assert_eq!(verdict(json!({}), "src/bin/tool.rs"), None);
    assert_eq!(
        verdict(json!({}), "vendor/lib/a.c"),
        Some(Forbidden::KeptElsewhere)
    );
}

#[test]
fn a_path_may_not_collide_with_the_base() {
    assert_eq!(
        verdict(json!({}), "Pricing/new.py"),
        Some(Forbidden::OtherCase("pricing".into()))
    );
    assert_eq!(
        verdict(json!({}), "verify.py/x"),
        Some(Forbidden::UnderFile("verify.py".into()))
    );
    assert_eq!(verdict(json!({}), "pricing"), Some(Forbidden::IsFolder));
}

#[test]
fn only_a_file_of_cases_may_gain_some() {
    let open = ["tests/test_a.py", "tests/helpers.py", "a_test.go"];
    let locked = [
        "tests/conftest.py",
        "tests/a.json",
        "tests/fixtures/a.py",
        "tests/verify.py",
    ];
    let files: Vec<_> = open
        .iter()
        .chain(&locked)
        .map(|path| (*path, "a # b\n"))
        .collect();
    let rules = rules_for(&files, json!({"argv": ["python", "tests/verify.py"]}));
    for (path, _) in files {
        assert_eq!(
            write(&rules, path, "a\nc\n").is_none(),
            open.contains(&path),
            "{path}"
        );
        assert!(write(&rules, path, "c\n").is_some(), "{path}");
    }
}

#[test]
fn source_that_the_goal_names_is_not_a_test_by_its_name_alone() {
    let files = [
        ("ab_test.py", "a = 1"),
        ("cd_test.py", "assert a"),
        ("ef_test.py", "a = 1"),
    ];
    let rules = rules_for(&files, json!({}));
    let is_open = files.map(|(path, _)| write(&rules, path, "b = 2").is_none());
    assert_eq!(is_open, [true, false, false]);
}

#[test]
fn a_makefile_is_guarded_where_a_check_runs_make() {
    for path in ["Makefile", "GNUmakefile", "rules.mk"] {
        assert_eq!(verdict(json!({}), path), None);
        let steers = Some(Forbidden::Guarded(Guard::SteersRunner));
        assert_eq!(
            verdict(json!({"argv": ["sh", "-c", "make check"]}), path),
            steers
        );
    }
}

#[test]
fn a_workflow_is_no_test_and_a_test_folder_may_have_another_name() {
    let files = [
        (".github/workflows/tests.yml", "a"),
        ("testing/test_a.py", "a"),
    ];
    let rules = rules_for(&files, json!({}));
    assert_eq!(write(&rules, files[0].0, "b"), None);
    assert_ne!(write(&rules, files[1].0, "b"), None);
    let rules = rules_for(&files, json!({"writable": ["testing/**"]}));
    assert_eq!(write(&rules, files[1].0, "b"), None);
}

#[test]
fn a_new_package_may_have_settings_of_its_own() {
    let rules = rules_for(&FILES, json!({}));
    assert_eq!(write(&rules, "examples/a/jest.config.js", ""), None);
    assert_eq!(write(&rules, "examples/a/package.json", PACKAGE), None);
    assert_ne!(write(&rules, "src/jest.config.js", ""), None);
}

#[test]
fn a_tools_settings_are_guarded_where_a_check_starts_it() {
    let files = [("pyproject.toml", "[tool.pytest]\nstrict = true\n")];
    for (runner, is_guarded) in [("pytest", true), ("unittest", false)] {
        let rules = rules_for(&files, json!({"argv": ["python", "-m", runner]}));
        assert_eq!(write(&rules, "pyproject.toml", "").is_some(), is_guarded);
    }
}

#[test]
fn a_package_with_the_name_of_a_runners_module_may_move_to_src() {
    let rules = rules_for(&[("tomli/__init__.py", "")], json!({}));
    assert_eq!(write(&rules, "src/tomli/__init__.py", ""), None);
    assert_ne!(write(&rules, "src/pluggy/__init__.py", ""), None);
}

#[test]
fn guarded_files_open_only_on_purpose() {
    for (path, guard, on_purpose) in [
        ("tests/test_discount.py", Guard::Test, "tests/**"),
        ("src/app.test.js", Guard::Test, "*.test.*"),
        ("pricing/conftest.py", Guard::SteersRunner, "**/conftest.py"),
        (
            ".cargo/config.toml",
            Guard::SteersRunner,
            ".cargo/config.toml",
        ),
        (
            "unittest/__init__.py",
            Guard::ShadowsRunner,
            "unittest/__init__.py",
        ),
        ("tests/difflib.py", Guard::ShadowsRunner, "tests/"),
    ] {
        assert_eq!(
            verdict(json!({"writable": ["**", "*.py", "src/**"]}), path),
            Some(Forbidden::Guarded(guard))
        );
        assert_eq!(
            verdict(json!({"writable": [on_purpose]}), path),
            None,
            "{path}"
        );
    }
    for path in [
        "tests/test_new.py",
        "pricing/types.py",
        "pricing/requests.cs",
        "verify.py",
    ] {
        assert_eq!(verdict(json!({}), path), None, "{path}");
    }
}

#[test]
fn scripts_are_followed_through_wrappers() {
    for (argv, scripts) in [
        (
            json!(["python", "-u", "verify.py", "pricing/discount.py"]),
            vec!["verify.py"],
        ),
        (json!(["python3", "-m", "verify"]), vec!["verify.py"]),
        (
            json!(["sh", "-c", "true && uv run python ./verify.py"]),
            vec!["verify.py"],
        ),
        (json!(["pytest", "verify.py::test_a"]), vec!["verify.py"]),
        (json!(["npm", "test"]), vec!["tools/verify.js"]),
        (json!(["make"]), vec!["Makefile", "lint.sh", "verify.py"]),
        (
            json!(["timeout", "9", "env", "CI=1", "./lint.sh"]),
            vec!["lint.sh"],
        ),
        (
            json!(["bash", "-euc", "cd tools && node verify.js"]),
            vec!["tools/verify.js"],
        ),
        (
            json!(["sh", "-c", "python pricing/discount.py | grep 9"]),
            vec![],
        ),
        (json!(["bash", "-n", "lint.sh"]), vec![]),
        (json!(["pytest", "-k", "verify"]), vec![]),
        (
            json!(["python", "-m", "py_compile", "pricing/discount.py"]),
            vec![],
        ),
        (json!(["ruff", "check", "pricing/discount.py"]), vec![]),
    ] {
        let rules = rules_for(&FILES, json!({"argv": argv}));
        assert_eq!(
            rules
                .invocations()
                .scripts
                .iter()
                .map(RelPath::as_str)
                .collect::<Vec<_>>(),
            scripts,
            "{argv}"
        );
    }
}

#[test]
fn a_script_is_split_into_words_as_a_shell_would() {
    for (line, judge) in [
        (r#"python "my tools/verify.py""#, "my tools/verify.py"),
        ("python 'my tools/verify.py'\r\n", "my tools/verify.py"),
        (r"python my\ tools/verify.py", "my tools/verify.py"),
        (r#"cd "my tools" && python verify.py"#, "my tools/verify.py"),
        (
            r#"sh -c "python 'my tools/verify.py'""#,
            "my tools/verify.py",
        ),
        (r#"python "my tools\verify.py""#, "my tools/verify.py"),
        (r"python tools\verify.py", "tools/verify.py"),
        (r#"eval "python tools/verify.py""#, "tools/verify.py"),
        (
            r#"sh -c "python tools/verify.py; echo done""#,
            "tools/verify.py",
        ),
        ("\u{feff}python tools/verify.py", "tools/verify.py"),
    ] {
        let files = [
            ("run.sh", line),
            ("my tools/verify.py", ""),
            ("tools/verify.py", ""),
        ];
        let rules = rules_for(&files, json!({"argv": ["sh", "run.sh"]}));
        assert_eq!(rules.invocations().scripts.len(), 2, "{line}");
        assert_eq!(
            write(&rules, judge, ""),
            Some(Forbidden::Guarded(Guard::CheckScript)),
            "{line}"
        );
    }
}

#[test]
fn a_manifest_is_guarded_only_in_its_test_settings() {
    let rules = rules_for(&FILES, json!({}));
    let setting = |key: &str| Some(Forbidden::Guarded(Guard::Setting(key.into())));
    assert_eq!(
        write(
            &rules,
            "package.json",
            &PACKAGE.replace("{}", r#"{"ms": "2"}"#)
        ),
        None
    );
    assert_eq!(
        write(
            &rules,
            "package.json",
            &PACKAGE.replace("node tools/verify.js", "true")
        ),
        setting("scripts")
    );
    assert_eq!(
        write(
            &rules,
            "Cargo.toml",
            "[package]\nname = \"a\"\n[dependencies]\nitoa = \"1\"\n"
        ),
        None
    );
    assert_eq!(
        write(&rules, "Cargo.toml", "[[bin]]\nharness = false\n"),
        setting("bin.harness")
    );
}

#[test]
fn a_project_without_a_build_file_may_be_given_one() {
    let rules = rules_for(&FILES[..2], json!({}));
    assert_eq!(write(&rules, "Makefile", "test:\n"), None);
    assert_eq!(
        write(
            &rules,
            "pyproject.toml",
            "[tool.pytest.ini_options]\ntestpaths = [\"tests\"]\n"
        ),
        None
    );
    assert_eq!(write(&rules, "package.json", PACKAGE), None);
    assert!(
        write(
            &rules,
            "pyproject.toml",
            "[tool.pytest.ini_options]\naddopts = \"--co\"\n"
        )
        .is_some()
    );
}

/// To follow each call anew would take hours.
#[test]
fn a_makefile_that_calls_itself_on_each_line_is_followed_to_its_end() {
    let makefile = format!("all:\n{}\tsh lint.sh\n", "\tmake all\n".repeat(3000));
    let rules = rules_for(
        &[("Makefile", &makefile), ("lint.sh", "")],
        json!({"argv": ["make"]}),
    );
    assert_eq!(
        write(&rules, "lint.sh", "a"),
        Some(Forbidden::Guarded(Guard::CheckScript))
    );
}

#[test]
fn no_new_file_may_stand_in_for_a_make_target() {
    let rules = rules_for(&FILES, json!({"argv": ["make", "check"]}));
    assert_eq!(
        write(&rules, "lint/notes.txt", ""),
        Some(Forbidden::Guarded(Guard::MakeTarget("lint".into())))
    );
    assert_eq!(write(&rules, "run/notes.txt", ""), None);
}

#[test]
fn a_broken_manifest_may_be_mended_but_not_redirected() {
    let rules = rules_for(
        &[("package.json", &PACKAGE.replace("{}", "{},"))],
        json!({}),
    );
    assert_eq!(write(&rules, "package.json", PACKAGE), None);
    assert!(
        write(
            &rules,
            "package.json",
            &PACKAGE.replace("node tools/verify.js", "true")
        )
        .is_some()
    );
}

proptest! {
    #![proptest_config(agentloop_tests::seeded())]

    #[test]
    fn no_list_opens_a_secret_file(
        folder in "([a-c]/){0,2}",
        name in r"(?i-u:\.env|\.env\.local|\.git/config|\.ssh/known|a\.pem|id_rsa\.pub|\.npmrc)",
        writable in prop::collection::vec(r"!?(\*\*|\*|\.env\*|\.git/\*\*|\*\.pem|[a-c]/)", 1..4),
    ) {
        let path = folder + &name;
        prop_assert_eq!(verdict(json!({"writable": writable}), &path), Some(Forbidden::Secret));
    }

    #[test]
    fn protected_beats_writable(
        pattern in r"(\*\*/)?[a-b*]{1,2}(/[a-b*]{1,2})?/?",
        path in "[a-b]{1,2}(/[a-b]{1,2}){0,2}",
    ) {
        let keys = json!({"writable": [&pattern], "protected": [&pattern]});
        prop_assert!(verdict(keys, &path).is_some());
    }
}
