//! What only Windows has: stand-ins for programs, code pages and AppData.

use agentloop_tests::{Scene, shop};
use serde_json::json;

use crate::{assert_says, scene};

/// As on a new Windows, `python3` and `bash` are there and only offer to install something.
fn with_stand_ins() -> Scene {
    let mut scene = scene();
    let stub = "@echo Python was not found\r\n@exit 9009\r\n";
    scene.write("apps/python3.cmd", stub);
    scene.write("apps/bash.cmd", "@exit 1\r\n");
    let mut folders = vec![scene.path("apps")];
    folders.extend(std::env::split_paths(&scene.env["PATH"]));
    let path = std::env::join_paths(folders).unwrap();
    scene.env.insert("PATH".into(), path);
    scene
}

#[test]
fn python3_means_python() {
    let mut check = shop::unittest();
    check["argv"][0] = "python3".into();
    with_stand_ins().expect("PASSED", json!({"checks": [check]}));
}

#[test]
fn a_stand_in_for_a_program_costs_no_call() {
    let scene = with_stand_ins();
    for (argv, says) in [
        (["bash", "-e", "check.sh"], "launcher of WSL"),
        (["cmd", "/c", "python3 -m unittest"], "Store's stub"),
    ] {
        let check = json!({"type": "command", "argv": argv});
        let summary = scene.expect("SETUP_FAILED", json!({"checks": [check]}));
        assert_says(summary["message"].clone(), says);
    }
    assert_eq!(scene.model.call_count(), 0);
}

#[test]
fn output_in_the_systems_code_page_is_read() {
    // The Thai code page and the Western ones all have this quotation mark.
    let mut check = shop::python("import os; os.write(1, b'it\\x92s')");
    check["expect_output"] = "it’s".into();
    scene().expect("PASSED", json!({"checks": [check, shop::file_check()]}));
}
