//! A coordinator, and workers that reach it over TLS.

use agentloop_tests::model::{Gate, http};
use agentloop_tests::shop::{FIXED, SOURCE, right, right_after, wrong};
use agentloop_tests::{Running, Scene, shop, until_true};
use serde_json::json;

use crate::queue::quick;
use crate::{assert_says, scene};

pub fn coordinator(scene: &Scene, address: &str, flags: &[&str]) -> Running {
    let running = scene.start(
        &[
            &[
                "coordinator",
                "--root",
                "root",
                "--listen",
                address,
                "--lease-seconds",
                "2",
            ],
            flags,
        ]
        .concat(),
    );
    running.wait_until_it_says("serving");
    running
}

pub fn invite(scene: &Scene, role: &str) -> String {
    scene.ctl(&["token", "create", "--role", role]).exits(0)
}

fn worker(scene: &Scene, root: &str, flags: &[&str]) -> Running {
    scene.start(
        &[
            &[
                "worker",
                "--root",
                root,
                "--connect",
                &invite(scene, "worker"),
            ],
            flags,
        ]
        .concat(),
    )
}

#[test]
fn a_remote_operator_gets_the_branch_with_submit_wait() {
    let scene = scene();
    let _coordinator = coordinator(&scene, "127.0.0.1:0", &[]);
    let repo = scene.repo(&shop::FILES);
    let _worker = worker(&scene, "far", &[]);
    let operator = invite(&scene, "operator");
    let remote = |args: &[&str]| scene.call(&[&["ctl", "--connect", &operator], args].concat());
    let summary = remote(&[
        "submit",
        "--wait",
        &scene.spec(json!({"repo": {"path": repo}})),
    ])
    .json();
    let job = summary["job_id"].as_str().unwrap();
    assert_eq!(
        scene.git(
            &repo,
            &format!("show {}:{SOURCE}", summary["commit"].as_str().unwrap())
        ),
        FIXED.trim()
    );
    let again = remote(&["retry", job]).exits(0);
    assert_says(
        scene.reaches(&again, "done")["reason"].clone(),
        "waits for `fetch`",
    );
    assert_eq!(
        remote(&["fetch", &again]).exits(0),
        format!("agentloop/{again}")
    );
    remote(&["discard", job, "--yes"]).exits(0);
    assert_eq!(
        scene.git(&repo, "branch --list --format=%(refname:short) agentloop/*"),
        format!("agentloop/{again}")
    );
    remote(&["backup", "copy"]).fails_saying(3, "coordinator's machine");
}

#[test]
fn a_job_moves_on_from_its_last_round_until_three_workers_are_lost() {
    let scene = scene();
    let gates: [Gate; 3] = Default::default();
    let _coordinator = coordinator(&scene, "127.0.0.1:0", &[]);
    scene.model.script(
        [wrong(1)]
            .into_iter()
            .chain(gates.iter().map(|gate| gate.holding(right())))
            .chain([right_after(1)]),
    );
    let job = scene.submit(quick());
    for gate in &gates {
        let _killed = worker(&scene, &scene.fresh_name("far"), &[]);
        gate.wait_until_reached();
    }
    assert_eq!(scene.reaches(&job, "needs_human")["outcome"], "WORKER_LOST");
    scene.ctl(&["resume", &job]).exits(0);
    let _worker = worker(&scene, "last", &[]);
    assert_eq!(scene.reaches(&job, "done")["rounds"], 2);
    assert_eq!(scene.show(&job)["llm_calls"], 5);
}

#[test]
fn a_worker_keeps_its_own_token_until_that_is_revoked() {
    let scene = scene();
    let _coordinator = coordinator(&scene, "127.0.0.1:0", &[]);
    let invitation = invite(&scene, "worker");
    scene
        .call(&[
            "worker",
            "--root",
            "far",
            "--connect",
            &invitation,
            "--stop-when-idle",
        ])
        .exits(0);
    let tokens = scene.ctl(&["token", "list", "--json"]).json();
    let [invited, own] = [0, 1].map(|index| tokens[index]["token_id"].as_str().unwrap().to_owned());
    let credential = scene.read("far/state/credential");
    let mut database = std::fs::read(scene.path("root/state/agentloop.db")).unwrap();
    database.extend(std::fs::read(scene.path("root/state/agentloop.db-wal")).unwrap());
    let database = String::from_utf8_lossy(&database);
    // The search does find what is stored as it is.
    assert!(database.contains(&own));
    for connect_string in [&invitation, credential.trim()] {
        let (_, secret) = connect_string.rsplit_once('/').unwrap();
        assert!(!database.contains(secret));
    }
    #[cfg(unix)]
    for file in [
        "far/state/credential",
        "root/state/tls.pem",
        "root/state/operator.token",
    ] {
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&scene.path(file).metadata().unwrap()) & 0o077,
            0
        );
    }
    scene
        .call(&["ctl", "--connect", credential.trim(), "list"])
        .fails_saying(3, "--role operator");
    scene.ctl(&["token", "revoke", &invited]).exits(0);
    scene
        .call(&["worker", "--root", "other", "--connect", &invitation])
        .fails_saying(3, "revoked");
    let running = scene.start(&["worker", "--root", "far", "--connect", &invitation]);
    scene.reaches(&scene.submit(quick()), "done");
    assert_eq!(
        scene.call(&["worker", "--root", "far", "--status"]).json()["connected"],
        true
    );
    scene.ctl(&["token", "revoke", &own]).exits(0);
    running.finish().fails_saying(3, "revoked");
}

#[test]
fn a_string_works_only_with_its_coordinator_and_until_it_expires() {
    let scene = scene();
    let _coordinator = coordinator(&scene, "127.0.0.1:0", &[]);
    let operator = invite(&scene, "operator");
    let other_pin = operator.replace(operator.split('/').nth(3).unwrap(), &"0".repeat(64));
    scene
        .call(&["ctl", "--connect", &other_pin, "list"])
        .fails_saying(3, "its certificate differs");
    scene
        .call(&["ctl", "--connect", &operator[..90], "list"])
        .fails_saying(2, "Paste the whole line");
    let brief = scene
        .ctl(&[
            "token",
            "create",
            "--role",
            "operator",
            "--expires-in",
            "1e-12",
        ])
        .exits(0);
    scene
        .call(&["ctl", "--connect", &brief, "list"])
        .fails_saying(3, "expired");
}

#[test]
fn jobs_wait_with_a_reason_for_a_worker_that_can_run_them() {
    let mut scene = scene();
    let _coordinator = coordinator(&scene, "127.0.0.1:0", &[]);
    let expired = http(401, "authentication_error", "expired", &[]);
    scene.model.script([expired.clone(), expired, right()]);
    let picky = scene.submit(json!({"requires": {"labels": ["gpu"]}}));
    let plain = scene.submit(quick());
    let path = scene
        .env
        .insert("PATH".into(), scene.path("home").into())
        .unwrap();
    let python = scene.env.remove("AGENTLOOP_PYTHON").unwrap();
    let _broken = worker(&scene, "broken", &["--label", "gpu"]);
    until_true("it to step aside", || {
        scene.ctl(&["workers", "--json"]).json()[0]["state"] == "paused"
    });
    assert_says(
        scene.show(&picky)["reason"].clone(),
        "the label \"gpu\" and Python",
    );
    scene
        .env
        .extend([("PATH".into(), path), ("AGENTLOOP_PYTHON".into(), python)]);
    let _sound = worker(&scene, "sound", &["--label", "gpu"]);
    for job in &[picky, plain] {
        scene.reaches(job, "done");
    }
}

#[test]
fn an_attached_worker_rides_out_its_coordinators_restart() {
    let scene = scene();
    let gate = Gate::default();
    let mut first = coordinator(&scene, "127.0.0.1:0", &[]);
    scene.model.script([gate.holding(wrong(1)), right_after(1)]);
    let job = scene.submit(quick());
    let attached = scene.serve(&[]);
    gate.wait_until_reached();
    first.kill();
    gate.open();
    attached.wait_until_it_says("trying again");
    let _second = coordinator(&scene, "127.0.0.1:0", &[]);
    assert_eq!(scene.reaches(&job, "done")["llm_calls"], 2);
    assert_eq!(scene.model.call_count(), 2);
}

#[cfg(unix)]
#[test]
fn the_first_signal_finishes_the_round_and_hands_the_job_back() {
    let scene = scene();
    let gate = Gate::default();
    let _coordinator = coordinator(&scene, "127.0.0.1:0", &[]);
    scene.model.script([gate.holding(wrong(1))]);
    let job = scene.submit(quick());
    let running = worker(&scene, "far", &[]);
    gate.wait_until_reached();
    running.signal("SIGTERM");
    running.wait_until_it_says("finishing the current round");
    gate.open();
    running.finish().exits(0);
    assert_eq!(scene.show(&job)["status"], "queued");
    assert_eq!(scene.show(&job)["rounds"], 1);
}
