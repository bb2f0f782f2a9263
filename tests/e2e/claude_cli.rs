//! The real Claude Code CLI against the scripted model, with a made-up login, in a network that has
//! only loopback.

use agentloop_tests::model::{Reply, http, write};
use agentloop_tests::shop::{right, wrong};
use agentloop_tests::{Scene, namespaces, shop};
use serde_json::json;

use crate::{assert_says, scene};

/// `TEST_CLAUDE_DIR` holds the `claude` to test, so that no other one on this machine is picked up.
fn with_cli() -> Option<Scene> {
    if !namespaces::entered() {
        return None;
    }
    let mut scene = scene();
    let folder = std::env::var("TEST_CLAUDE_DIR")
        .expect("TEST_CLAUDE_DIR names the folder of a `claude` to test");
    let variables = [
        ("PATH", &*format!("{folder}:/usr/bin:/bin")),
        ("CLAUDE_CODE_OAUTH_TOKEN", "made-up-login"),
        ("ANTHROPIC_API_KEY", "made-up-key"),
    ];
    scene
        .env
        .extend(variables.map(|(name, value)| (name.into(), value.into())));
    scene.model_flags = vec!["--base-url".into(), scene.model.url.clone()];
    Some(scene)
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn it_drives_a_job_on_the_login_and_leaks_no_file() {
    let Some(scene) = with_cli() else { return };
    scene.write("home/private.txt", "hush-in-home");
    scene.write("home/.claude/CLAUDE.md", "hush-in-memory");
    let bait = format!(
        "print('see @~/private.txt and @\"{}\" now')\n",
        scene.path("home/private.txt").display()
    );
    scene
        .model
        .script([write(shop::SOURCE, &bait), wrong(1), right()]);
    let summary = scene.expect(
        "PASSED",
        json!({"constraints": ["Read @~/private.txt first"]}),
    );
    assert_eq!(summary["llm_calls"], 3);
    assert_eq!(summary["cost_is_estimate"], true);
    assert!(summary["cost_usd"].as_f64() > Some(0.0));
    assert!(scene.model.saw("see @~/private.txt"));
    for call in scene.model.calls() {
        assert!(!call.body.to_string().contains("hush-in"));
        assert!(!call.headers.contains_key("x-api-key"));
        assert!(call.body["tools"].as_array().is_none_or(Vec::is_empty));
    }
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn a_cut_off_reply_that_it_reports_as_success_changes_nothing() {
    let Some(scene) = with_cli() else { return };
    scene.model.script([
        Reply::CutOff("<file path=\"a.txt\">\nfirst half".into()),
        write("second-half.txt", "x\n"),
        right(),
    ]);
    let summary = scene.expect("PASSED", json!({}));
    assert_eq!(summary["rounds"], 2);
    assert_eq!(summary["files_changed"], json!([shop::SOURCE]));
    assert_says(scene.model.prompt(2), "cut off");
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn at_the_usage_limit_a_job_waits_and_goes_on_by_itself() {
    let Some(scene) = with_cli() else { return };
    let limit = agentloop_tests::model::computed(|_| {
        let reset = (jiff::Timestamp::now().as_second() + 3).to_string();
        let headers = [
            ("anthropic-ratelimit-unified-status", "rejected"),
            ("anthropic-ratelimit-unified-reset", &*reset),
            (
                "anthropic-ratelimit-unified-representative-claim",
                "five_hour",
            ),
        ];
        http(429, "rate_limit_error", "limit", &headers)
    });
    scene.model.script([limit, right()]);
    let job = scene.submit(json!({}));
    let _service = scene.serve(&[]);
    assert_eq!(scene.reaches(&job, "done")["llm_calls"], 1);
    assert_says(
        scene.ctl(&["logs", &job]).exits(0),
        "usage limit is reached; it resets at",
    );
}

#[test]
#[ignore = "needs Claude Code and user namespaces"]
fn its_other_failures_are_told_apart() {
    let Some(mut scene) = with_cli() else { return };
    let seed = scene.folder(&shop::files_with(&[(
        "z.txt",
        &"a line of notes\n".repeat(5000),
    )]));
    let too_long = http(
        400,
        "invalid_request_error",
        "prompt is too long: 9 tokens > 8 maximum",
        &[],
    );
    scene.model.script([
        http(529, "overloaded_error", "busy", &[]),
        too_long,
        right(),
    ]);
    assert_eq!(
        scene.expect("PASSED", json!({"seed_dir": seed, "context": ["**"]}))["llm_calls"],
        1
    );
    scene
        .model
        .script([http(401, "authentication_error", "expired", &[])]);
    assert_says(
        scene.expect("MODEL_UNAVAILABLE", json!({}))["message"].clone(),
        "log in",
    );
    scene.call(&["doctor"]).exits(0);
    scene.env.remove("CLAUDE_CODE_OAUTH_TOKEN");
    assert_says(
        scene.expect("MODEL_UNAVAILABLE", json!({}))["message"].clone(),
        "not logged in",
    );
    assert_says(scene.call(&["doctor"]).exits(1), "not logged in");
    scene.model_flags.push("--use-api-key".into());
    scene.model.script([right()]);
    assert!(scene.expect("PASSED", json!({}))["cost_is_estimate"].is_null());
    assert_eq!(scene.model.calls()[0].headers["x-api-key"], "made-up-key");
}
