//! Where requests go, and servers that differ from the vendors'.

use agentloop_tests::Scene;
use agentloop_tests::model::{Reply, http, text, write};
use agentloop_tests::shop::{self, right, wrong};
use serde_json::{Value, json};

use super::{quick, with_anthropic};
use crate::{assert_says, scene};

fn field_of_each_request(scene: &Scene, name: &str) -> Value {
    let requests = scene.model.calls();
    requests
        .iter()
        .map(|call| call.body[name].clone())
        .collect()
}

fn bad_request(message: &str) -> Reply {
    http(400, "invalid_request_error", message, &[])
}

#[test]
fn the_vendors_variables_name_the_gateway() {
    let mut scene = scene();
    let url = scene.model.url.clone();
    for (name, value) in [
        ("OPENAI_BASE_URL", &*format!("{url}/v1")),
        ("ANTHROPIC_BASE_URL", &url),
        ("ANTHROPIC_AUTH_TOKEN", "made-up-token"),
        ("ANTHROPIC_WORKSPACE_ID", "wrkspc_1"),
        ("ANTHROPIC_CUSTOM_HEADERS", "X-Team: shop\r\nX-Site: a:b"),
        // If the variables were ignored, the request would end here and not at a vendor.
        ("HTTPS_PROXY", &url),
    ] {
        scene.env.insert(name.into(), value.into());
    }
    for provider in ["openai", "anthropic"] {
        scene.model_flags = ["--provider", provider, "--model", "coder"]
            .map(String::from)
            .into();
        scene.model.script([right()]);
        scene.expect("PASSED", quick());
    }
    let headers = &scene.model.calls()[0].headers;
    assert_eq!(headers["authorization"], "Bearer made-up-token");
    assert_eq!(headers["anthropic-workspace-id"], "wrkspc_1");
    assert_eq!(headers["x-site"], "a:b");

    scene
        .env
        .insert("ANTHROPIC_BASE_URL".into(), "gateway".into());
    let spec = scene.spec(quick());
    scene
        .call(&["run", &spec])
        .fails_saying(2, "ANTHROPIC_BASE_URL must start");
}

#[test]
fn a_server_that_knows_only_max_tokens_is_sent_that() {
    let scene = scene();
    let detail =
        json!({"loc": ["body", "max_completion_tokens"], "msg": "Extra inputs are not permitted"});
    let refusal = Reply::Http {
        status: 422,
        headers: vec![],
        error: json!({"message": {"detail": [detail]}}),
    };
    scene.model.script([refusal.clone(), wrong(1), right()]);
    assert_eq!(scene.expect("PASSED", quick())["llm_calls"], 2);
    assert_eq!(
        field_of_each_request(&scene, "max_tokens"),
        json!([null, 32_000, 32_000])
    );

    scene.model.script([refusal]);
    let summary = scene.expect("MODEL_UNAVAILABLE", quick());
    assert_says(summary["message"].clone(), "Extra inputs are not permitted");
}

#[test]
fn the_output_limit_is_lowered_before_the_prompt() {
    let scene = scene();
    scene.model.script([
        bad_request("max_tokens is too large: 32000. This model supports at most 16384"),
        bad_request(
            "The maximum context length is 16384 tokens. You requested 16000 output tokens",
        ),
        right(),
    ]);
    assert_eq!(scene.expect("PASSED", quick())["llm_calls"], 1);
    let limits = field_of_each_request(&scene, "max_completion_tokens");
    assert_eq!(limits, json!([32_000, 16_000, 8000]));
    assert_eq!(scene.model.prompt(2), scene.model.prompt(0));
}

#[test]
fn thinking_that_uses_up_the_limit_doubles_it_unless_it_was_chosen() {
    let mut scene = with_anthropic();
    let running_on = text(&"and so on, ".repeat(10_000)).cut_off();
    scene
        .model
        .script([running_on, Reply::CutOff(String::new()), right()]);
    scene.expect("PASSED", quick());
    assert_eq!(
        field_of_each_request(&scene, "max_tokens"),
        json!([64_000, 64_000, 128_000])
    );

    scene
        .model_flags
        .extend(["--max-output-tokens".into(), "5000".into()]);
    scene.model.script([Reply::CutOff(String::new()), right()]);
    scene.expect("PASSED", quick());
    assert_eq!(
        field_of_each_request(&scene, "max_tokens"),
        json!([5000, 5000])
    );
}

#[test]
fn a_reply_to_a_prompt_that_ollama_cut_is_not_acted_on() {
    let scene = scene();
    let from_ollama = |reply: Reply, prompt_tokens: u32| {
        let choice = json!({"delta": {"content": reply.into_text()}, "finish_reason": "stop"});
        Reply::Events(vec![json!({
            "system_fingerprint": "fp_ollama",
            "choices": [choice],
            "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 9},
        })])
    };
    let notes = "a line of notes\n".repeat(3000);
    let mut keys = quick();
    keys["seed_dir"] = scene.folder(&shop::files_with(&[("z.txt", &notes)])).into();
    keys["context"] = json!(["**"]);

    scene
        .model
        .script([from_ollama(write("stray.txt", "x\n"), 2050)]);
    let summary = scene.expect("MODEL_UNAVAILABLE", keys.clone());
    assert_says(summary["message"].clone(), "OLLAMA_CONTEXT_LENGTH");
    assert_eq!(summary["files_changed"], json!([]));

    scene
        .model
        .script([from_ollama(wrong(1), 15_000), from_ollama(right(), 16_000)]);
    scene.expect("PASSED", keys);
    assert_eq!(
        field_of_each_request(&scene, "max_tokens"),
        json!([null, 32_000])
    );
}
