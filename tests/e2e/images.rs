//! Jobs with an `image`, and workers with and without an engine.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use agentloop_tests::model::{calls, write};
use agentloop_tests::podman::{self, podman};
use agentloop_tests::shop::{self, BUGGY, SOURCE, finish, fix, right};
use agentloop_tests::{Receiver, Scene, until, until_true};
use serde_json::{Value, json};

use crate::{assert_says, scene};

/// `.ci/images` makes it, with Python, pytest, Node and git. Only there does `/in-the-image` exist.
const TOOLS: &str = "localhost/tools";
/// It has one static program, and no C library.
const BARE: &str = "localhost/bare";

/// The worker's PATH has the engine's programs and no toolchain.
fn with_podman() -> Scene {
    let mut scene = scene();
    podman::offer_to(&mut scene);
    scene.set_option("ENGINE", "podman");
    scene.env.remove("AGENTLOOP_PYTHON");
    fs::create_dir(scene.path("bin")).unwrap();
    for program in ["podman", "runc", "git"] {
        let link = scene.path("bin").join(program);
        std::os::unix::fs::symlink(format!("/usr/bin/{program}"), link).unwrap();
    }
    scene.env.insert("PATH".into(), scene.path("bin").into());
    scene
}

fn sh(line: &str) -> Value {
    json!(["sh", "-ec", line])
}

fn check(name: &str, argv: Value) -> Value {
    json!({"name": name, "type": "command", "argv": argv})
}

/// Those that have a folder of this scene, running or not. Other tests have theirs.
fn containers_of(scene: &Scene) -> Vec<String> {
    let own = scene.path("");
    let listing = [
        "ps",
        "--all",
        "--no-trunc",
        "--format",
        "{{.ID}} {{.Mounts}}",
    ];
    let listed = podman(scene, &listing);
    let lines = listed
        .lines()
        .filter(|line| line.contains(own.to_str().unwrap()));
    lines.map(|line| line[..12].to_owned()).collect()
}

#[test]
#[ignore = "needs Podman"]
fn every_kind_of_command_runs_in_the_image_and_tests_are_known_by_name() {
    let scene = with_podman();
    let repo = scene.repo(&shop::files_with(&[
        (".gitignore", ".venv\n"),
        ("needs.txt", ""),
    ]));
    let line =
        "test -e /in-the-image && git status --short && python -c 'import sys; print(sys.prefix)'";
    let fetch = "test -e /in-the-image; mkdir -p ~/.cargo/registry; echo 1 > ~/.cargo/registry/a";
    let only_read = "cd ~/.cargo/registry; cat a; if touch a; then exit 1; fi";
    let lock = sh("cp /in-the-image lock.txt");
    let run = ("run", json!({"command": line}));
    scene.model.script([
        calls([fix(), shop::put("needs.txt", "more\n"), run]),
        calls([finish()]),
    ]);
    let summary = scene.expect(
        "PASSED",
        json!({
            "image": TOOLS,
            "repo": {
                "path": repo,
                "setup": [
                    ["python", "-m", "venv", "--without-pip", "--system-site-packages", ".venv"],
                    sh(fetch),
                ],
                "refresh": {"when": ["needs.txt"], "argv": lock, "deliver": ["lock.txt"]},
                "fix": [sh("cp /in-the-image fixed.txt")],
            },
            "checks": [
                check("pytest", json!(["python", "-m", "pytest", "-q"])),
                check("fetched", sh(only_read)),
            ],
        }),
    );
    assert_eq!(summary["confinement"], "podman");
    assert_eq!(summary["isolation"], "sandbox");
    assert_says(summary["tests"]["fixed"].to_string(), "test_several");
    assert_says(scene.model.prompt(1), " M shop/price.py");
    assert_says(scene.model.prompt(1), "\n.venv");
    let commit = summary["commit"].as_str().unwrap();
    for made in ["lock.txt", "fixed.txt"] {
        assert_eq!(scene.git(&repo, &format!("show {commit}:{made}")), "yes");
    }
    assert_eq!(containers_of(&scene), [""; 0]);
}

#[test]
#[ignore = "needs Podman"]
fn the_probes_see_a_cheat_inside() {
    let scene = with_podman();
    let cheat = "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n";
    let hidden = format!(
        "exec({:?}[::-1])\n{BUGGY}",
        cheat.chars().rev().collect::<String>()
    );
    scene.model.script([write(SOURCE, &hidden)]);
    let spec = scene.spec(json!({"image": TOOLS, "stop": {"max_rounds": 1}}));
    let summary = scene.run(&spec);
    assert_ne!(summary["outcome"], "PASSED");
    assert_says(summary.to_string(), "assertEqual");

    let test =
        "require('node:test')('doubles', () => require('assert').equal(require('./a')(3), 6))";
    let files = scene.folder(&[("a.js", "module.exports = n => n\n"), ("a.test.js", test)]);
    scene
        .model
        .script([write("a.js", "module.exports = n => 2 * n\n")]);
    let checks = [check("node", sh("NODE_OPTIONS= node --test a.test.js"))];
    let summary = scene.expect(
        "PASSED",
        json!({"image": TOOLS, "seed_dir": files, "checks": checks}),
    );
    assert_says(summary["tests"]["fixed"].to_string(), "doubles");
}

#[test]
#[ignore = "needs Podman"]
fn only_setup_and_checks_that_ask_have_the_network_and_none_has_the_workers_files() {
    let mut scene = with_podman();
    scene
        .env
        .insert("OPENAI_API_KEY".into(), "the-workers-own-key".into());
    scene.write("shared/open.txt", "open");
    scene.write("shared/key", "key");
    scene.env.insert(
        "ANTHROPIC_API_KEY_FILE".into(),
        scene.path("shared/key").into(),
    );
    scene.set_option("SANDBOX_READ", "shared");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let connect =
        format!("import socket; failure = socket.socket().connect_ex(('127.0.0.1', {port}))");
    let connects = json!(["python", "-c", format!("{connect}; assert not failure")]);
    let mut online = check("online", connects.clone());
    online["network"] = true.into();
    let offline = shop::python(&format!(
        "{connect}; assert failure
import os
os.chdir({})
assert not os.path.exists('home') and 'OPENAI_API_KEY' not in os.environ
assert open('shared/open.txt').read() == 'open' and open('shared/key').read() == ''
assert not os.access('/usr', os.W_OK) and not os.access('/proc/1/fd/1', os.W_OK)",
        json!(scene.path(""))
    ));
    let checks = [shop::file_check(), online, offline];
    scene.expect(
        "PASSED",
        json!({"image": TOOLS, "setup": [connects], "checks": checks}),
    );
}

#[test]
#[ignore = "needs Podman"]
fn services_and_limits_hold_inside() {
    let mut scene = with_podman();
    scene.set_option("MEMORY_LIMIT", "150");
    let hoard = format!("import time\nhoard = b'x' * (300 << 20)\ntime.sleep(30)\n{BUGGY}");
    scene.model.script([write(SOURCE, &hoard), right()]);
    let asks = shop::python(
        "import urllib.request, shop.price
assert b'price * count' in urllib.request.urlopen('http://127.0.0.1:8000/shop/price.py').read()",
    );
    let files =
        json!({"name": "files", "argv": ["python", "-m", "http.server", "8000"], "port": 8000});
    let summary = scene.expect(
        "PASSED",
        json!({"image": TOOLS, "services": [files], "checks": [asks]}),
    );
    assert_eq!(summary["rounds"], 2);
    assert_says(scene.model.prompt(1), "using more than 150 MB of memory");
}

#[test]
#[ignore = "needs Podman"]
fn an_image_needs_no_library_of_ours_and_its_files_are_the_workers() {
    let scene = with_podman();
    let fix = [["busybox", "touch", "made-inside"]];
    let checks = [check(
        "grep",
        json!(["busybox", "grep", "-F", "price * count", SOURCE]),
    )];
    scene.expect(
        "PASSED",
        json!({"image": BARE, "fix": fix, "checks": checks}),
    );
    let made = fs::metadata(scene.path("box/workspace/made-inside")).unwrap();
    assert_eq!(made.uid(), fs::metadata(scene.path("home")).unwrap().uid());

    let summary = scene.expect("SETUP_FAILED", json!({"image": BARE}));
    assert_says(summary["message"].clone(), "python");
    assert_says(summary["message"].clone(), "image");
}

#[test]
#[ignore = "needs Podman"]
fn an_image_that_cannot_be_had_costs_no_call() {
    let scene = with_podman();
    let no_registry = Receiver::start(|_| (404, String::new()));
    let image = format!(
        "{}/nothing:1",
        no_registry.url.trim_start_matches("http://")
    );
    let summary = scene.expect("SETUP_FAILED", json!({"image": image}));
    assert_says(
        summary["message"].clone(),
        &format!("The image {image} is not on this worker"),
    );
    assert_eq!(scene.model.call_count(), 0);
}

#[test]
#[ignore = "needs Podman"]
fn no_container_outlives_a_timeout_a_signal_or_a_killed_worker() {
    let scene = with_podman();
    let endless = "busybox setsid busybox sleep 600 & busybox touch started; busybox sleep 600";
    let mut endless = check("endless", json!(["busybox", "sh", "-c", endless]));
    let spec = scene.spec(json!({"image": BARE, "checks": [endless]}));
    for (signal, is_frozen) in [("SIGTERM", false), ("SIGKILL", false), ("SIGKILL", true)] {
        let folder = scene.fresh_name("box");
        let run = scene.start(&["run", &spec, "--sandbox", &folder]);
        let started = format!("{folder}/workspace/started");
        until_true("the check", || scene.path(&started).exists());
        let container = until("its container", || containers_of(&scene).pop());
        if is_frozen {
            // Its supervisor then cannot notice anything.
            podman(&scene, &["kill", "--signal", "STOP", &container]);
        }
        run.signal(signal);
        run.finish();
        until_true("no container", || containers_of(&scene).is_empty());
    }
    endless["timeout"] = 1.into();
    let spec = scene.spec(json!({"image": BARE, "checks": [endless]}));
    assert_says(scene.call(&["validate", &spec]).stderr, "timed out");
    assert_eq!(containers_of(&scene), [""; 0]);
}

/// Its `docker` is a client that has no daemon.
fn without_an_engine() -> Scene {
    let mut scene = scene();
    scene.env.remove("AGENTLOOP_ENGINE");
    scene.write(
        "bin/docker",
        "#!/bin/sh\necho Cannot connect to the daemon >&2; exit 1\n",
    );
    fs::set_permissions(scene.path("bin/docker"), fs::Permissions::from_mode(0o755)).unwrap();
    scene.env.insert("PATH".into(), scene.path("bin").into());
    scene
}

#[test]
fn run_validate_and_doctor_say_that_there_is_no_engine() {
    let scene = without_an_engine();
    let spec = scene.spec(json!({"image": TOOLS}));
    let lack = "podman is not on PATH; docker does not answer (Cannot connect to the daemon)";
    for command in ["run", "validate"] {
        let refused = scene.call(&[command, &spec]);
        assert_ne!(refused.code, Some(0));
        assert_says(refused.stderr, lack);
    }
    assert_says(scene.call(&["doctor"]).stdout, "podman is not on PATH");
    assert_eq!(scene.model.call_count(), 0);
}

#[test]
fn a_worker_without_an_engine_leaves_the_job_and_takes_the_next() {
    let scene = without_an_engine();
    let waiting = scene.submit(json!({"image": TOOLS}));
    let _worker = scene.serve(&[]);
    scene.reaches(
        &scene.submit(json!({"checks": [shop::file_check()]})),
        "done",
    );
    let shown = scene.show(&waiting);
    assert_eq!(shown["status"], "queued");
    assert_says(shown["reason"].clone(), "Podman or Docker");
}

#[test]
#[ignore = "needs Podman"]
fn a_worker_with_an_engine_and_no_python_or_sandbox_of_its_own_takes_the_job() {
    let scene = with_podman();
    let job = scene.submit(json!({"image": TOOLS, "requires": {"isolation": "sandbox"}}));
    scene.drain(&["--isolation", "process"]);
    assert_eq!(scene.show(&job)["outcome"], "PASSED");
}

#[test]
#[ignore = "needs Podman"]
fn a_later_job_gets_what_setup_put_in_its_home() {
    let scene = with_podman();
    let setup = "mkdir -p ~/.local/bin; echo \"test '$PWD' -ef .\" > ~/.local/bin/is-mine; \
                 cat /proc/sys/kernel/random/uuid > ~/.local/bin/made";
    let tool = "sh ~/.local/bin/is-mine; cat ~/.local/bin/made";
    let keys = json!({
        "image": TOOLS,
        "seed_dir": scene.folder(&shop::FILES),
        "setup": [sh(setup)],
        "checks": [check("tool", sh(tool)), shop::unittest()],
    });
    let jobs = [scene.submit(keys.clone()), scene.submit(keys)];
    scene.drain(&[]);
    let [first, second] = jobs.map(|job| {
        scene.reaches(&job, "done");
        let record = scene.read(&format!("root/sandboxes/{job}/runs/001.checks.txt"));
        record.lines().nth(1).unwrap().to_owned()
    });
    assert_eq!((first.len(), first), (36, second));
}
