//! The smaller commands, and the files that are generated from the code.

use std::fs;

use crate::{assert_says, in_project, scene};

#[test]
fn generated_docs_are_current() {
    for (command, file) in [
        ("reference", "docs/cli.md"),
        ("schema", "docs/spec.schema.json"),
    ] {
        let is_current =
            scene().call(&[command]).stdout == fs::read_to_string(in_project(file)).unwrap();
        assert!(is_current, "run: cargo run -q -- {command} > {file}");
    }
}

#[test]
fn each_python_example_is_valid_and_fails_on_its_base() {
    for name in ["slugify", "discount", "discount_ask"] {
        scene()
            .call(&[
                "validate",
                &in_project(&format!("goals/{name}.json")).to_string_lossy(),
            ])
            .fails_saying(0, "1 of 1 check would have to be fixed");
    }
}

#[test]
fn completions_know_the_verbs() {
    for shell in ["powershell", "bash", "zsh", "fish"] {
        assert_says(
            scene().call(&["completions", shell]).exits(0),
            "stop-when-idle",
        );
    }
}

#[test]
fn doctor_gives_each_problem_its_fix() {
    let mut scene = scene();
    assert_says(
        scene
            .call(&[
                "doctor",
                "--root",
                "root",
                "--provider",
                "openai",
                "--model",
                "m",
            ])
            .stdout,
        "can be created",
    );
    scene.write("root/STOP", "");
    scene.env.insert("PATH".into(), scene.path("home").into());
    scene.env.remove("AGENTLOOP_PYTHON");
    let report = scene.call(&["doctor", "--root", "root"]).exits(1);
    for fix in ["claude.ai/install", "--python", "Install git", "Delete"] {
        assert_says(&*report, fix);
    }
}
