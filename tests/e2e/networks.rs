//! Workers on other systems and behind bad networks. The hosts are namespaces of the test's own.

use std::time::Duration;

use agentloop_tests::model::{Gate, Model};
use agentloop_tests::namespaces::shell;
use agentloop_tests::shop::{FIXED, SOURCE, right, right_after, wrong};
use agentloop_tests::{Running, Scene, namespaces, scaled, shop, until_true};
use serde_json::json;

use crate::counting::{Counter, calls_today, counting_spec, lost_leases, resume_lost_jobs};
use crate::fleet::{coordinator, invite};
use crate::scene;

#[test]
#[ignore = "needs Wine and the Windows build"]
fn a_windows_worker_finishes_a_job_from_linux_and_runs_one_of_its_own() {
    let scene = scene();
    let gate = Gate::default();
    let _coordinator = coordinator(&scene, "127.0.0.1:0", &[]);
    let repo = scene.repo(&shop::FILES);
    scene
        .model
        .script([wrong(1), gate.holding(right()), right_after(1), right()]);
    let begun = scene.submit(json!({"repo": {"path": repo}}));
    let mut linux = scene.start(&[
        "worker",
        "--root",
        "linux",
        "--connect",
        &invite(&scene, "worker"),
    ]);
    gate.wait_until_reached();
    linux.kill();
    let mut wine = scene.tool("wine");
    wine.env_remove("AGENTLOOP_PYTHON")
        .envs(std::env::vars().filter(|(name, _)| name.starts_with("WINE")));
    wine.arg(
        std::env::var("TEST_WINDOWS_PROGRAM").expect("TEST_WINDOWS_PROGRAM names agentloop.exe"),
    );
    let _windows = scene.spawn(
        wine.args([
            "worker",
            "--root",
            "windows",
            "--connect",
            &invite(&scene, "worker"),
        ])
        .args(&scene.model_flags),
    );
    assert_eq!(scene.reaches(&begun, "done")["rounds"], 2);
    let checks = json!([
        shop::unittest(),
        shop::python("import os; assert os.name == 'nt'")
    ]);
    let own = scene
        .submit(json!({"repo": {"path": repo}, "checks": checks, "requires": {"os": "windows"}}));
    for job in [begun, own] {
        assert_eq!(scene.reaches(&job, "done")["isolation"], "process");
        assert_eq!(
            scene.git(&repo, &format!("show agentloop/{job}:{SOURCE}")),
            FIXED.trim()
        );
    }
}

const HUB: &str = "10.77.0.1";

/// What happens to the packets between one worker and the coordinator. The model stays in reach.
fn set_link(host: usize, loss_percent: u32) {
    let drop = match loss_percent {
        0 => String::new(),
        100 => "drop".into(),
        _ => format!("numgen random mod 100 < {loss_percent} drop"),
    };
    let chain = |name, hook, port| {
        format!("chain {name} {{ type filter hook {hook} priority 0; tcp {port} 7700 {drop}; }};")
    };
    shell(&format!(
        "ip netns exec host{host} nft 'flush ruleset; table ip faults {{ {} {} }}'",
        chain("incoming", "input", "sport"),
        chain("outgoing", "output", "dport")
    ));
}

fn start_worker(scene: &Scene, host: usize, invitation: &str) -> Running {
    let mut worker = scene.tool("ip");
    worker
        .args(["netns", "exec", &format!("host{host}")])
        .arg(&scene.program);
    scene.spawn(
        worker
            .args([
                "worker",
                "--root",
                &format!("host{host}"),
                "--slots",
                "2",
                "--connect",
                invitation,
            ])
            .args(&scene.model_flags),
    )
}

#[test]
#[ignore = "needs user namespaces, iproute2 and nftables"]
fn partitions_packet_loss_and_kills_lose_nothing() {
    if !namespaces::entered() {
        return;
    }
    shell(&format!(
        "mount -t tmpfs tmpfs /run
         ip link add hub type bridge
         ip addr add {HUB}/24 dev hub
         ip link set hub up"
    ));
    for host in 0..3 {
        shell(&format!(
            "ip netns add host{host}
             ip link add wire{host} type veth peer name eth0 netns host{host}
             ip link set wire{host} master hub up
             ip -n host{host} addr add 10.77.0.1{host}/24 dev eth0
             ip -n host{host} link set lo up
             ip -n host{host} link set eth0 up"
        ));
    }
    let mut scene = scene();
    scene.model = Model::start_on(HUB);
    scene.model_flags[3] = format!("{}/v1", scene.model.url);
    let counter = Counter::start(&scene);
    let jobs = scaled(40, 300);
    let mut random = fastrand::Rng::with_seed(11);
    let start_hub = |cap: usize| {
        coordinator(
            &scene,
            &format!("{HUB}:7700"),
            &["--daily-cap", &cap.to_string()],
        )
    };
    let cap = jobs * 5 / 2;
    let mut hub = start_hub(cap);
    let specs: Vec<_> = (0..jobs)
        .map(|number| scene.spec(counting_spec(&format!("n{number}"))))
        .collect();
    scene
        .ctl(
            &["submit"]
                .into_iter()
                .chain(specs.iter().map(String::as_str))
                .collect::<Vec<_>>(),
        )
        .exits(0);
    let invitation = invite(&scene, "worker");
    let mut workers = [0, 1, 2].map(|host| start_worker(&scene, host, &invitation));
    let mut faults = 0;
    while calls_today(&scene) < cap {
        // If the faults so far have stopped all work, they have lasted longer than a lease by then.
        if !counter.wait_for_calls(random.u32(2..10), Duration::from_secs(3)) {
            for host in 0..3 {
                set_link(host, 0);
            }
            resume_lost_jobs(&scene);
        }
        let host = random.usize(0..3);
        match random.u32(0..8) {
            0 => {
                hub.kill();
                hub = start_hub(cap);
            }
            1 => {
                workers[host].kill();
                workers[host] = start_worker(&scene, host, &invitation);
            }
            kind => set_link(host, [100, 100, 20, 20, 0, 0][kind as usize - 2]),
        }
        faults += 1;
        assert!(faults < 3 * cap, "the workers have stopped making calls");
    }
    for host in 0..3 {
        set_link(host, 0);
    }
    assert!(scene.model.call_count() <= cap);
    assert!(calls_today(&scene) == cap);
    hub.kill();
    let _hub = start_hub(100_000);
    until_true("every job to pass", || {
        resume_lost_jobs(&scene);
        scene.ctl(&["status"]).json()["jobs"]["done"] == jobs
    });
    until_true("the log", || {
        scene
            .read("root/state/events.log")
            .matches("\"PASSED")
            .count()
            >= jobs
    });
    counter.assert_each_job_ended_once_and_lost_nothing(&scene, jobs);
    let lost = lost_leases(&scene).len();
    println!("measured: {faults} faults, {lost} leases lost");
}
