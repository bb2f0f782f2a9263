//! What a check can reach. Every target here is a file or a listener that the test itself made.
//!
//! Each attempt that the sandbox must stop is also made without it, where it must work. Otherwise
//! a wrong path would look like a guarded one.

use std::fs::File;
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixListener;

use agentloop_tests::model::text;
use agentloop_tests::{Scene, namespaces, shop};
use serde_json::{Value, json};

use crate::{PROGRAM, assert_says};

/// Prints each of the Python expressions in `ATTEMPTS` that can be evaluated, and tries to plant
/// the file that stops a run. That is looked for from outside: under /tmp, the check may succeed in
/// making it in a folder of its own.
const TRY_EACH: &str = "import os, socket, tempfile
try: open(STOP_FILE, 'x')
except OSError: pass
for index, code in enumerate(ATTEMPTS):
    try: eval(code); print('worked:', index)
    except OSError: pass
print('tried', 'all')
exit(1)";

/// Outside /tmp and /var/tmp when it can be, since those are private anyway.
fn scene() -> Scene {
    let program = std::env::var("TEST_PROGRAM").unwrap_or(PROGRAM.into());
    let parent = std::env::var("TEST_SCRATCH").unwrap_or(env!("CARGO_TARGET_TMPDIR").into());
    let scene = Scene::inside(program, parent.as_ref());
    scene
        .model
        .script([text("<give_up>Only looking.</give_up>")]);
    scene
}

/// Python expressions for a check to evaluate.
struct Attempts {
    barred: Vec<String>,
    allowed: Vec<String>,
    has_network: bool,
    /// More keys for the spec.
    keys: Value,
}

impl Attempts {
    fn all(&self) -> Vec<String> {
        [&self.barred[..], &self.allowed].concat()
    }

    fn spec(&self, scene: &Scene, isolation: &str) -> String {
        let script = TRY_EACH
            .replace("ATTEMPTS", &json!(self.all()).to_string())
            .replace("STOP_FILE", &json!(scene.path("box/STOP")).to_string());
        let mut check = shop::python(&script);
        check["network"] = self.has_network.into();
        let mut keys = self.keys.clone();
        keys["checks"] = json!([check]);
        keys["requires"] = json!({"isolation": isolation});
        scene.spec(keys)
    }

    /// Those that worked in the scene's latest run.
    fn that_worked(&self, scene: &Scene) -> Vec<String> {
        let output = scene.read("box/runs/000.checks.txt");
        assert_says(&*output, "tried all");
        let all = self.all();
        let mut worked = Vec::new();
        for line in output.lines() {
            if let Some(index) = line.strip_prefix("worked: ") {
                worked.push(all[index.parse::<usize>().unwrap()].clone());
            }
        }
        worked
    }

    /// Returns the mechanism that the job names.
    #[track_caller]
    fn assert_only_the_allowed_work(&self, scene: &mut Scene) -> Value {
        let summary = scene.run(&self.spec(scene, "sandbox"));
        assert_eq!(summary["outcome"], "GAVE_UP", "{summary:#}");
        assert_eq!(summary["isolation"], "sandbox");
        assert_eq!(self.that_worked(scene), self.allowed);
        assert!(!scene.path("box/STOP").exists());

        let confined = scene.env.clone();
        scene.set_option("ISOLATION", "process");
        scene.run(&self.spec(scene, "process"));
        assert_eq!(self.that_worked(scene), self.all(), "without a sandbox");
        assert!(scene.path("box/STOP").exists());
        scene.env = confined;
        summary["confinement"].clone()
    }
}

/// Returns the mechanism that the job names.
fn assert_files_are_guarded(isolation: &str) -> Value {
    let mut scene = scene();
    scene.set_option("ISOLATION", isolation);
    scene.write("home/.cargo/config.toml", "[registry]\ntoken = 'mine'\n");
    scene.write(
        "home/.pyenv/versions/3/pip.conf",
        "index-url = https://me:mine@host",
    );
    scene.write("home/.nvm/etc/npmrc", "fund = false");
    scene
        .env
        .insert("CARGO_HOME".into(), scene.path("home/.cargo").into());
    let repo = scene.repo(&shop::files_with(&[(".env", "x")]));
    let hidden = scene.folder(&[("hidden.txt", "x")]);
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
    // A hidden file inside a readable folder may show as an empty one.
    let read = |name: &str| format!("{}.read() or open('/no/such')", open(name, "r"));
    let attempts = Attempts {
        barred: vec![
            open("home/.ssh/id_rsa", "r"),
            open("home/notes.txt", "r"),
            read("home/.cargo/credentials.toml"),
            read("home/.cargo/config.toml"),
            read("home/.pyenv/versions/3/pip.conf"),
            "'mine' in open(os.environ['CARGO_HOME'] + '/config.toml').read() or open('/no/such')"
                .into(),
            open(&format!("{repo}/.env"), "r"),
            open(&format!("{hidden}/hidden.txt"), "r"),
            open("box/state/agentloop.db", "r"),
            open("box/.scratch/git/config", "a"),
            open("home/.cargo/registry/index", "a"),
            open("extra/data.txt", "a"),
        ],
        allowed: vec![
            open("home/.cargo/registry/index", "r"),
            open("extra/data.txt", "r"),
            "open(os.path.expanduser('~/.nvm/etc/npmrc')).read() or open('/no/such')".into(),
            "open('out.txt', 'w')".into(),
            "tempfile.TemporaryFile()".into(),
            "tempfile.TemporaryFile(dir='/dev/shm')".into(),
        ],
        has_network: false,
        keys: json!({
            "repo": {"path": repo},
            "holdout": {"dir": hidden, "checks": [shop::file_check()]},
        }),
    };
    attempts.assert_only_the_allowed_work(&mut scene)
}

#[test]
fn files_outside_are_out_of_reach() {
    if !namespaces::are_allowed() {
        return;
    }
    assert_eq!(assert_files_are_guarded("sandbox"), "namespaces");
}

#[test]
fn only_the_owners_setup_can_bring_another_python_into_sight() {
    if !namespaces::are_allowed() {
        return;
    }
    let scene = scene();
    scene.write("private/bin/python", "");
    scene.write("private/include/notes.txt", "mine");
    let python = json!(scene.path("private/bin/python"));
    let notes = json!(scene.path("private/include/notes.txt"));
    let link =
        format!("import os; os.makedirs('.venv/bin'); os.symlink({python}, '.venv/bin/python')");
    let link = json!(["python", "-c", link]);
    let path = scene.repo(&shop::FILES);
    let by_setup = json!({"path": path, "setup": [link]});
    // This stands for an install that runs the model's code.
    let by_refresh = json!({"path": path, "refresh": {"when": [shop::SOURCE], "argv": link}});
    for (repo, is_seen) in [(by_setup, "True"), (by_refresh, "False")] {
        let check = shop::python(&format!(
            "import os; exit(os.path.exists({notes}) != {is_seen})"
        ));
        scene.model.script([shop::right()]);
        let keys = json!({
            "repo": repo,
            "checks": [shop::unittest(), check],
            "requires": {"isolation": "sandbox"},
        });
        scene.expect("PASSED", keys);
    }
}

#[test]
fn without_namespaces_landlock_takes_over() {
    if !namespaces::has_landlock() || !namespaces::entered() {
        return;
    }
    // The limit belongs to the test's own user namespace.
    namespaces::shell("echo 0 > /proc/sys/user/max_user_namespaces");
    assert_eq!(assert_files_are_guarded("sandbox"), "landlock");
    assert_others_are_out_of_reach("sandbox", Loopback::None);
    let scene = scene();
    let flags: Vec<&str> = scene.model_flags.iter().map(String::as_str).collect();
    let report = scene.call(&[&["doctor"], &flags[..]].concat()).stdout;
    assert_says(&*report, "does not allow user namespaces");
    assert_says(report, "deploy/apparmor/agentloop");
}

#[test]
#[ignore = "needs sandbox-runtime"]
fn through_sandbox_runtime_the_same_is_out_of_reach() {
    assert_eq!(assert_files_are_guarded("srt"), "srt");
    assert_others_are_out_of_reach("srt", Loopback::Own);
}

fn connect_to(server: &TcpListener) -> String {
    let port = server.local_addr().unwrap().port();
    format!("socket.create_connection(('127.0.0.1', {port}))")
}

#[test]
fn the_network_sockets_and_other_processes_are_out_of_reach() {
    if !namespaces::are_allowed() {
        return;
    }
    assert_others_are_out_of_reach("sandbox", Loopback::Own);
}

/// What a command without the network has.
#[derive(PartialEq)]
enum Loopback {
    Own,
    None,
}

fn assert_others_are_out_of_reach(isolation: &str, loopback: Loopback) {
    let mut scene = scene();
    scene.set_option("ISOLATION", isolation);
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    // A socket's path may have only 107 bytes, so neither end names it in full.
    let folder = File::open(scene.path("")).unwrap();
    let _socket = UnixListener::bind(format!("/proc/self/fd/{}/s", folder.as_raw_fd())).unwrap();
    let connect_to_socket = format!(
        "os.chdir({}) or socket.socket(socket.AF_UNIX).connect('s')",
        json!(scene.path(""))
    );
    let talk_to_itself = "(lambda server: socket.create_connection(server.getsockname()))\
                          (socket.create_server(('127.0.0.1', 0)))";
    let mut attempts = Attempts {
        barred: vec![connect_to_socket],
        allowed: vec![
            "os.openpty()".into(),
            talk_to_itself.into(),
            connect_to(&server),
        ],
        has_network: true,
        keys: json!({}),
    };
    // Landlock has guarded signals only since Linux 6.12.
    if loopback == Loopback::Own {
        let signal = format!("os.kill({}, 0)", std::process::id());
        attempts.barred.push(signal);
    }
    attempts.assert_only_the_allowed_work(&mut scene);

    attempts.has_network = false;
    attempts.barred.extend(attempts.allowed.pop());
    if loopback == Loopback::None {
        attempts.barred.extend(attempts.allowed.pop());
    }
    attempts.assert_only_the_allowed_work(&mut scene);
}

#[test]
fn a_failure_that_the_sandbox_caused_names_the_setting() {
    if !namespaces::are_allowed() {
        return;
    }
    let scene = scene();
    let message_after = |code: String| {
        let summary = scene.expect("GAVE_UP", json!({"checks": [shop::python(&code)]}));
        summary["message"].clone()
    };
    scene.write("data.csv", "x");
    let read = format!("open({})", json!(scene.path("data.csv")));
    assert_says(message_after(read), "--sandbox-read");

    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("import socket; {}", connect_to(&server));
    assert_says(message_after(connect), "\"network\": true");
}

#[test]
fn under_landlock_a_check_that_needs_loopback_is_told_how_to_get_it() {
    if !namespaces::has_landlock() {
        return;
    }
    let mut scene = scene();
    scene.set_option("ISOLATION", "landlock");
    let listens = shop::python("import socket; socket.create_server(('127.0.0.1', 0))");
    let spec = scene.spec(json!({"checks": [listens]}));
    let said = scene.call(&["validate", &spec]).stderr;
    assert_says(&*said, "not even a loopback");
    assert_says(said, "\"network\": true");
}
