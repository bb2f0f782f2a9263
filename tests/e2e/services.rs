//! Servers that run beside a job's commands.

use std::net::TcpListener;

use agentloop_tests::model::write;
use agentloop_tests::{Scene, shop};
use serde_json::{Value, json};

use crate::{assert_says, scene};

/// Answers each connection with the shop's total for 30 and 4.
const SERVER: &str = "import os, socket
from shop.price import total
server = socket.create_server(('127.0.0.1', int(os.environ['PORT'])))
while True:
    with server.accept()[0] as caller:
        try: caller.sendall(str(total(30, 4)).encode())
        except OSError: pass";

fn service(code: &str, port: u16) -> Value {
    json!({
        "name": "prices",
        "argv": ["python", "-c", code],
        "port": port,
        "env": {"PORT": port.to_string()},
    })
}

fn ask(port: u16) -> String {
    format!("__import__('socket').create_connection(('127.0.0.1', {port})).recv(9).decode()")
}

fn asks_for_120(port: u16, network: bool) -> Value {
    let mut check = shop::python(&format!("assert {} == '120'", ask(port)));
    check["network"] = network.into();
    check
}

fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

/// On the machine's own loopback, as any worker can.
fn unconfined() -> Scene {
    let mut scene = scene();
    scene.set_option("ISOLATION", "process");
    scene
}

#[test]
fn a_service_runs_the_edits_and_the_model_hears_why_it_did_not_start() {
    let scene = unconfined();
    let broken = format!("{}raise SystemExit('no ' + 'prices')\n", shop::BUGGY);
    scene
        .model
        .script([write(shop::SOURCE, &broken), shop::right()]);
    let port = free_port();
    let keys = json!({"services": [service(SERVER, port)], "checks": [asks_for_120(port, true)]});
    assert_eq!(scene.expect("PASSED", keys)["rounds"], 2);
    assert_says(
        scene.model.prompt(1),
        "ended with exit code 1 before it listened",
    );
    assert_says(scene.model.prompt(1), "no prices");
}

#[test]
fn one_that_never_listens_on_the_base_costs_no_call() {
    let scene = unconfined();
    let port = free_port();
    let mut silent = service("print('warming', 'up'); __import__('time').sleep(60)", port);
    silent["timeout"] = 3.into();
    let mut missing = service("", port);
    missing["argv"] = json!(["no-such-server"]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    for (service, said) in [
        (silent, "warming up"),
        (missing, "cannot start no-such-server"),
        (
            service(SERVER, taken.local_addr().unwrap().port()),
            "which is in use",
        ),
    ] {
        let keys = json!({"services": [service], "checks": [asks_for_120(port, true)]});
        assert_says(scene.expect("SETUP_FAILED", keys)["message"].clone(), said);
    }
    assert_eq!(scene.model.call_count(), 0);
}

#[test]
fn a_faulty_list_is_refused() {
    let scene = scene();
    for (services, said) in [
        (json!([service("", 80), service("", 81)]), "two are named"),
        (json!([service("", 0)]), "from 1 to 65535"),
        (
            json!([{"name": "web", "argv": "npm start", "port": 80}]),
            "a list of words",
        ),
    ] {
        let spec = scene.spec(json!({"services": services}));
        scene.call(&["validate", &spec]).fails_saying(2, said);
    }
}

#[test]
fn the_job_waits_for_a_worker_with_a_private_loopback() {
    let mut scene = unconfined();
    let keys = json!({"services": [service(SERVER, 8642)], "checks": [asks_for_120(8642, false)]});
    scene
        .call(&["run", &scene.spec(keys.clone())])
        .fails_saying(1, "\"network\": true");
    let job = scene.submit(keys);
    let mut worker = scene.serve(&[]);
    agentloop_tests::until_true("the reason", || {
        scene.show(&job)["reason"]
            .to_string()
            .contains("private loopback")
    });
    worker.kill();
    assert_eq!(scene.model.call_count(), 0);

    scene.set_option("ISOLATION", "sandbox");
    #[cfg(target_os = "linux")]
    if agentloop_tests::namespaces::are_allowed() {
        scene.drain(&[]);
        assert_eq!(scene.show(&job)["outcome"], "PASSED");
    }
}

#[cfg(target_os = "linux")]
mod on_linux {
    use agentloop_tests::model::calls;
    use agentloop_tests::namespaces;

    use super::*;

    /// The port is taken on the machine, and free in the sandbox.
    fn the_models_commands_reach_it_and_work_without_it(isolation: &str) {
        let mut scene = scene();
        scene.set_option("ISOLATION", isolation);
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = taken.local_addr().unwrap().port();
        let run = |command: &str| ("run", json!({"command": command}));
        let asking = format!("python -c \"print('it says', {})\"", ask(port));
        let broken = format!("{}1 / 0\n", shop::BUGGY);
        scene.model.script([
            calls([run(&asking)]),
            calls([
                shop::put(shop::SOURCE, &broken),
                run("echo ran $((6 * 707))"),
            ]),
            shop::right(),
        ]);
        let keys = json!({
            "services": [service(SERVER, port)],
            "checks": [asks_for_120(port, false)],
            "requires": {"isolation": "sandbox"},
        });
        scene.expect("PASSED", keys);
        assert_says(scene.model.prompt(0), &format!("localhost:{port}"));
        assert_says(scene.model.prompt(1), "it says 34");
        assert_says(scene.model.prompt(2), "ZeroDivisionError");
        assert_says(scene.model.prompt(2), "ran 4242");
    }

    #[test]
    fn in_namespaces() {
        if namespaces::are_allowed() {
            the_models_commands_reach_it_and_work_without_it("sandbox");
        }
    }

    #[test]
    #[ignore = "needs sandbox-runtime"]
    fn in_sandbox_runtime() {
        the_models_commands_reach_it_and_work_without_it("srt");
    }

    #[test]
    fn under_landlock_two_jobs_take_turns_at_one_port() {
        if !namespaces::has_landlock() {
            return;
        }
        let scene = scene();
        scene.model.script([shop::right(), shop::right()]);
        let port = free_port();
        let keys =
            json!({"services": [service(SERVER, port)], "checks": [asks_for_120(port, true)]});
        let jobs = [scene.submit(keys.clone()), scene.submit(keys)];
        scene.drain(&["--isolation", "landlock", "--slots", "2"]);
        for job in jobs {
            assert_eq!(scene.show(&job)["outcome"], "PASSED");
        }
    }

    /// The service is the manual's example.
    #[test]
    #[ignore = "needs PostgreSQL"]
    fn a_jobs_tests_use_postgresql() {
        let manual = std::fs::read_to_string(crate::in_project("docs/sandbox.md")).unwrap();
        let example = manual
            .split("```json\n")
            .find(|part| part.starts_with("\"services\""));
        let example = example.unwrap().split("```").next().unwrap();
        let mut keys: Value = serde_json::from_str(&format!("{{{example}}}")).unwrap();

        let mut scene = scene();
        let programs = {
            let mut versions = std::fs::read_dir("/usr/lib/postgresql").expect("Debian's is there");
            versions.next().unwrap().unwrap().path().join("bin")
        };
        let rest = std::env::split_paths(&scene.env["PATH"]);
        let path = std::env::join_paths([programs].into_iter().chain(rest));
        scene.env.insert("PATH".into(), path.unwrap());
        let test = "import subprocess, unittest
class Total(unittest.TestCase):
    def test_several(self):
        script = 'create table orders as select 30 price, 4 count;' + open('total.sql').read()
        psql = ['psql', '-qAt', '-h', 'localhost', '-U', 'postgres', '-c', script]
        self.assertEqual(subprocess.check_output(psql), b'120\\n')
";
        let query = "select price + count from orders\n";
        keys["seed_dir"] = scene
            .folder(&[("total.sql", query), (shop::TEST_FILE, test)])
            .into();
        scene
            .model
            .script([write("total.sql", &query.replace('+', "*"))]);

        // PostgreSQL refuses to run as root, so the worker has another user's number.
        let run = scene.command(&["run", &scene.spec(keys)]);
        let mut unshare = scene.tool("unshare");
        unshare.args(["--map-user=65534", "--map-group=65534"]);
        let summary = Scene::output(unshare.arg(run.get_program()).args(run.get_args())).json();
        assert_eq!(summary["outcome"], "PASSED", "{summary:#}");
        assert_eq!(summary["confinement"], "namespaces");
        assert_eq!(summary["files_changed"], json!(["total.sql"]));
    }
}
