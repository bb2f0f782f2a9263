//! The two HTTP providers, and money.

mod limits;
mod servers;

use agentloop_tests::model::{Reply, http, write};
use agentloop_tests::shop::{right, wrong};
use agentloop_tests::{Scene, shop};
use serde_json::json;

use crate::{assert_says, scene};

/// Each call then costs 600 × $2 + 400 × $0.10 + 100 × $10 per million: $0.00224.
pub fn with_anthropic() -> Scene {
    let mut scene = scene();
    scene
        .env
        .insert("ANTHROPIC_API_KEY".into(), "made-up-key".into());
    scene.model_flags = ["--provider", "anthropic", "--base-url", &scene.model.url]
        .map(String::from)
        .into();
    scene
}

fn quick() -> serde_json::Value {
    json!({"checks": [shop::file_check()]})
}

#[test]
fn anthropic_gets_a_stream_with_cache_marks_and_no_sampling() {
    let scene = with_anthropic();
    scene.model.script([wrong(1), right()]);
    assert_eq!(scene.expect("PASSED", quick())["cost_usd"], 0.00448);
    let call = &scene.model.calls()[0];
    assert_eq!(
        call.body.as_object().unwrap().keys().collect::<Vec<_>>(),
        [
            "model",
            "max_tokens",
            "stream",
            "system",
            "messages",
            "tools"
        ]
    );
    assert_eq!(call.body["system"][0]["cache_control"]["type"], "ephemeral");
    assert_eq!(call.headers["x-api-key"].to_str().unwrap(), "made-up-key");
}

#[test]
fn both_protocols_survive_what_goes_wrong() {
    for scene in [scene(), with_anthropic()] {
        let extra = write("extra.txt", "x\n").into_text();
        let busy = http(529, "overloaded_error", "busy", &[("retry-after-ms", "1")]);
        scene.model.script([
            busy,
            Reply::BrokenOff(extra.clone()),
            Reply::CutOff(extra),
            right(),
        ]);
        let summary = scene.expect("PASSED", quick());
        assert_eq!(summary["rounds"], 2);
        assert_eq!(summary["llm_calls"], 3);
        assert_eq!(summary["files_changed"], json!([shop::SOURCE]));
    }
}

#[test]
fn a_prompt_that_is_too_long_is_sent_again_shorter() {
    let overflows = [
        http(400, "exceed_context_size_error", "no room", &[]),
        http(
            400,
            "invalid_request_error",
            "prompt is too long: 9 > 8",
            &[],
        ),
    ];
    for (scene, overflow) in [scene(), with_anthropic()].into_iter().zip(overflows) {
        scene.model.script([overflow, right()]);
        let seed = scene.folder(&shop::files_with(&[(
            "z.txt",
            &"a line of notes\n".repeat(5000),
        )]));
        assert_eq!(
            scene.expect(
                "PASSED",
                json!({"seed_dir": seed, "context": ["**"], "checks": [shop::file_check()]})
            )["llm_calls"],
            1
        );
        assert!(scene.model.prompt(1).len() < scene.model.prompt(0).len() * 3 / 4);
    }
}

#[test]
fn what_a_retry_cannot_mend_is_not_retried() {
    let scene = with_anthropic();
    let spend_limit = Reply::Http {
        status: 429,
        headers: vec![],
        error: json!({"message": "cap", "details": {"error_code": "enforced_spend_limit_reached"}}),
    };
    for refusal in [
        http(401, "authentication_error", "bad key made-up-key", &[]),
        http(404, "not_found_error", "no such model", &[]),
        http(500, "api_error", "final", &[("x-should-retry", "false")]),
        http(429, "rate_limit_error", "later", &[("retry-after", "7200")]),
        http(307, "moved", "elsewhere", &[("location", "/v1/messages")]),
        http(
            400,
            "invalid_request_error",
            "Your credit balance is too low",
            &[],
        ),
        spend_limit,
    ] {
        scene.model.script([refusal]);
        let summary = scene.expect("MODEL_UNAVAILABLE", quick());
        assert_eq!(scene.model.call_count(), 1);
        assert_eq!(summary["llm_calls"], 0);
        assert!(!summary.to_string().contains("made-up-key"));
    }
}

#[test]
fn with_no_model_the_message_says_how_to_get_one() {
    let mut scene = scene();
    scene.model_flags.clear();
    scene.env.insert("PATH".into(), scene.path("home").into());
    scene
        .call(&["run", &scene.spec(json!({}))])
        .fails_saying(2, "--provider openai");
}

#[test]
fn a_cost_cap_needs_a_price_which_settings_can_give() {
    let scene = scene();
    let capped = || json!({"checks": [shop::file_check()], "stop": {"max_cost_usd": 0.25}});
    assert_eq!(scene.expect("PASSED", quick())["cost_usd"], json!(null));
    scene.model.script((1..9).map(wrong));
    assert_says(
        scene.expect("MAX_COST", capped())["message"].clone(),
        "[prices.\"coder\"]",
    );
    assert_eq!(scene.model.call_count(), 0);
    scene.write(
        "home/data/agentloop.toml",
        "[prices.coder]\ninput = 100\noutput = 0\n",
    );
    assert_eq!(scene.expect("MAX_COST", capped())["cost_usd"], 0.3);
}

#[test]
fn the_daily_cost_cap_is_overshot_by_less_than_a_call_whatever_the_slots() {
    let scene = with_anthropic();
    for _ in 0..8 {
        scene.submit(quick());
    }
    scene.drain(&["--daily-cost-cap", "0.005", "--slots", "8"]);
    let usage = scene.ctl(&["usage", "--json"]).json();
    assert_eq!(usage[0]["calls"], 3);
    assert_eq!(usage[0]["cost_usd"], json!(0.00672));
    assert_eq!(usage[0]["model"], "claude-sonnet-5-6");
    assert_eq!(
        scene
            .jobs()
            .iter()
            .filter(|job| job["reason"]
                .as_str()
                .is_some_and(|why| why.contains("daily cost cap")))
            .count(),
        5
    );
}
