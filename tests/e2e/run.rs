//! `agentloop run`: the loop, its limits and its folder.

use agentloop_tests::model::{Gate, Reply, edit, text, write};
use agentloop_tests::shop;
use agentloop_tests::shop::{BUGGY, FIXED, SOURCE, right, wrong};
use serde_json::json;

use crate::{assert_says, in_project, scene};

#[test]
fn three_rounds_pass_in_small_requests_and_can_be_replayed() {
    let scene = scene();
    scene.model.script([wrong(1), wrong(2), right()]);
    let spec = scene.spec(json!({"constraints": ["ห้ามใช้ float"]}));
    let summary = scene.run(&spec);
    assert_eq!(summary["outcome"], "PASSED");
    assert_eq!(summary["rounds"], 3);
    assert_eq!(summary["files_changed"], json!([SOURCE]));
    assert_eq!(
        summary["tests"],
        json!({
            "base": {"passed": 0, "failed": 2, "skipped": 0},
            "final": {"passed": 2, "failed": 0, "skipped": 0},
            "fixed": ["tests.test_price.Total.test_none", "tests.test_price.Total.test_several"],
            "added": [],
            "proven": [],
            "failing": [],
            "flaky": [],
        })
    );
    assert_eq!(
        summary["tokens"],
        json!({"input": 1800, "output": 300, "cache_read": 1200, "cache_write": 0})
    );
    assert_says(scene.model.prompt(0), "ห้ามใช้ float");
    assert_says(scene.model.prompt(2), "9002 != 120");
    assert!(scene.model.calls().iter().all(|call| call.bytes < 7000));
    assert_eq!(scene.read(&format!("box/workspace/{SOURCE}")), FIXED);
    assert_eq!(scene.read(&format!("files1/{SOURCE}")), BUGGY);
    assert_says(scene.read("box/runs/001.checks.txt"), "9001 != 120");

    let replayed = scene
        .call(&["run", &spec, "--replay", "box/runs/replies.jsonl"])
        .json();
    assert_eq!(replayed["outcome"], "PASSED");
    assert_eq!(replayed["rounds"], 3);
    assert_eq!(replayed["replay"], true);
    assert_eq!(scene.model.call_count(), 3);
}

#[test]
fn the_replay_in_the_readme_passes() {
    let [spec, replies] = ["goals/slugify.json", "goals/slugify.replay.jsonl"]
        .map(|name| in_project(name).to_string_lossy().into_owned());
    let summary = scene().call(&["run", &spec, "--replay", &replies]).json();
    assert_eq!(summary["outcome"], "PASSED");
    assert_eq!(summary["rounds"], 2);
    assert_says(summary["message"].clone(), "replay");
}

#[test]
fn each_way_to_end_has_its_outcome() {
    let scene = scene();
    for (outcome, stop, replies, calls) in [
        (
            "MAX_ROUNDS",
            json!({"max_rounds": 2}),
            vec![wrong(1), wrong(2), right()],
            2,
        ),
        (
            "MAX_LLM_CALLS",
            json!({"max_llm_calls": 3}),
            vec![text("<search pattern=\"x\"/>")],
            3,
        ),
        ("NO_PROGRESS", json!({}), vec![text("Let me think.")], 4),
        (
            "GAVE_UP",
            json!({}),
            vec![text("<give_up>It cannot be done.</give_up>")],
            1,
        ),
    ] {
        scene.model.script(replies);
        assert_eq!(
            scene.expect(
                outcome,
                json!({"stop": stop, "checks": [shop::file_check()]})
            )["llm_calls"],
            calls
        );
    }
    scene.model.script([text("It is already right.")]);
    scene.expect(
        "NO_CHANGES",
        json!({"checks": [{"type": "file_exists", "path": SOURCE}]}),
    );
}

#[test]
fn max_seconds_cuts_a_call_or_a_check_short() {
    let scene = scene();
    scene.model.script([Gate::default().holding(right())]);
    scene.expect(
        "MAX_SECONDS",
        json!({"stop": {"max_seconds": 0.5}, "checks": [shop::file_check()]}),
    );
    scene.expect(
        "MAX_SECONDS",
        json!({"stop": {"max_seconds": 0.5}, "checks": [shop::python("while True: pass")]}),
    );
}

#[test]
fn what_cannot_run_spends_no_call() {
    let scene = scene();
    for (keys, says) in [
        (
            json!({"setup": [["python", "-c", "raise SystemExit('no disk')"]]}),
            "no disk",
        ),
        (
            json!({"checks": [{"type": "command", "argv": ["no-such-program"]}]}),
            "no-such-program is not installed",
        ),
        (
            json!({"checks": [{"type": "command", "argv": ["python", "-S", "-m", "pytest"]}]}),
            "pytest is not installed",
        ),
    ] {
        assert_says(scene.expect("SETUP_FAILED", keys)["message"].clone(), says);
    }
    assert_eq!(scene.model.call_count(), 0);
}

#[test]
fn the_stop_file_keeps_the_round_under_way() {
    let scene = scene();
    let gate = Gate::default();
    scene.model.script([gate.holding(wrong(1)), right()]);
    let running = scene.start(&["run", &scene.spec(json!({})), "--sandbox", "box"]);
    gate.wait_until_reached();
    scene.write("box/STOP", "");
    gate.open();
    let summary = running.finish().json();
    assert_eq!(summary["outcome"], "STOPPED");
    assert_eq!(summary["rounds"], 1);
    assert_eq!(scene.model.call_count(), 1);
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_at_once_with_a_summary() {
    let scene = scene();
    let gate = Gate::default();
    scene.model.script([wrong(1), gate.holding(right())]);
    let running = scene.start(&["run", &scene.spec(json!({})), "--sandbox", "box"]);
    gate.wait_until_reached();
    running.signal("SIGINT");
    let done = running.finish();
    assert_eq!(done.code, Some(1));
    assert_eq!(done.json()["outcome"], "STOPPED");
    assert_eq!(done.json()["rounds"], 1);
    assert_says(scene.read(&format!("box/workspace/{SOURCE}")), "9001");
}

#[test]
fn an_earlier_workspace_is_never_overwritten() {
    let scene = scene();
    scene.write("box/workspace/mine.txt", "mine");
    scene
        .call(&["run", &scene.spec(json!({})), "--sandbox", "box"])
        .fails_saying(1, "will not be overwritten");
    assert_eq!(scene.read("box/workspace/mine.txt"), "mine");
}

#[test]
fn a_refused_reply_changes_nothing_and_is_explained() {
    let scene = scene();
    let extra = || write("shop/extra.py", "x = 1\n");
    scene.model.script([
        extra() + edit(SOURCE, "    return price + amount", "y"),
        Reply::CutOff(extra().into_text()),
        extra() + write("../x", ""),
        right(),
    ]);
    assert_eq!(
        scene.expect("PASSED", json!({}))["files_changed"],
        json!([SOURCE])
    );
    for (call, says) in [
        (1, "closest lines are 1-2"),
        (2, "cut off"),
        (3, "stay inside the project"),
    ] {
        assert_says(scene.model.prompt(call), says);
    }
}

#[test]
fn reads_stay_in_view_and_secrets_never_come_into_it() {
    let scene = scene();
    let lookups = "<read path=\"notes/a.txt\" lines=\"2-2\"/>\n<read path=\".env\"/>\n\
         <read path=\"made.txt\"/>\n<search pattern=\"hush|gamma\"/>";
    scene.model.script([text(lookups), wrong(1), right()]);
    let seed = scene.folder(&shop::files_with(&[
        ("notes/a.txt", "alpha\nbeta\n"),
        ("notes/b.txt", "gamma 3\n"),
        (".env", "KEY=hush-hush"),
    ]));
    let setup = json!([["python", "-c", "open('made.txt', 'w').write('del' + 'ta')"]]);
    assert_eq!(
        scene.expect(
            "PASSED",
            json!({"seed_dir": seed, "context": ["shop/"], "setup": setup})
        )["rounds"],
        2
    );
    for (text, is_shown) in [
        ("beta", true),
        ("gamma 3", true),
        ("delta", true),
        ("alpha", false),
        ("hush-hush", false),
    ] {
        assert!(!scene.model.prompt(0).contains(text), "{text}");
        assert_eq!(scene.model.prompt(2).contains(text), is_shown, "{text}");
    }
}

#[test]
fn a_spec_from_windows_is_the_same_spec() {
    let scene = scene();
    let json = scene
        .read(&scene.spec(
            json!({"goal": "คูณราคา", "seed_dir": format!(".\\{}", scene.folder(&shop::FILES))}),
        ))
        .replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{json}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [utf16, format!("\u{feff}{json}").into_bytes()] {
        scene.write("งาน.json", bytes);
        scene.model.script([right()]);
        assert_eq!(scene.run("งาน.json")["outcome"], "PASSED");
        assert!(scene.model.saw("คูณราคา"));
    }
    scene.write("thai.json", b"{\"goal\": \"\xa4\xd9\xb3\"}");
    scene
        .call(&["run", "thai.json"])
        .fails_saying(2, "Save it as UTF-8");
}

#[test]
fn validate_shows_the_first_prompt_without_a_call() {
    let scene = scene();
    let spec = scene.spec(json!({}));
    assert_says(scene.call(&["validate", &spec]).exits(0), "34 != 120");
    assert_eq!(scene.model.call_count(), 0);
    scene
        .call(&["validate", &scene.spec(json!({"seed_dir": "nowhere"}))])
        .fails_saying(2, "seed_dir: there is no folder");
}

#[test]
fn a_models_text_cannot_steer_the_terminal() {
    let scene = scene();
    scene
        .model
        .script([text("<give_up>\x1b[2J\u{9b}gone\u{202e}</give_up>")]);
    let done = scene.call(&["run", &scene.spec(json!({"checks": [shop::file_check()]}))]);
    assert!(!(done.stdout.clone() + &done.stderr).contains(['\x1b', '\u{9b}', '\u{202e}']));
    assert_eq!(done.json()["message"], "\x1b[2J\u{9b}gone\u{202e}");
}

#[test]
fn thai_is_quoted_as_it_is_written() {
    let scene = scene();
    let spec =
        scene.spec(json!({"checks": [{"type": "file_contains", "path": "a.txt", "text": "สวัสดี"}]}));
    assert_says(
        scene.call(&["validate", &spec]).stdout,
        "a.txt contains \"สวัสดี\"",
    );
    scene
        .call(&["validate", &scene.spec(json!({"เป้าหมาย": 1}))])
        .fails_saying(2, "unknown key \"เป้าหมาย\"");
}
