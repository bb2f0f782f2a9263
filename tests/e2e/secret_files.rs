//! API keys and connect strings that are given as files.

use agentloop_tests::Scene;
use serde_json::json;

use crate::fleet::{coordinator, invite};
use crate::queue::quick;
use crate::scene;

const KEY: &str = "the-key-of-the-scripted-model";

fn with_key_file(content: impl AsRef<[u8]>) -> Scene {
    let mut scene = scene();
    scene.write("keys/model.txt", content);
    let file = scene.path("keys/model.txt");
    scene.env.insert("OPENAI_API_KEY_FILE".into(), file.into());
    scene
}

/// As `>` writes it in Windows PowerShell.
fn redirected(line: &str) -> Vec<u8> {
    let text = format!("\u{feff}{line}\r\n");
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_worker_joins_and_calls_with_secrets_from_files() {
    let scene = with_key_file(redirected(KEY));
    let _coordinator = coordinator(&scene, "127.0.0.1:0", &[]);
    scene.write("connect.txt", redirected(&invite(&scene, "worker")));
    let _worker = scene.start(&["worker", "--root", "far", "--connect-file", "connect.txt"]);
    let job = scene.submit(quick());
    scene.reaches(&job, "done");
    scene.write("operator.txt", redirected(&invite(&scene, "operator")));
    let mut listing = scene.command(&["ctl", "list"]);
    listing.env("AGENTLOOP_CONNECT_FILE", "operator.txt");
    assert!(Scene::output(&mut listing).exits(0).contains(&job));
    let sent = &scene.model.calls()[0].headers["authorization"];
    assert_eq!(sent, &format!("Bearer {KEY}"));
}

#[test]
fn a_key_file_that_cannot_be_used_is_named_and_never_quoted() {
    let mut scene = with_key_file(format!("OPENAI_API_KEY = {KEY}\n"));
    let spec = scene.spec(json!({}));
    let refused = scene.call(&["run", &spec]);
    assert!(!refused.stderr.contains(KEY));
    refused.fails_saying(2, "model.txt: it must hold the secret and nothing else");
    std::fs::remove_file(scene.path("keys/model.txt")).unwrap();
    scene.call(&["run", &spec]).fails_saying(2, "model.txt");
    scene.env.insert("OPENAI_API_KEY".into(), KEY.into());
    scene.call(&["run", &spec]).fails_saying(2, "Keep one");
    assert_eq!(scene.model.call_count(), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_check_cannot_read_a_key_file_in_a_folder_that_is_open_to_it() {
    use agentloop_tests::{namespaces, shop};

    if !namespaces::are_allowed() {
        return;
    }
    let scene = with_key_file(KEY);
    scene.write("keys/notes.txt", "open");
    let check = shop::python(&format!(
        "import subprocess
seen = subprocess.run('cat *', shell=True, cwd={}, capture_output=True).stdout
assert seen == b'open', len(seen)",
        json!(scene.path("keys"))
    ));
    let spec = scene.spec(json!({"checks": [shop::unittest(), check]}));
    scene
        .call(&["run", &spec, "--sandbox-read", "keys"])
        .exits(0);
}
