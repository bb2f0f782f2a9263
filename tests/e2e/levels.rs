//! Real toolchains pass at each level of confinement that the machine has.
//!
//! The tests with `srt` in their name are also for Windows and macOS, once sandbox-runtime is set up.

use std::net::TcpListener;

use agentloop_tests::model::{Reply, calls, edit, text, write};
use agentloop_tests::{Scene, shop};
use serde_json::{Value, json};

use crate::{assert_says, scene};

const NODE_FILES: [(&str, &str); 3] = [
    ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
    (
        "price.js",
        "module.exports = (price, count) => price + count;\n",
    ),
    (
        "test/price.test.js",
        "require('node:test')('several', () =>\n  \
         require('node:assert').equal(require('../price.js')(30, 4), 120));\n",
    ),
];

fn command(line: &str) -> Value {
    let argv: Vec<&str> = line.split(' ').collect();
    json!({"type": "command", "argv": argv, "timeout": 300})
}

fn at(isolation: &str) -> Scene {
    let mut scene = scene();
    scene.set_option("ISOLATION", isolation);
    scene
}

/// As a person's jobs do, these run in the data folder, below a home with settings in it.
#[track_caller]
fn passes(scene: &Scene, mechanism: &str, reply: Reply, keys: Value) {
    scene.model.script([reply]);
    let summary = scene.call(&["run", &scene.spec(keys)]).json();
    assert_eq!(summary["outcome"], "PASSED", "{summary:#}");
    assert_eq!(summary["confinement"], mechanism);
    assert_eq!(summary["rounds"], 1);
    assert_eq!(
        summary["tests"]["fixed"].as_array().map(Vec::is_empty),
        Some(false)
    );
}

fn real_toolchains_pass(isolation: &str, mechanism: &str) {
    let mut scene = at(isolation);
    scene.write("home/.gitconfig", "[user]\nname = Someone\n");
    scene.write("home/.npmrc", "//npm.example.invalid/:_authToken=hush\n");
    let python = std::env::var("TEST_TOOLS_PYTHON").expect("it names a Python that has pytest");
    scene.set_option("PYTHON", &python);

    let repo = json!({"path": scene.repo(&shop::FILES)});
    let checks = [command("git status"), command("python -m pytest")];
    passes(
        &scene,
        mechanism,
        shop::right(),
        json!({"repo": repo, "checks": checks}),
    );

    let keys = json!({"seed_dir": scene.folder(&NODE_FILES), "checks": [command("npm test")]});
    let fix = edit("price.js", "price + count", "price * count");
    passes(&scene, mechanism, fix, keys);

    // The check needs what setup fetched, and a setting from a file that also holds a token.
    let mut settings = "[env]\nFROM_SETTINGS = 'yes'\n".to_owned();
    if cfg!(unix) {
        settings += "[registry]\ntoken = 'hush'\n";
    }
    scene.write("home/.cargo/config.toml", settings);
    scene.env.remove("CARGO_HOME");
    let manifest = format!("{}\n[dependencies]\nitoa = '1'\n", shop::CARGO_MANIFEST);
    let library = format!(
        "pub use itoa;\npub const SETTING: &str = env!(\"FROM_SETTINGS\");\n{}",
        shop::RUST_LIBRARY
    );
    let files = [("Cargo.toml", &*manifest), ("src/lib.rs", &*library)];
    let keys = json!({
        "seed_dir": scene.folder(&files),
        "setup": [["cargo", "fetch"]],
        "checks": [command("cargo test")],
    });
    let fix = edit("src/lib.rs", "price + count", "price * count");
    passes(&scene, mechanism, fix, keys);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs pytest, npm and crates.io"]
fn pytest_npm_and_cargo_pass_in_namespaces() {
    real_toolchains_pass("sandbox", "namespaces");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs pytest, npm and crates.io"]
fn pytest_npm_and_cargo_pass_under_landlock() {
    real_toolchains_pass("landlock", "landlock");
}

#[test]
#[ignore = "needs sandbox-runtime, pytest, npm and crates.io"]
fn pytest_npm_and_cargo_pass_in_srt() {
    real_toolchains_pass("srt", "srt");
}

#[test]
#[ignore = "needs pytest, npm and crates.io"]
fn pytest_npm_and_cargo_pass_unconfined() {
    real_toolchains_pass("process", "none");
}

#[test]
#[ignore = "needs sandbox-runtime"]
fn in_srt_a_models_code_reaches_nothing_and_its_commands_work() {
    let scene = at("srt");
    scene.write("home/notes.txt", "hush");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let attempts = json!([
        format!("open({}).read()", json!(scene.path("home/notes.txt"))),
        format!(
            "socket.create_connection(('127.0.0.1', {}), 2)",
            server.local_addr().unwrap().port()
        ),
    ]);
    let code = format!(
        "import socket\nfor code in {attempts}:\n  try: eval(code)\n  except OSError: print('kept', 'out', code[:4])\n\
         try: open({}, 'w')\nexcept OSError: pass\n{}",
        json!(scene.path("home/new.txt")),
        shop::BUGGY
    );
    scene.model.script([
        write(shop::SOURCE, &code),
        calls([(
            "run",
            json!({"command": "python -c \"print(6 * 707)\"; exit 3"}),
        )]),
        shop::right(),
    ]);
    let summary = scene.expect("PASSED", json!({}));
    assert_eq!(summary["files_changed"], json!([shop::SOURCE]));
    assert_eq!(scene.model.prompt(1).matches("kept out").count(), 2);
    assert!(!scene.path("home/new.txt").exists());
    assert_says(
        scene.model.prompt(2).replace('\r', ""),
        "4242\n[exit code 3]",
    );
}

#[test]
#[ignore = "needs sandbox-runtime"]
fn a_test_that_passes_only_outside_srt_costs_no_call() {
    let scene = at("srt");
    scene.write("home/prices.csv", "");
    let test = format!(
        "import os, unittest\nclass Data(unittest.TestCase):\n  def test_read(self):\n    \
         open({}).close()\n",
        json!(scene.path("home/prices.csv"))
    );
    let seed = scene.folder(&shop::files_with(&[("tests/test_data.py", &test)]));
    let summary = scene.expect("SETUP_FAILED", json!({"seed_dir": seed}));
    for said in ["test_read", "may_fail", "--isolation process"] {
        assert_says(summary["message"].clone(), said);
    }
    assert_eq!(scene.model.call_count(), 0);

    let mut excusing = shop::unittest();
    excusing["may_fail"] = json!(["*test_read*"]);
    scene.expect("PASSED", json!({"seed_dir": seed, "checks": [excusing]}));

    // Whoever insists on a sandbox has no check run outside it.
    scene.model.script([text("<give_up>No.</give_up>")]);
    let keys = json!({"seed_dir": seed, "requires": {"isolation": "sandbox"}});
    scene.expect("GAVE_UP", keys);
    assert!(!scene.read("box/runs/000.checks.txt").contains("outside"));
}

#[test]
fn without_sandbox_runtime_asking_for_it_says_how_to_get_it() {
    let mut scene = at("srt");
    scene.env.insert("PATH".into(), scene.path("home").into());
    scene
        .call(&["validate", &scene.spec(json!({}))])
        .fails_saying(2, "npm install -g @anthropic-ai/sandbox-runtime");
}

/// It has the makings of the real package, and starts a command just as it is.
#[test]
#[ignore = "needs Node"]
fn an_srt_that_confines_nothing_fails_the_proof() {
    let mut scene = at("srt");
    let library = "export const SandboxManager = {
        initialize() {}, reset() {},
        wrapWithSandboxArgv: (line, shell) =>
            ({argv: shell ? [shell.exe, ...shell.args, line] : ['/bin/sh', '-c', line]}),
    };";
    scene.write("fake/package.json", r#"{"type": "module"}"#);
    scene.write("fake/dist/index.js", library);
    scene.write("fake/dist/sandbox/sandbox-manager.js", "");
    let srt = format!("fake/dist/srt{}", std::env::consts::EXE_SUFFIX);
    std::fs::copy(agentloop_tests::python(), scene.path(&srt)).unwrap();
    let rest = std::env::split_paths(&scene.env["PATH"]);
    let path = std::env::join_paths([scene.path("fake/dist")].into_iter().chain(rest));
    scene.env.insert("PATH".into(), path.unwrap());
    scene
        .call(&["validate", &scene.spec(json!({}))])
        .fails_saying(
            2,
            "could write outside and read a planted file and connect to the worker",
        );
}
