//! The service on one machine: verbs, the root folder and policy.

use std::fs;

use agentloop_tests::model::{Gate, http, text};
use agentloop_tests::shop::{FIXED, SOURCE, right, right_after, wrong};
use agentloop_tests::{shop, until_true};
use serde_json::{Value, json};

use crate::{assert_says, scene};

pub fn quick() -> Value {
    json!({"checks": [shop::file_check()]})
}

#[test]
fn a_job_is_submitted_run_and_fetched_with_no_service_in_between() {
    let scene = scene();
    let job = scene.submit(json!({"goal": "คูณราคากับจำนวนที่สั่ง"}));
    assert_says(
        scene.show(&job[..6])["reason"].clone(),
        "waiting for a worker",
    );
    scene.drain(&[]);
    assert_eq!(
        serde_json::from_str::<Value>(&scene.read(&format!("root/done/{job}.result.json")))
            .unwrap(),
        scene.show(&job)
    );
    assert_says(scene.ctl(&["logs", &job]).exits(0), "ENDED PASSED");
    assert_says(
        scene.ctl(&["diff", &job, "--full"]).exits(0),
        "+    return price * count",
    );
    scene.ctl(&["fetch", &job, "--to", "out"]).exits(0);
    assert_eq!(scene.read(&format!("out/{SOURCE}")), FIXED);
    assert_eq!(scene.read("out/tests/test_price.py"), shop::TESTS);
    scene
        .ctl(&["fetch", &job, "--to", "out"])
        .fails_saying(1, "not empty");
    let status = scene.call(&["worker", "--root", "root", "--status"]).json();
    assert_eq!(status["running"], false);
    assert_eq!(status["jobs"]["done"], 1);
    assert_eq!(status["calls_today"], 1);
    let table = scene.ctl(&["list"]).exits(0);
    let columns: Vec<_> = table
        .lines()
        .zip(["OUTCOME", "PASSED"])
        .map(|(line, word)| console::measure_text_width(line.split(word).next().unwrap()))
        .collect();
    assert_eq!(columns[0], columns[1], "{table}");
}

#[test]
fn errors_say_what_to_do_next() {
    let scene = scene();
    scene.ctl(&["list"]).fails_saying(2, "is not a root");
    scene
        .ctl(&[
            "submit",
            &scene.spec(quick()),
            &scene.spec(json!({"gaol": "x"})),
        ])
        .fails_saying(2, "Did you mean \"goal\"");
    assert!(!scene.path("root").exists());
    let first = scene.submit(quick());
    scene.submit(quick());
    scene
        .ctl(&["show", "fix"])
        .fails_saying(2, "Give more of the id");
    scene
        .ctl(&["show", "%"])
        .fails_saying(1, "`list` shows the jobs");
    scene
        .ctl(&["answer", &first, "1", "x"])
        .fails_saying(1, "has no question 1");
    scene.ctl(&["cancel", &first]).exits(0);
    scene
        .ctl(&["resume", &first])
        .fails_saying(1, "`retry` starts a new job");
}

#[test]
fn another_programs_database_is_left_untouched() {
    let scene = scene();
    let header = [&b"SQLite format 3\0"[..], &[0; 200]].concat();
    scene.write("root/state/agentloop.db", &header);
    for done in [
        scene.ctl(&["submit", &scene.spec(quick())]),
        scene.call(&["worker", "--root", "root"]),
    ] {
        done.fails_saying(3, "not this program's database");
    }
    assert_eq!(
        fs::read(scene.path("root/state/agentloop.db")).unwrap(),
        header
    );
    assert_eq!(fs::read_dir(scene.path("root/state")).unwrap().count(), 1);
}

#[test]
fn a_held_job_goes_on_from_its_round_after_a_restart() {
    let scene = scene();
    let gate = Gate::default();
    scene.model.script([gate.holding(wrong(1)), right_after(1)]);
    let job = scene.submit(quick());
    let mut service = scene.serve(&[]);
    gate.wait_until_reached();
    scene
        .ctl(&["cancel", &job])
        .fails_saying(1, "Hold it first");
    scene.ctl(&["hold", &job, "--reason", "รอดู"]).exits(0);
    gate.open();
    assert_eq!(scene.reaches(&job, "held")["reason"], "รอดู");
    service.kill();
    fs::remove_dir_all(scene.path("root/sandboxes")).unwrap();
    scene.ctl(&["resume", &job]).exits(0);
    scene.drain(&[]);
    assert_eq!(scene.reaches(&job, "done")["rounds"], 2);
}

#[test]
fn a_resumed_job_leaves_needs_human() {
    let scene = scene();
    scene
        .model
        .script([wrong(1), text("<give_up>Stuck.</give_up>"), right_after(1)]);
    let job = scene.submit(quick());
    scene.drain(&[]);
    let result = scene.path(&format!("root/needs_human/{job}.result.json"));
    assert!(result.exists());
    scene.ctl(&["resume", &job]).exits(0);
    scene.drain(&[]);
    assert!(scene.reaches(&job, "done")["rounds"] == 2);
    assert!(!result.exists());
}

#[test]
fn stop_hands_the_job_back_and_bars_the_next_start() {
    let scene = scene();
    let gate = Gate::default();
    scene.model.script([gate.holding(wrong(1)), right_after(1)]);
    let job = scene.submit(quick());
    let service = scene.serve(&[]);
    gate.wait_until_reached();
    scene
        .call(&["worker", "--root", "root"])
        .fails_saying(3, "another worker");
    scene.write("root/STOP", "");
    gate.open();
    service.finish().exits(0);
    scene
        .call(&["worker", "--root", "root"])
        .fails_saying(0, "delete");
    assert_eq!(scene.show(&job)["status"], "queued");
    assert_eq!(scene.show(&job)["rounds"], 1);
    assert_eq!(scene.model.call_count(), 1);
}

#[test]
fn the_inbox_waits_for_a_slow_copy_and_sets_bad_files_aside() {
    let scene = scene();
    let spec = scene.read(&scene.spec(json!({
        "checks": [shop::file_check()],
        "seed_dir": format!("../../{}", scene.folder(&shop::FILES)),
    })));
    scene.write("root/inbox/ช้า.JSON", &spec[..40]);
    scene.write("root/inbox/bad.json", "{\"goal\": 5}");
    let _service = scene.serve(&[]);
    // By the time the bad file has been judged, the half of the other has been still for as long.
    until_true("the bad file", || {
        scene.path("root/failed/bad.json").exists()
    });
    assert_says(
        scene.read("root/failed/bad.json.error.txt"),
        "bad.json:1:10: goal",
    );
    scene.write("root/inbox/ช้า.JSON", &spec);
    until_true("the slow file", || {
        scene.path("root/ingested/ช้า.JSON").exists()
    });
    let jobs = scene.jobs();
    assert_eq!(jobs.len(), 1);
    scene.reaches(jobs[0]["job_id"].as_str().unwrap(), "done");
}

#[test]
fn submit_can_wait_for_a_service_that_starts_later() {
    let scene = scene();
    let waiting = scene.start(&[
        "ctl",
        "--root",
        "root",
        "submit",
        &scene.spec(quick()),
        "--wait",
    ]);
    waiting.wait_until_it_says("no service is running");
    let _service = scene.serve(&[]);
    let done = waiting.finish();
    assert_eq!(done.code, Some(0));
    assert_eq!(done.json()["outcome"], "PASSED");
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let mut scene = scene();
    scene.write(
        "root/agentloop.toml",
        "\u{feff}daily_cap = 1\r\nlabel = ['a', 'b']\r\nno_advisor = true\r\n\
         [ceilings]\r\nmax_rounds = 4\r\n",
    );
    let job = scene.submit(json!({"checks": [shop::file_check()], "requires": {"labels": ["b"]}}));
    for _ in 0..4 {
        scene.submit(quick());
    }
    assert_eq!(scene.show(&job)["stop"]["max_rounds"], 4);
    assert_says(scene.read("root/state/events.log"), "SPEC_CLAMPED");
    scene.drain(&["--slots", "4"]);
    assert_eq!(scene.model.call_count(), 1);
    scene.env.insert("AGENTLOOP_DAILY_CAP".into(), "2".into());
    scene.drain(&[]);
    assert_eq!(scene.model.call_count(), 2);
    scene.drain(&["--daily-cap", "4"]);
    assert_eq!(scene.model.call_count(), 4);
    assert_eq!(scene.show(&job)["status"], "done");
    assert_says(
        scene.ctl(&["list", "--status", "queued"]).exits(0),
        "the daily cap of 4 calls",
    );
    for (content, says) in [
        ("dayly_cap = 1", "Did you mean \"daily_cap\""),
        ("slots = 0", "slots: invalid value"),
        ("python = \"C:\\Users\"", "single quotes"),
    ] {
        scene.write("root/agentloop.toml", content);
        scene.ctl(&["list"]).fails_saying(2, says);
    }
}

#[test]
fn a_refused_login_or_a_usage_limit_fails_no_job() {
    let scene = scene();
    let job = scene.submit(quick());
    scene
        .model
        .script([http(401, "authentication_error", "expired", &[])]);
    scene
        .call(&["worker", "--root", "root", "--stop-when-idle"])
        .fails_saying(3, "stay queued");
    scene.model.script([http(
        429,
        "rate_limit_error",
        "quota",
        &[("retry-after", "3600")],
    )]);
    scene.drain(&[]);
    assert_says(scene.show(&job)["reason"].clone(), "it resets at");
    scene.model.script([right()]);
    scene.drain(&[]);
    assert_eq!(scene.reaches(&job, "done")["llm_calls"], 1);
}

#[test]
fn pruning_loses_no_result_and_a_backup_is_a_root() {
    let scene = scene();
    let gate = Gate::default();
    scene
        .model
        .script([right(), wrong(1), gate.holding(right()), right_after(1)]);
    let done = scene.submit(quick());
    let running = scene.submit(quick());
    let mut service = scene.serve(&[]);
    gate.wait_until_reached();
    assert_eq!(scene.ctl(&["prune"]).exits(0), "");
    assert_eq!(scene.ctl(&["prune", "--older-than", "0"]).exits(0), done);
    assert_eq!(
        [&done, &running].map(|job| scene
            .path(&format!("root/sandboxes/{job}/workspace"))
            .exists()),
        [false, true]
    );
    scene.ctl(&["backup", "copy"]).exits(0);
    service.kill();
    fs::remove_dir_all(scene.path("root")).unwrap();
    fs::rename(scene.path("copy"), scene.path("root")).unwrap();
    scene.drain(&[]);
    assert_eq!(scene.reaches(&running, "done")["rounds"], 2);
    assert_says(
        scene.ctl(&["diff", &done, "--full"]).exits(0),
        "+    return price * count",
    );
}

#[test]
fn many_clients_at_once_all_get_through_with_no_service() {
    let scene = scene();
    let spec = scene.spec(quick());
    let clients: Vec<_> = (0..12)
        .map(|_| scene.start(&["ctl", "--root", "root", "submit", &spec]))
        .collect();
    for client in clients {
        client.finish().exits(0);
    }
    assert_eq!(scene.jobs().len(), 12);
    let sequences: Vec<_> = scene
        .read("root/state/events.log")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["sequence"].clone())
        .collect();
    assert_eq!(sequences, (1..=12).map(Value::from).collect::<Vec<_>>());
}
