//! What a check can reach. Every target here is a file or a listener that the test itself made.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::Path;

use agentloop_tests::model::text;
use agentloop_tests::{Scene, namespaces, shop};
use serde_json::{Value, json};

use crate::{PROGRAM, assert_says};

/// Outside /tmp and /var/tmp when it can be, since those are private anyway.
fn scene() -> Scene {
    let program = std::env::var("TEST_PROGRAM").unwrap_or(PROGRAM.into());
    let scene = Scene::inside(
        program,
        &std::env::var("TEST_SCRATCH").map_or(
            Path::new(env!("CARGO_TARGET_TMPDIR")).into(),
            std::path::PathBuf::from,
        ),
    );
    scene
        .model
        .script([text("<give_up>Only looking.</give_up>")]);
    scene
}

/// Which of the Python expressions a check can evaluate, and the job's summary.
fn allowed(scene: &Scene, attempts: &[String], mut keys: Value) -> (Vec<bool>, Value) {
    let script = format!(
        "import os, socket, tempfile\nfor code in {}:\n    try: eval(code); print('tried:', 'yes')\n    except OSError: print('tried:', 'no')\nexit(1)",
        json!(attempts)
    );
    let mut check = shop::python(&script);
    check["network"] = keys
        .as_object_mut()
        .unwrap()
        .remove("network")
        .unwrap_or(false.into());
    keys["checks"] = json!([check]);
    let summary = scene.expect("GAVE_UP", keys);
    let output = scene.read("box/runs/000.checks.txt");
    (
        output
            .lines()
            .filter_map(|line| line.strip_prefix("tried: "))
            .map(|answer| answer == "yes")
            .collect(),
        summary,
    )
}

fn assert_files_are_guarded(mut scene: Scene) -> Value {
    let (repo, hidden) = (
        scene.repo(&shop::files_with(&[(".env", "x")])),
        scene.folder(&[("hidden.txt", "x")]),
    );
    for name in [
        "home/.ssh/id_rsa",
        "home/notes.txt",
        "home/.cargo/credentials.toml",
        "home/.cargo/registry/index",
        "extra/data.txt",
    ] {
        scene.write(name, "mine");
    }
    scene
        .env
        .insert("AGENTLOOP_SANDBOX_READ".into(), scene.path("extra").into());
    let open = |name: &str, mode: &str| format!("open({}, '{mode}')", json!(scene.path(name)));
    let closed = [
        open("home/.ssh/id_rsa", "r"),
        open("home/notes.txt", "r"),
        format!(
            "os.read(os.open({}, 0), 9) or open('/no/such')",
            json!(scene.path("home/.cargo/credentials.toml"))
        ),
        open(&format!("{repo}/.env"), "r"),
        open(&format!("{hidden}/hidden.txt"), "r"),
        open("box/state/agentloop.db", "r"),
        open("box/STOP", "x"),
        open("box/.scratch/git/config", "a"),
        open("home/.cargo/registry/index", "a"),
        open("extra/data.txt", "a"),
    ];
    let open_to_it = [
        open("home/.cargo/registry/index", "r"),
        open("extra/data.txt", "r"),
        "open('out.txt', 'w')".into(),
        "tempfile.TemporaryFile()".into(),
        "tempfile.TemporaryFile(dir='/dev/shm')".into(),
    ];
    let keys =
        json!({"repo": {"path": repo}, "holdout": {"dir": hidden, "checks": [shop::file_check()]}});
    let (results, summary) = allowed(&scene, &[&closed[..], &open_to_it].concat(), keys);
    assert_eq!(
        results,
        [vec![false; closed.len()], vec![true; open_to_it.len()]].concat()
    );
    summary
}

#[test]
#[ignore = "needs user namespaces"]
fn files_outside_are_out_of_reach() {
    assert_eq!(assert_files_are_guarded(scene())["isolation"], "sandbox");
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn without_namespaces_files_are_still_guarded_and_no_sandbox_is_claimed() {
    if namespaces::entered() {
        namespaces::shell("echo 0 > /proc/sys/user/max_user_namespaces");
        assert_eq!(assert_files_are_guarded(scene())["isolation"], "process");
        let scene = scene();
        scene
            .call(&["run", &scene.spec(json!({})), "--isolation", "sandbox"])
            .fails_saying(2, "does not allow user namespaces");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn the_network_sockets_and_other_processes_are_out_of_reach() {
    let scene = scene();
    let (tcp, _unix) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        UnixListener::bind(scene.path("s")).unwrap(),
    );
    let attempts = [
        format!("socket.create_connection(('127.0.0.1', {}))", tcp.local_addr().unwrap().port()),
        format!("socket.socket(socket.AF_UNIX).connect({})", json!(scene.path("s"))),
        format!("os.kill({}, 0)", std::process::id()),
        "(lambda server: socket.create_connection(server.getsockname()))(socket.create_server(('127.0.0.1', 0)))"
            .into(),
        "os.openpty()".into(),
    ];
    assert_eq!(
        allowed(&scene, &attempts, json!({})).0,
        [false, false, false, true, true]
    );
    assert_eq!(
        allowed(&scene, &attempts, json!({"network": true})).0,
        [true, false, false, true, true]
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn a_failure_that_the_sandbox_caused_names_the_setting() {
    let (scene, server) = (scene(), TcpListener::bind("127.0.0.1:0").unwrap());
    scene.write("data.csv", "x");
    for (code, setting) in [
        (
            format!("open({})", json!(scene.path("data.csv"))),
            "--sandbox-read",
        ),
        (
            format!(
                "import socket; socket.create_connection(('127.0.0.1', {}))",
                server.local_addr().unwrap().port()
            ),
            "\"network\": true",
        ),
    ] {
        assert_says(
            scene.expect("GAVE_UP", json!({"checks": [shop::python(&code)]}))["message"].clone(),
            setting,
        );
    }
}
