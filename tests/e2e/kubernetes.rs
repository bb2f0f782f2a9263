//! The image and the manifests in `deploy/`, set up as docs/fleet.md says and then used.

use std::fs;

use agentloop_tests::cluster::Cluster;
use agentloop_tests::model::{Gate, write};
use agentloop_tests::podman::{self, podman};
use agentloop_tests::shop::{self, FIXED, SOURCE, right};
use agentloop_tests::{Scene, namespaces, request, until_true};
use serde_json::{Value, json};

use crate::{assert_says, in_project, scene};

const KEY: &str = "the-key-of-the-scripted-model";

/// A check that fails if it can read the pod's secrets.
const SECRETS_ARE_CLOSED: &str = "import os
for name in ['connect', 'api-key']:
    try:
        open('/secrets/' + name).read()
    except PermissionError:
        continue
    raise SystemExit(name + ' can be read')";

fn manifest(name: &str) -> String {
    let path = in_project(&format!("deploy/kubernetes/{name}.yaml"));
    path.to_str().unwrap().into()
}

fn apply(cluster: &Cluster, name: &str) {
    cluster.kubectl(&["apply", "--validate=strict", "-f", &manifest(name)]);
}

/// With the scripted model, and with so little memory that a check can soon use it up.
fn apply_workers_for_test(scene: &Scene, cluster: &Cluster) {
    let model = format!("AGENTLOOP_BASE_URL={}", scene.model.url);
    scene.write("workers.yaml", fs::read(manifest("workers")).unwrap());
    for change in [
        &["set", "env", &model][..],
        &[
            "set",
            "resources",
            "--requests=memory=1Mi",
            "--limits=memory=1000Mi",
        ],
    ] {
        let in_file = ["--local", "-f", "workers.yaml", "-o", "yaml"];
        scene.write(
            "workers.yaml",
            cluster.kubectl(&[change, &in_file].concat()),
        );
    }
    cluster.kubectl(&["apply", "--validate=strict", "-f", "workers.yaml"]);
}

fn passes_probe(scene: &Scene, cluster: &Cluster, pod: &str, container: &str, probe: &str) -> bool {
    let pod = cluster.get(&["pod", pod]);
    let words = &pod["spec"]["containers"][0][probe]["exec"]["command"];
    let words: Vec<String> = serde_json::from_value(words.clone()).unwrap();
    Scene::output(scene.tool("podman").args(["exec", container]).args(words)).code == Some(0)
}

/// The number that KEDA would read, found by the port and the name in its manifest.
fn slots_wanted() -> u32 {
    let scaling = fs::read_to_string(manifest("autoscaling")).unwrap();
    let setting = |key: &str| {
        let mut lines = scaling.lines();
        lines
            .find_map(|line| line.trim().strip_prefix(key))
            .unwrap()
    };
    let url = setting("url: ").replace("agentloop.agentloop.svc", "127.0.0.1");
    let gauge = format!("{} ", setting("valueLocation: "));
    let page = request("GET", &url, &[]).body;
    let value = page.lines().find_map(|line| line.strip_prefix(&gauge));
    value.unwrap().parse().unwrap()
}

fn assert_in_no_process(scene: &Scene, container: &str, secrets: &[&str]) {
    let everything = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null; true";
    let seen = podman(scene, &["exec", container, "sh", "-c", everything]);
    assert_says(&*seen, "ANTHROPIC_API_KEY_FILE=");
    for secret in secrets {
        assert!(!seen.contains(secret));
    }
}

#[test]
#[ignore = "needs root, Podman, etcd and Kubernetes' servers"]
fn a_job_passes_through_the_manifests_pods_while_its_worker_is_scaled_away() {
    if !namespaces::entered_own_network() {
        return;
    }
    let mut scene = scene();
    podman::offer_to(&mut scene);
    let scene = &scene;
    let cluster = Cluster::start(scene);

    apply(&cluster, "network-policy");
    apply(&cluster, "coordinator");
    let pod = cluster.pods("agentloop-coordinator", 1).remove(0);
    let coordinator = cluster.run_pod(&pod);
    until_true("the coordinator", || {
        std::net::TcpStream::connect("127.0.0.1:7700").is_ok()
    });
    assert!(passes_probe(
        scene,
        &cluster,
        &pod,
        &coordinator,
        "livenessProbe"
    ));
    let token = |role: &str, address: &str| {
        let create = [
            "agentloop",
            "ctl",
            "token",
            "create",
            "--role",
            role,
            "--address",
            address,
        ];
        podman(scene, &[&["exec", &coordinator], &create[..]].concat())
    };
    let invitation = token("worker", "agentloop:7700");
    let operator = token("operator", "127.0.0.1:7700");
    let ctl = |args: &[&str]| scene.call(&[&["ctl", "--connect", &operator], args].concat());

    let gate = Gate::default();
    let hoard = "import time\nhoard = [b'x' * 2**24 for _ in range(99) if not time.sleep(0.02)]\n";
    let greedy = write(SOURCE, &format!("{hoard}{FIXED}"));
    scene.model.script([gate.holding(greedy), right()]);
    let repo = scene.repo(&shop::FILES);
    let checks = [shop::unittest(), shop::python(SECRETS_ARE_CLOSED)];
    let spec = scene.spec(json!({"repo": {"path": repo}, "checks": checks}));
    assert_eq!(slots_wanted(), 0);
    let job = ctl(&["submit", &spec]).exits(0);
    assert_eq!(slots_wanted(), 1, "a queued job must wake a fleet of none");

    scene.write("connect", &invitation);
    scene.write("api-key", KEY);
    let from_files = ["--from-file=connect", "--from-file=api-key"];
    cluster.kubectl(
        &[
            &["create", "secret", "generic", "agentloop-worker"],
            &from_files[..],
        ]
        .concat(),
    );
    apply_workers_for_test(scene, &cluster);
    let pods = cluster.pods("agentloop-worker", 2);
    let first = cluster.run_pod(&pods[0]);
    gate.wait_until_reached();
    assert_eq!(slots_wanted(), 1, "a running job must keep its worker");
    let second = cluster.run_pod(&pods[1]);
    for (pod, container) in pods.iter().zip([&first, &second]) {
        until_true("a ready worker", || {
            passes_probe(scene, &cluster, pod, container, "readinessProbe")
        });
        assert!(passes_probe(
            scene,
            &cluster,
            pod,
            container,
            "livenessProbe"
        ));
        assert_in_no_process(scene, container, &[KEY, &invitation]);
    }

    // This is what a node does to a pod that is scaled away.
    podman(scene, &["kill", "--signal", "TERM", &first]);
    until_true("the worker to drain", || {
        let log = Scene::output(scene.tool("podman").args(["logs", &first]));
        log.stderr.contains("finishing the current round")
    });
    gate.open();
    assert_eq!(podman(scene, &["wait", &first]), "0");

    let mut shown = Value::Null;
    until_true("the job's end", || {
        shown = ctl(&["show", &job, "--json"]).json();
        !shown["outcome"].is_null()
    });
    assert_eq!(shown["outcome"], "PASSED", "{shown:#}");
    assert_eq!(shown["llm_calls"], 2, "the first worker's round is kept");
    assert_says(scene.model.prompt(1), "using more than 750 MB of memory");
    assert_eq!(shown["isolation"], "sandbox");
    assert_eq!(scene.model.calls()[1].headers["x-api-key"], KEY);
    let branch = ctl(&["fetch", &job]).exits(0);
    assert_eq!(
        scene.git(&repo, &format!("show {branch}:{SOURCE}")),
        FIXED.trim()
    );
    assert_eq!(slots_wanted(), 0);

    // KEDA's definition is not ours to ship.
    if let Ok(definition) = std::env::var("TEST_KEDA_CRD") {
        cluster.kubectl(&["create", "-f", &definition]);
        cluster.kubectl(&["wait", "--for=condition=Established", "-f", &definition]);
        apply(&cluster, "autoscaling");
    }
}
