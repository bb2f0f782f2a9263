//! Where nothing confines a model's code, none runs until the owner has accepted that.

use std::fs;

use agentloop_tests::{Scene, shop};
use serde_json::json;

use crate::{assert_says, in_project, scene};

const RECORD: &str = "home/data/unconfined-accepted";

/// Starts its arguments under a filter by which the kernel seems to have neither namespaces nor
/// Landlock. With a first argument that is not empty, it also types that at a terminal.
#[cfg(target_os = "linux")]
const AS_ON_AN_OLD_KERNEL: &str = "import ctypes, os, platform, pty, struct, sys
LOAD_NUMBER, IF_EQUAL, RETURN, ALLOW, ENOSYS = 0x20, 0x15, 6, 0x7fff0000, 0x50026
unshare, landlock = {'x86_64': 272}.get(platform.machine(), 97), 444
steps = [(LOAD_NUMBER, 0, 0, 0), (IF_EQUAL, 2, 0, unshare), (IF_EQUAL, 1, 0, landlock),
         (RETURN, 0, 0, ALLOW), (RETURN, 0, 0, ENOSYS)]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0
assert prctl(22, 2, struct.pack('HP', len(steps), ctypes.addressof(code)), 0, 0) == 0
if sys.argv[1]:
    keyboard, terminal = pty.openpty()
    os.write(keyboard, sys.argv[1].encode() + b'\\n')
    os.set_inheritable(keyboard, True)
    os.dup2(terminal, 0)
    os.dup2(terminal, 2)
os.execv(sys.argv[2], sys.argv[2:])";

/// On other systems, having no `srt` on PATH is enough.
fn unconfinable() -> Scene {
    let mut scene = scene();
    fs::remove_file(scene.path(RECORD)).unwrap();
    let mut folders: Vec<_> = std::env::split_paths(&scene.env["PATH"]).collect();
    folders.retain(|folder| !folder.join("srt").exists());
    let path = std::env::join_paths(folders).unwrap();
    scene.env.insert("PATH".into(), path);
    scene
}

#[cfg(target_os = "linux")]
fn call_typing(scene: &Scene, typed: &str, args: &[&str]) -> agentloop_tests::Output {
    let program = scene.command(args);
    let mut python = scene.python();
    python.args(["-c", AS_ON_AN_OLD_KERNEL, typed]);
    Scene::output(python.arg(program.get_program()).args(program.get_args()))
}

fn call(scene: &Scene, args: &[&str]) -> agentloop_tests::Output {
    #[cfg(target_os = "linux")]
    return call_typing(scene, "", args);
    #[cfg(not(target_os = "linux"))]
    scene.call(args)
}

#[test]
fn with_no_sandbox_and_no_terminal_no_model_is_called() {
    let scene = unconfinable();
    let mut keys = json!({});
    if cfg!(unix) {
        keys["repo"] = json!({"path": scene.repo(&shop::FILES)});
    }
    let spec = scene.spec(keys);
    let suite = in_project("goals/suite");
    for args in [
        &["run", &spec, "--sandbox", "box"][..],
        &["worker", "--root", "root"],
        &["bench", suite.to_str().unwrap()],
    ] {
        let refused = call(&scene, args);
        assert_says(&*refused.stderr, "docs/sandbox.md");
        refused.fails_saying(3, "--isolation process");
    }
    assert_eq!(scene.model.call_count(), 0);
    let flags: Vec<&str> = scene.model_flags.iter().map(String::as_str).collect();
    let report = call(&scene, &[&["doctor"], &flags[..]].concat()).stdout;
    assert_says(report, "no model is called");

    // The refusal has left the folder free.
    let args = ["run", &spec, "--sandbox", "box", "--isolation", "process"];
    let summary = call(&scene, &args).json();
    assert_eq!(summary["outcome"], "PASSED");
    assert!(!scene.path(RECORD).exists());
}

#[test]
fn a_replay_and_validate_need_no_consent_and_claim_no_sandbox() {
    let scene = unconfinable();
    let spec = scene.spec(json!({}));
    call(&scene, &["validate", &spec]).exits(0);
    let line = json!({"reply": shop::right().into_text()});
    scene.write("replies.jsonl", format!("{line}\n"));
    let summary = call(&scene, &["run", &spec, "--replay", "replies.jsonl"]).json();
    assert_eq!(summary["outcome"], "PASSED");
    assert_eq!(summary["isolation"], "process");
    assert_eq!(summary["confinement"], "none");
}

#[cfg(target_os = "linux")]
#[test]
fn at_a_terminal_the_owner_is_asked_once() {
    let scene = unconfinable();
    let run = ["run", &scene.spec(json!({}))];
    for answer in ["n", " "] {
        call_typing(&scene, answer, &run).exits(3);
    }
    assert_eq!(scene.model.call_count(), 0);
    assert_eq!(call_typing(&scene, "Y", &run).json()["outcome"], "PASSED");
    scene.model.script([shop::right()]);
    assert_eq!(call(&scene, &run).json()["confinement"], "none");

    // Consent gives up no sandbox that can be had.
    if agentloop_tests::namespaces::are_allowed() {
        scene.model.script([shop::right()]);
        assert_eq!(scene.call(&run).json()["confinement"], "namespaces");
    }
}
