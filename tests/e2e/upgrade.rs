//! What a release stored opens whole. tests/fixtures/README.md says what the fixture holds.

use std::path::PathBuf;

use agentloop_tests::Scene;
use agentloop_tests::shop::{right, right_after};
use serde_json::Value;

use crate::{assert_says, in_project, scene};

/// Reaches back to the day on which the fixture was written.
const ALL_DAYS: &str = "36500";

fn fixture(name: &str) -> PathBuf {
    in_project("tests/fixtures/release-0.1.0").join(name)
}

fn unpacked() -> Scene {
    let scene = scene();
    let mut unpack = scene.python();
    unpack.args(["-m", "tarfile", "--extract"]);
    Scene::output(unpack.arg(fixture("root.tar.gz"))).exits(0);
    scene
}

fn shown_by_the_release() -> Value {
    let json = std::fs::read(fixture("shown.json")).unwrap();
    serde_json::from_slice(&json).unwrap()
}

/// The job that the release left with this status.
fn job_id(status: &str) -> String {
    let shown = shown_by_the_release();
    let id = shown["jobs"][status]["show"]["job_id"].as_str();
    id.unwrap().into()
}

/// Objects may have gained keys, and nothing else may differ.
#[track_caller]
fn assert_still_shown(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, then) in then {
                assert!(now.contains_key(key), "{place}.{key} is gone");
                assert_still_shown(&now[key], then, &format!("{place}.{key}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (index, then) in then.iter().enumerate() {
                assert_still_shown(&now[index], then, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

/// Other lines may have come between them.
#[track_caller]
fn assert_has_lines_in_order(now: &str, then: &Value) {
    let mut rest = now.lines();
    for line in then.as_array().unwrap() {
        let mut line = line.as_str().unwrap();
        // Whoever first opens the root logs the killed worker, so that line has today's time.
        if let Some(start) = line.find("LEASE_LOST") {
            line = &line[start..];
        }
        let is_there = rest.any(|now| now.ends_with(line));
        assert!(is_there, "{line:?} is gone from:\n{now}");
    }
}

#[test]
fn all_that_the_release_showed_is_still_shown() {
    let mut scene = unpacked();
    scene.env.insert("TZ".into(), "UTC0".into());
    let then = shown_by_the_release();
    let jobs = then["jobs"].as_object().unwrap();
    assert_eq!(jobs.len(), 7);
    assert_eq!(scene.jobs().len(), 7);
    for (status, then) in jobs {
        let job = job_id(status);
        assert_still_shown(&scene.show(&job), &then["show"], &job);
        let usage = scene.ctl(&["usage", &job, "--json", "--days", ALL_DAYS]);
        assert_still_shown(&usage.json(), &then["usage"], &job);
        let diff = scene.ctl(&["diff", &job, "--full"]).exits(0);
        assert_has_lines_in_order(&diff, &then["diff"]);
        let logs = scene.ctl(&["logs", &job]).exits(0);
        assert_has_lines_in_order(&logs, &then["logs"]);
    }
    for (key, words) in [
        ("usage", &["usage", "--json", "--days", ALL_DAYS][..]),
        ("lessons", &["lessons", "--json"]),
        ("tokens", &["token", "list", "--json"]),
    ] {
        assert_still_shown(&scene.ctl(words).json(), &then[key], key);
    }
}

#[track_caller]
fn assert_has_both_lessons(prompt: &str) {
    assert_says(prompt, "Keep functions short.");
    assert_says(prompt, "Prices are whole baht.");
}

#[test]
fn the_running_job_and_then_the_queued_one_go_on_to_pass() {
    let scene = unpacked();
    let queued = job_id("queued");
    scene.model.script([right_after(2)]);
    scene.drain(&[]);
    assert_eq!(scene.reaches(&job_id("running"), "done")["rounds"], 2);
    let prompt = scene.model.prompt(0);
    assert_says(&*prompt, "ลด 15%");
    assert_has_both_lessons(&prompt);
    assert_eq!(scene.show(&queued)["status"], "queued");

    scene.model.script([right()]);
    scene.drain(&["--label", "fast"]);
    if cfg!(target_os = "linux") {
        assert_eq!(scene.reaches(&queued, "done")["rounds"], 1);
        assert_has_both_lessons(&scene.model.prompt(0));
    } else {
        assert_eq!(scene.show(&queued)["status"], "queued");
        assert_says(scene.show(&queued)["reason"].clone(), "linux");
    }
}

#[test]
fn jobs_that_waited_for_a_person_can_be_resumed() {
    let scene = unpacked();
    let jobs = ["held", "needs_human"].map(job_id);
    for job in &jobs {
        scene.ctl(&["resume", job]).exits(0);
    }
    scene.drain(&[]);
    for job in &jobs {
        scene.reaches(job, "done");
    }
}

#[test]
fn the_replies_that_the_release_recorded_pass() {
    let scene = unpacked();
    let replies = fixture("replies.jsonl");
    let words = ["run", "replay.json", "--replay", replies.to_str().unwrap()];
    let summary = scene.call(&words).json();
    assert_eq!(summary["outcome"], "PASSED", "{summary:#}");
    assert_eq!(summary["rounds"], 2);
    assert_eq!(scene.model.call_count(), 0);
}
