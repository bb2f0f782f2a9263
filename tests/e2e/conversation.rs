//! One conversation for each job, in both protocols.

use agentloop_tests::Scene;
use agentloop_tests::model::{Gate, Reply, SIGNATURE, calls, http};
use agentloop_tests::shop::{self, SOURCE, finish, fix, put};
use serde_json::{Value, json};

use crate::providers::with_anthropic;
use crate::{assert_says, scene};

const PLAN: &str = "My plan is to multiply.";

fn first_step() -> Reply {
    calls([put("shop/extra.py", "A = 1\n")]).with_text(PLAN)
}

fn quick() -> Value {
    json!({"checks": [shop::file_check()]})
}

fn without_cache_marks(value: &Value) -> String {
    let mark = r#","cache_control":{"type":"ephemeral"}"#;
    value.to_string().replace(mark, "")
}

fn assert_each_request_extends_the_last(scene: &Scene) {
    for pair in scene.model.calls().windows(2) {
        let [earlier, later] = [&pair[0].body, &pair[1].body];
        assert_eq!(earlier["system"], later["system"]);
        assert_eq!(earlier["tools"], later["tools"]);
        let start = without_cache_marks(&earlier["messages"]);
        let start = start.strip_suffix(']').unwrap();
        assert!(without_cache_marks(&later["messages"]).starts_with(start));
    }
}

#[test]
fn it_only_grows_and_can_be_replayed() {
    for scene in [scene(), with_anthropic()] {
        let broken = ("edit", json!("{\"path\": \"shop/pr"));
        scene.model.script([
            first_step(),
            calls([broken, ("teleport", json!({})), finish()]),
            calls([finish()]),
            calls([fix(), finish()]),
        ]);
        let spec = scene.spec(quick());
        let summary = scene.run(&spec);
        assert_eq!(summary["outcome"], "PASSED");
        assert_eq!(summary["rounds"], 2);
        assert_each_request_extends_the_last(&scene);
        for told in [
            PLAN,
            "not valid JSON",
            "no tool teleport",
            "Not taken",
            "Not passed",
        ] {
            assert_says(scene.model.prompt(3), told);
        }
        let replayed = scene.call(&["run", &spec, "--replay", "box/runs"]).json();
        for key in [
            "outcome",
            "rounds",
            "llm_calls",
            "files_changed",
            "description",
        ] {
            assert_eq!(replayed[key], summary[key], "{key}");
        }
    }
}

#[test]
fn a_crash_keeps_the_thinking_and_another_model_gets_the_rest_afresh() {
    let mut scene = with_anthropic();
    let gates = [Gate::default(), Gate::default()];
    let never = || calls([finish()]);
    scene.model.script([
        first_step(),
        gates[0].holding(never()),
        gates[1].holding(never()),
    ]);
    let job = scene.submit(quick());
    for gate in &gates {
        let mut service = scene.serve(&[]);
        gate.wait_until_reached();
        service.kill();
    }
    assert_each_request_extends_the_last(&scene);
    assert_says(scene.model.calls()[2].body.to_string(), SIGNATURE);

    let url = format!("{}/v1", scene.model.url);
    for flags in [vec![], vec!["--tools", "text"]] {
        let gate = Gate::default();
        scene.model.script([gate.holding(never())]);
        let openai = [
            "--provider",
            "openai",
            "--model",
            "other",
            "--base-url",
            &url,
        ];
        scene.model_flags = openai.map(String::from).into();
        let mut service = scene.serve(&flags);
        gate.wait_until_reached();
        service.kill();
        let request = &scene.model.calls()[0];
        assert!(!request.body.to_string().contains(SIGNATURE));
        assert_says(request.prompt.clone(), PLAN);
        assert_says(request.prompt.clone(), "shop/extra.py");
        assert_eq!(
            request.body["messages"][2]["tool_calls"].is_array(),
            flags.is_empty()
        );
        // Three kills in a row would set the job aside.
        scene.model.script([calls([("give_up", json!({}))])]);
        scene.drain(&[]);
        scene.ctl(&["resume", &job]).exits(0);
    }

    scene.model.script([calls([fix(), finish()])]);
    scene.drain(&[]);
    let done = scene.reaches(&job, "done");
    assert_eq!(done["files_changed"], json!(["shop/extra.py", SOURCE]));
}

#[test]
fn a_crash_during_the_checks_costs_neither_the_edits_nor_a_call() {
    let scene = scene();
    let signal = scene
        .path("checking")
        .display()
        .to_string()
        .replace('\\', "/");
    let hang_once = format!(
        "import os, time\nif '*' in open('{SOURCE}').read() and not os.path.exists('{signal}'):\n  \
         open('{signal}', 'w').close(); time.sleep(600)"
    );
    scene.model.script([calls([fix(), finish()])]);
    let job = scene.submit(json!({"checks": [shop::python(&hang_once), shop::file_check()]}));
    let mut service = scene.serve(&["--isolation", "process"]);
    agentloop_tests::until_true("the check", || scene.path("checking").exists());
    service.kill();
    scene.drain(&["--isolation", "process"]);
    let done = scene.reaches(&job, "done");
    assert_eq!(done["llm_calls"], 1);
    assert_eq!(done["description"], shop::SUMMARY);
}

#[test]
fn a_server_that_refuses_tools_gets_tags() {
    let scene = scene();
    let refusal = http(
        500,
        "server_error",
        "tools param requires --jinja flag",
        &[],
    );
    scene.model.script([refusal, shop::right()]);
    assert_eq!(scene.expect("PASSED", quick())["llm_calls"], 1);
    let requests = scene.model.calls();
    assert!(!requests[0].offered_tools().is_empty() && requests[1].offered_tools().is_empty());
    assert_says(scene.model.prompt(1), "<edit path=");
}

#[test]
fn effort_reaches_each_provider_in_its_own_words() {
    for (mut scene, place) in [
        (scene(), "/reasoning_effort"),
        (with_anthropic(), "/output_config/effort"),
    ] {
        scene.model_flags.extend(["--effort".into(), "low".into()]);
        scene.model.script([shop::right()]);
        scene.expect("PASSED", quick());
        assert_eq!(
            scene.model.calls()[0].body.pointer(place),
            Some(&json!("low"))
        );
    }
}

#[test]
fn a_replay_with_no_reply_is_bad_input() {
    let scene = scene();
    let spec = scene.spec(quick());
    for (file, content) in [
        ("empty.jsonl", "\n"),
        ("empty.txt", "\u{feff}\r\n"),
        ("events.jsonl", "{\"kind\": \"setup\"}\nnot JSON\n"),
        ("list.json", "[]"),
        ("blank.jsonl", "{\"reply\": \"\"}\n"),
        (
            "advice.jsonl",
            "{\"reply\": \"Try again.\", \"advisor\": true}\n",
        ),
    ] {
        scene.write(file, content);
        scene
            .call(&["run", &spec, "--replay", file])
            .fails_saying(2, "holds no reply");
    }
}

#[test]
fn a_replay_file_has_a_limit() {
    let scene = scene();
    let huge = std::fs::File::create(scene.path("huge.jsonl")).unwrap();
    huge.set_len(129 << 20).unwrap();
    scene
        .call(&["run", &scene.spec(quick()), "--replay", "huge.jsonl"])
        .fails_saying(2, "128 MiB");
}

#[test]
fn a_replay_that_runs_out_says_so() {
    let scene = scene();
    scene.write("one.txt", shop::wrong(1).into_text());
    let summary = scene
        .call(&["run", &scene.spec(quick()), "--replay", "one.txt"])
        .json();
    assert_eq!(summary["outcome"], "MAX_LLM_CALLS");
    assert_says(
        summary["message"].clone(),
        "replay file has no more replies",
    );
}

#[test]
fn a_model_that_answers_with_a_code_fence_starts_over_with_tags() {
    let scene = scene();
    let fenced = agentloop_tests::model::text("```python\nfenced_attempt = 1\n```");
    scene.model.script([fenced, shop::right()]);
    assert_eq!(scene.expect("PASSED", quick())["llm_calls"], 2);
    assert!(scene.model.calls()[1].offered_tools().is_empty());
    assert!(!scene.model.prompt(1).contains("fenced_attempt"));
    assert_says(scene.model.prompt(1), "Reply with tags");
}
