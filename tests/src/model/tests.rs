//! The scripted model's native tool calls, as a client would read them.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::{Call, Protocol, Reply, SIGNATURE, anthropic, calls, openai};

const BROKEN: &str = "{\"path\": \"half";

fn request(body: Value) -> Call {
    Call::new(HeaderMap::new(), body.to_string().as_bytes())
}

fn two_calls() -> Reply {
    calls([
        ("edit", json!({"path": "ราคา.py"})),
        ("read", json!(BROKEN)),
    ])
    .with_text("Looking.")
}

fn events(protocol: Protocol, reply: Reply, call: &Call) -> Vec<Value> {
    let message = reply.into_message();
    let text = protocol(&message, call).into_text(message.ending);
    let data = text.lines().filter_map(|line| line.strip_prefix("data: "));
    data.map(|json| json.parse().unwrap()).collect()
}

fn strings_at<'a>(events: &'a [Value], pointer: &str) -> Vec<&'a str> {
    let values = events.iter().filter_map(|event| event.pointer(pointer));
    values.filter_map(Value::as_str).collect()
}

#[track_caller]
fn assert_are_pieces_of_both_calls(pieces: &[&str]) {
    assert!(pieces.len() > 2);
    assert_eq!(pieces.concat(), format!("{{\"path\":\"ราคา.py\"}}{BROKEN}"));
}

#[test]
fn openai_streams_tool_calls_in_pieces() {
    let call = request(json!({"tools": [{"type": "function", "function": {"name": "edit"}}]}));
    assert_eq!(call.offered_tools(), ["edit"]);
    let whole = events(openai::stream, two_calls(), &call);
    let in_delta = |path: &str| strings_at(&whole, &format!("/choices/0/delta/{path}"));
    assert_eq!(in_delta("content"), ["Looking."]);
    assert_eq!(in_delta("tool_calls/0/function/name"), ["edit", "read"]);
    assert_are_pieces_of_both_calls(&in_delta("tool_calls/0/function/arguments"));

    let reason = "/choices/0/finish_reason";
    assert_eq!(strings_at(&whole, reason), ["tool_calls"]);
    let cut = events(openai::stream, two_calls().cut_off(), &call);
    assert_eq!(strings_at(&cut, reason), ["length"]);
    let broken = events(openai::stream, two_calls().broken_off(), &call);
    assert!(strings_at(&broken, reason).is_empty());
}

#[test]
fn anthropic_signs_its_thinking_and_uses_the_offered_names() {
    let call = request(json!({"tools": [{"name": "mcp__job__edit"}]}));
    assert_eq!(call.offered_tools(), ["mcp__job__edit"]);
    let whole = events(anthropic::stream, two_calls(), &call);
    let kinds = strings_at(&whole, "/content_block/type");
    assert_eq!(kinds, ["thinking", "text", "tool_use", "tool_use"]);
    assert_eq!(strings_at(&whole, "/delta/signature"), [SIGNATURE]);
    let names = strings_at(&whole, "/content_block/name");
    assert_eq!(names, ["mcp__job__edit", "read"]);
    assert_are_pieces_of_both_calls(&strings_at(&whole, "/delta/partial_json"));
    assert_eq!(strings_at(&whole, "/delta/stop_reason"), ["tool_use"]);

    let cut = events(anthropic::stream, two_calls().cut_off(), &call);
    assert_eq!(strings_at(&cut, "/delta/stop_reason"), ["max_tokens"]);
    for id in ["/message/id", "/content_block/id"] {
        assert_ne!(strings_at(&whole, id), strings_at(&cut, id));
    }
}

#[test]
fn the_prompt_has_tool_calls_and_results_in_either_protocol() {
    let function = json!({"name": "read", "arguments": "{\"path\":\"a\"}"});
    let openai = json!([
        {"role": "assistant", "content": null, "tool_calls": [{"function": function}]},
        {"role": "tool", "content": "found"},
    ]);
    let tool_use = json!({"type": "tool_use", "name": "read", "input": {"path": "a"}});
    let result = json!({"type": "tool_result", "content": [{"type": "text", "text": "found"}]});
    let anthropic = json!([
        {"role": "assistant", "content": [tool_use]},
        {"role": "user", "content": [result]},
    ]);
    for messages in [openai, anthropic] {
        let call = request(json!({"messages": messages, "tools": [{"name": "edit"}]}));
        assert_eq!(call.prompt, "read\n{\"path\":\"a\"}\nfound\n");
    }
}
