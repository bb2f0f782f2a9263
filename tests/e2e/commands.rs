//! What a check's command gets, and what becomes of it.

use std::fs::File;

use agentloop_tests::model::write;
use agentloop_tests::shop::{SOURCE, right, wrong};
use agentloop_tests::{Scene, shop, until, until_true};
use serde_json::{Value, json};

use crate::{assert_says, scene};

/// The default, which is the sandbox where there is one, and no sandbox.
fn in_each_isolation(test: impl Fn(Scene)) {
    test(scene());
    let mut plain = scene();
    plain
        .env
        .insert("AGENTLOOP_ISOLATION".into(), "process".into());
    test(plain);
}

/// A check whose child leaves its session, and holds a lock on `held` for as long as it lives.
fn leaves_a_child(then: &str) -> Value {
    let child = "import os, time
f = open('held', 'w')
if os.name == 'nt':
    __import__('msvcrt').locking(f.fileno(), 1, 1)
else:
    __import__('fcntl').flock(f, 2)
open('ready', 'w').close()
time.sleep(600)";
    let start =
        format!("subprocess.Popen([sys.executable, '-c', {child:?}], start_new_session=True)");
    shop::python(&format!(
        "import os, subprocess, sys\n{start}\nwhile not os.path.exists('ready'): pass\n{then}"
    ))
}

fn child_has_ended(scene: &Scene) -> Option<()> {
    File::options()
        .write(true)
        .open(scene.path("box/workspace/held"))
        .ok()?
        .try_lock()
        .ok()
}

#[test]
fn no_child_outlives_its_check() {
    in_each_isolation(|scene| {
        // The lock's file leaves the workspace with the job, so it is looked at during the first call.
        let gate = agentloop_tests::model::Gate::default();
        scene.model.script([gate.holding(shop::right())]);
        let spec = scene.spec(json!({"checks": [leaves_a_child("sys.exit(1)")]}));
        let _running = scene.start(&["run", &spec, "--sandbox", "box"]);
        gate.wait_until_reached();
        until("the child to end", || child_has_ended(&scene));
        gate.open();
    });
}

#[test]
fn no_child_outlives_a_killed_worker() {
    in_each_isolation(|scene| {
        let mut running = scene.start(&[
            "run",
            &scene.spec(json!({"checks": [leaves_a_child("__import__('time').sleep(600)")]})),
            "--sandbox",
            "box",
        ]);
        until_true("the child to start", || {
            scene.path("box/workspace/ready").exists()
        });
        assert!(child_has_ended(&scene).is_none());
        running.kill();
        until("the child to end", || child_has_ended(&scene));
    });
}

#[test]
fn a_command_gets_no_input_and_no_credentials() {
    in_each_isolation(|mut scene| {
        let variables = [
            ("OPENAI_API_KEY", "hush-1"),
            ("HTTPS_PROXY", "http://a:hush-2@proxy"),
            ("DB_TOKEN", "passed-but-masked"),
            ("AGENTLOOP_PASS_ENV", "DB_TOKEN"),
        ];
        scene
            .env
            .extend(variables.map(|(name, value)| (name.into(), value.into())));
        let code = "import os, sys\n\
                    print('input', repr(sys.stdin.read()), 'token', os.environ['DB_TOKEN'])\n\
                    print('hush-' in str(os.environ))\n\
                    sys.exit(1)";
        let spec = scene.spec(json!({"checks": [shop::python(code)], "stop": {"max_rounds": 1}}));
        // The program itself has input, which a check must not inherit.
        scene.write("typed.txt", "typed by the user");
        let typed = File::open(scene.path("typed.txt")).unwrap();
        let summary = Scene::output(scene.command(&["run", &spec]).stdin(typed)).json();
        assert_eq!(summary["outcome"], "MAX_ROUNDS");
        assert_says(scene.model.prompt(0), "input '' token [secret]\nFalse");
    });
}

#[test]
fn a_hang_and_a_flood_each_cost_one_round() {
    let scene = scene();
    let flood =
        "for n in range(200_000): print(n, 'ก' * 50)\nraise SystemError('the ' + 'cause')\n";
    scene
        .model
        .script([write(SOURCE, "while True: pass\n"), right()]);
    let mut check = shop::unittest();
    check["timeout"] = 2.into();
    let summary = scene.run(&scene.spec(json!({"checks": [check]})));
    assert_says(scene.model.prompt(1), "timed out after 2 s");
    assert!(summary["rounds"].as_u64() >= Some(2));
    scene.model.script([write(SOURCE, flood), right()]);
    scene.expect("PASSED", json!({}));
    assert!(scene.model.prompt(1).contains("SystemError: the cause"));
    assert!(scene.model.prompt(1).len() < 20_000);
    assert!(scene.read("box/runs/001.checks.txt").len() < 1_200_000);
}

#[test]
fn each_key_of_a_check_is_obeyed() {
    let scene = scene();
    scene.model.script([wrong(1), right()]);
    let code =
        "import os, price; print(os.environ['WORD'], price.total(2, 3)); raise SystemExit(4)";
    let check = json!({
        "type": "command",
        "argv": ["python", "-c", code],
        "cwd": "shop",
        "env": {"WORD": "รวม"},
        "expect_exit": 4,
        "expect_output": "^รวม 6$",
    });
    assert_eq!(
        scene.expect("PASSED", json!({"checks": [check]}))["rounds"],
        2
    );
    assert_says(scene.model.prompt(1), "the output does not match");
}

#[cfg(windows)]
#[test]
fn windows_finds_cmd_files_and_copes_with_long_and_read_only_paths() {
    let mut scene = scene();
    scene.write("tools/verify.cmd", "@echo off\r\necho shim got %1\r\n");
    let path = std::env::join_paths(
        [scene.path("tools")]
            .into_iter()
            .chain(std::env::split_paths(&scene.env["PATH"])),
    )
    .unwrap();
    scene.env.insert("PATH".into(), path);
    let deep = format!("{}x.txt", "a-rather-long-folder-name/".repeat(12));
    scene
        .model
        .script([wrong(1) + write(&deep, "x\n"), right()]);
    let read_only = shop::python(&format!("import os; os.chmod('{SOURCE}', 0o444)"));
    let shim =
        json!({"type": "command", "argv": ["verify", "word"], "expect_output": "shim got word"});
    scene.expect(
        "PASSED",
        json!({
            "checks": [shim, read_only, shop::file_check(), {"type": "file_exists", "path": deep}],
            "writable": ["SHOP/**", "*.TXT"],
        }),
    );
}
