//! `--verbose` and `RUST_LOG`.

use agentloop_tests::{Output, Receiver, Scene, shop};
use serde_json::json;

use crate::watching::spans_at;
use crate::{assert_says, scene};

const A_DIAGNOSTIC: &str = "hosting the coordinator";

/// Submits a job to the root `root`, and returns what was said on stderr.
fn submit(scene: &Scene, flags: &[&str]) -> String {
    let spec = scene.spec(json!({}));
    let done = scene.ctl(&[&["submit", &spec], flags].concat());
    let stderr = done.stderr.clone();
    let job_id = done.exits(0);
    assert_eq!(job_id.lines().count(), 1, "{job_id}");
    stderr
}

#[test]
fn nothing_is_said_unless_it_is_asked_for() {
    let mut scene = scene();
    assert_eq!(submit(&scene, &[]), "");
    scene.env.insert("RUST_LOG".into(), "".into());
    assert_eq!(submit(&scene, &[]), "");
}

#[test]
fn verbose_shows_our_own_crates_and_no_library() {
    let scene = scene();
    let said = submit(&scene, &["--verbose"]);
    assert_says(&*said, A_DIAGNOSTIC);
    assert_says(&*said, "agentloop_files::");
    for line in said.lines() {
        assert_says(line, " agentloop");
    }
    let before_the_command = scene.call(&["--verbose", "ctl", "--root", "root", "status"]);
    assert_says(before_the_command.stderr, A_DIAGNOSTIC);
}

#[test]
fn verbose_can_be_set_like_any_option() {
    let mut scene = scene();
    scene.write("root/agentloop.toml", "verbose = true\n");
    assert_says(submit(&scene, &[]), A_DIAGNOSTIC);
    scene.write("root/agentloop.toml", "");
    scene.env.insert("AGENTLOOP_VERBOSE".into(), "1".into());
    assert_says(submit(&scene, &[]), A_DIAGNOSTIC);
}

#[test]
fn rust_log_works_alone_and_wins_over_verbose() {
    let mut scene = scene();
    scene
        .env
        .insert("RUST_LOG".into(), "agentloop_files=debug".into());
    for flags in [&[][..], &["--verbose"]] {
        let said = submit(&scene, flags);
        assert_says(&*said, "agentloop_files::");
        assert!(!said.contains(A_DIAGNOSTIC), "{said}");
    }
    scene.env.insert("RUST_LOG".into(), "agentloop=loud".into());
    assert_says(submit(&scene, &[]), "RUST_LOG is ignored");
}

#[test]
fn text_in_a_diagnostic_cannot_steer_the_terminal_or_start_a_line() {
    let scene = scene();
    // Windows allows no control character in a name.
    let root = if cfg!(windows) {
        "a\u{202e}b"
    } else {
        "a\u{202e}b\x1b[2J\r\x08\nforged"
    };
    let spec = scene.spec(json!({}));
    let said = scene
        .call(&["ctl", "--root", root, "submit", &spec, "--verbose"])
        .stderr;
    assert_says(&*said, r"a\u{202e}b");
    assert!(
        !said.contains(['\u{202e}', '\x1b', '\r', '\x08']),
        "{said:?}"
    );
    assert!(!said.contains("\nforged"), "{said:?}");
}

fn run_a_job(scene: &Scene, flags: &[&str]) -> Output {
    let spec = scene.spec(json!({"goal": "hush-hush", "checks": [shop::file_check()]}));
    let done = scene.call(&[&["run", &spec], flags].concat());
    assert_eq!(done.json()["outcome"], "PASSED");
    done
}

#[test]
fn traces_are_sent_beside_diagnostics_and_hold_none_of_them() {
    for flags in [&[][..], &["--verbose"]] {
        let mut scene = scene();
        let collector = Receiver::start(|_| (200, String::new()));
        let endpoint = collector.url.clone().into();
        scene
            .env
            .insert("OTEL_EXPORTER_OTLP_ENDPOINT".into(), endpoint);
        let said = run_a_job(&scene, flags).stderr;
        // This one is logged inside the span `submit`.
        assert_eq!(
            said.contains("sending a snapshot"),
            !flags.is_empty(),
            "{said}"
        );
        assert!(!said.contains("hush-hush"), "{said}");
        let spans = spans_at(&collector);
        assert!(spans.iter().any(|span| span.name == "submit"), "{spans:#?}");
        assert!(
            spans.iter().all(|span| span.events.is_empty()),
            "{spans:#?}"
        );
    }
}
