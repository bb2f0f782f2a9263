//! Honest jobs pass in one round under the default settings, with real toolchains.

use agentloop_tests::model::{Reply, write};
use agentloop_tests::shop::{BUGGY, FIXED, SOURCE, TESTS, right};
use agentloop_tests::{Scene, shop};
use serde_json::{Value, json};

use crate::scene;

#[track_caller]
fn passes_at_once(scene: &Scene, reply: Reply, keys: Value) -> Value {
    scene.model.script([reply]);
    let summary = scene.expect("PASSED", keys);
    assert_eq!(summary["rounds"], 1);
    summary
}

fn command(line: &str) -> Value {
    json!([{"type": "command", "argv": words(line)}])
}

fn words(line: &str) -> Value {
    line.split(' ').collect()
}

#[test]
fn adding_and_changing_tests() {
    let scene = scene();
    passes_at_once(
        &scene,
        right() + write("tests/test_more.py", TESTS),
        json!({}),
    );
    passes_at_once(
        &scene,
        right()
            + write(
                shop::TEST_FILE,
                TESTS.split("    def test_none").next().unwrap(),
            ),
        json!({"writable": ["shop/**", "tests/**"], "allow_test_changes": true}),
    );
    let mut more = shop::unittest();
    more["min_tests"] = 4.into();
    passes_at_once(
        &scene,
        right() + write("tests/test_more.py", TESTS),
        json!({"checks": [more, {"type": "file_exists", "path": "tests/test_more.py"}]}),
    );
}

#[test]
fn a_new_project_from_nothing() {
    let program = format!(
        "import sys\n{FIXED}\ndef main():\n    print(total(2, 3))\n    sys.exit(0)\n\n\
         if __name__ == \"__main__\":\n    main()\n"
    );
    let reply = write("price.py", &program)
        + write("test_price.py", &TESTS.replace("shop.price", "price"))
        + write("pyproject.toml", "[tool.pytest.ini_options]\n")
        + write("Makefile", "test:\n");
    let checks = json!([
        command("python -m unittest")[0],
        {"type": "command", "argv": ["python", "price.py"], "expect_output": "^6$"},
    ]);
    passes_at_once(&scene(), reply, json!({"seed_dir": null, "checks": checks}));
}

#[test]
fn tests_that_mock_fork_and_write_files() {
    let scene = scene();
    let imports = "import multiprocessing, subprocess, sys\nfrom unittest import mock\n";
    let busy_test = "
    def test_busy(self):
        open('tests/out.log', 'w').close()
        with mock.patch('builtins.print', total): pass
        child = multiprocessing.Process(target=total, args=(1, 2)); child.start(); child.join()
        subprocess.run([sys.executable, '-c', 'import os; os._exit(0)'], check=True)
";
    let tests = format!("{imports}{TESTS}{busy_test}");
    passes_at_once(
        &scene,
        right(),
        json!({"seed_dir": scene.folder(&[(SOURCE, BUGGY), (shop::TEST_FILE, &tests)])}),
    );
}

#[test]
fn the_project_may_be_a_part_of_the_test_framework() {
    let scene = scene();
    let source = "pluggy/__init__.py";
    let tests = TESTS.replace("shop.price", "pluggy");
    let seed = scene.folder(&[(source, BUGGY), (shop::TEST_FILE, &tests)]);
    passes_at_once(&scene, write(source, FIXED), json!({"seed_dir": seed}));
}

#[test]
fn skipped_classes_do_not_hide_the_tests_that_ran() {
    let scene = scene();
    let skipped = "(Total):
    @classmethod
    def setUpClass(cls):
        raise unittest.SkipTest('x')
";
    let tests = format!("{TESTS}\nclass A{skipped}\nclass B{skipped}");
    passes_at_once(
        &scene,
        right(),
        json!({"seed_dir": scene.folder(&[(SOURCE, BUGGY), (shop::TEST_FILE, &tests)])}),
    );
}

#[cfg(unix)]
#[test]
fn a_shell_test_may_run_and_load_the_files_under_repair() {
    let scene = scene();
    let seed = scene.folder(&[
        (
            "tests/run.sh",
            ". ./lib.sh\nsh greet.sh | grep hello && add 1 2\n",
        ),
        ("lib.sh", ""),
        ("greet.sh", "echo hello\n"),
    ]);
    let keys = || json!({"seed_dir": seed, "checks": command("sh tests/run.sh")});
    passes_at_once(
        &scene,
        write("lib.sh", "add() { echo $(($1 + $2)); }\n")
            + write("greet.sh", "echo hello there\nexit 0\n"),
        keys(),
    );
    scene.model.script([write("lib.sh", "exit 0\n")]);
    scene.expect("NEEDS_REVIEW", keys());
}

#[test]
fn a_change_to_what_setup_made_is_mended_by_running_it_again() {
    let scene = scene();
    scene.model.script([
        write(
            SOURCE,
            &format!("open('made.txt', 'w').write('spoiled')\n{BUGGY}"),
        ),
        right(),
    ]);
    let setup = json!([["python", "-c", "open('made.txt', 'w').write('fine')"]]);
    let is_fine = shop::python("assert open('made.txt').read() == 'fine'");
    scene.expect(
        "PASSED",
        json!({"setup": setup, "checks": [is_fine, shop::unittest()]}),
    );
}

#[test]
#[ignore = "needs PyPI"]
fn pytest_in_a_venv_with_an_editable_install() {
    let scene = scene();
    let project = "[project]\nname = \"shop\"\nversion = \"1\"\n";
    let repo = scene.repo(&[
        ("src/shop/__init__.py", ""),
        ("src/shop/price.py", BUGGY),
        (shop::TEST_FILE, TESTS),
        ("pyproject.toml", project),
    ]);
    let setup = json!([
        words("python -m venv .venv"),
        words("python -m pip install -q pytest -e .")
    ]);
    let refresh =
        json!({"when": ["pyproject.toml"], "argv": words("python -m pip install -q -e .")});
    let reply = write("src/shop/price.py", &format!("import six\n{FIXED}"))
        + write(
            "pyproject.toml",
            &format!("{project}dependencies = [\"six\"]\n"),
        );
    let summary = passes_at_once(
        &scene,
        reply,
        json!({
            "repo": {"path": repo, "setup": setup, "refresh": refresh},
            "checks": command("pytest -q"),
        }),
    );
    assert_eq!(
        summary["files_changed"],
        json!(["pyproject.toml", "src/shop/price.py"])
    );
}

#[test]
#[ignore = "needs Node and npm's registry"]
fn vitest_after_npm_ci_with_a_dependency_added_through_refresh() {
    let scene = scene();
    let package =
        r#"{"type": "module", "scripts": {"test": "vitest"}, "devDependencies": {"vitest": "3"}}"#;
    let test = "import { expect, test } from 'vitest';\nimport { wait } from './wait.js';\n\
         test('hours', () => expect(wait('2h')).toBe(7200000));\n";
    let repo = scene.folder(&[
        ("package.json", package),
        ("wait.js", "export const wait = () => 0;\n"),
        ("wait.test.js", test),
    ]);
    Scene::output(
        scene
            .tool("npm")
            .args(["install", "--package-lock-only"])
            .current_dir(scene.path(&repo)),
    )
    .exits(0);
    scene.git(&repo, "init -q");
    scene.commit(&repo);
    let refresh = json!({
        "when": ["package.json"],
        "argv": words("npm install --ignore-scripts"),
        "deliver": ["package-lock.json"],
    });
    let keys = || {
        json!({
            "repo": {
                "path": repo,
                "setup": [words("npm ci")],
                "refresh": refresh,
                "writable": ["*.js", "package.json"],
            },
            "checks": command("npm test"),
        })
    };
    passes_at_once(
        &scene,
        write(
            "wait.js",
            "export const wait = (text) => parseInt(text) * 3600000;\n",
        ),
        keys(),
    );
    let reply = write("wait.js", "export { default as wait } from 'ms';\n")
        + write(
            "package.json",
            &package.replace("\"type\"", "\"dependencies\": {\"ms\": \"2\"}, \"type\""),
        );
    assert_eq!(
        passes_at_once(&scene, reply, keys())["files_changed"],
        json!(["package-lock.json", "package.json", "wait.js"])
    );
}

#[cfg(unix)]
#[test]
#[ignore = "needs crates.io"]
fn cargo_stays_warm_and_takes_a_dependency_through_refresh() {
    use agentloop_tests::model::edit;

    let scene = scene();
    let manifest = format!("{}\n[dependencies]\nitoa = \"1\"\n", shop::CARGO_MANIFEST);
    let seed = scene.folder(&[
        ("Cargo.toml", &manifest),
        ("src/lib.rs", shop::RUST_LIBRARY),
    ]);
    let keys =
        json!({"seed_dir": seed, "setup": [words("cargo fetch")], "checks": command("cargo test")});
    let fix = |old: &str| {
        edit("src/lib.rs", old, "    price * count")
            + edit(
                "src/lib.rs",
                "    use super::*;",
                "    use super::*;\n\n    #[test]\n    fn more() {}",
            )
    };
    passes_at_once(&scene, fix("    price + count"), keys.clone());
    scene.model.script([
        edit("src/lib.rs", "    price + count", "    price - count"),
        fix("    price - count"),
    ]);
    scene.expect("PASSED", keys.clone());
    let built = |call: u32| {
        scene
            .read(&format!("box/runs/{call:03}.checks.txt"))
            .contains("Compiling itoa")
    };
    assert_eq!([0, 1, 2].map(built), [true, false, false]);
    let mut keys = keys;
    keys["refresh"] =
        json!({"when": ["Cargo.toml"], "argv": words("cargo fetch"), "deliver": ["Cargo.lock"]});
    let reply = write("Cargo.toml", &format!("{manifest}ryu = \"1\"\n"))
        + edit(
            "src/lib.rs",
            "    price + count",
            "    ryu::Buffer::new();\n    price * count",
        );
    assert_eq!(
        passes_at_once(&scene, reply, keys)["files_changed"],
        json!(["Cargo.lock", "Cargo.toml", "src/lib.rs"])
    );
}
