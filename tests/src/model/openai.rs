//! A reply in the protocol of OpenAI's chat completions.

use serde_json::{Value, json};

use crate::model::call::Call;
use crate::model::reply::{Ending, Message};
use crate::model::stream::{Stream, pieces, unique_id};

pub fn stream(message: &Message, call: &Call) -> Stream {
    let mut content = Vec::new();
    for line in message.text.split_inclusive('\n') {
        content.push(chunk(json!({"content": line})));
    }
    for (index, tool_call) in message.tool_calls.iter().enumerate() {
        let opening = json!({
            "index": index,
            "id": unique_id("call"),
            "type": "function",
            "function": {"name": call.name_of(&tool_call.name), "arguments": ""},
        });
        content.push(chunk(json!({"tool_calls": [opening]})));
        for piece in pieces(&tool_call.arguments) {
            let more = json!({"index": index, "function": {"arguments": piece}});
            content.push(chunk(json!({"tool_calls": [more]})));
        }
    }
    let usage = json!({
        "prompt_tokens": 1000,
        "completion_tokens": 100,
        "prompt_tokens_details": {"cached_tokens": 400},
    });
    let closing = vec![
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason(message)}]}),
        json!({"choices": [], "usage": usage, "model": "coder-0101"}),
    ];
    Stream { content, closing }
}

fn chunk(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

fn finish_reason(message: &Message) -> &'static str {
    if message.ending == Ending::CutOff {
        "length"
    } else if message.ending == Ending::Withheld {
        "content_filter"
    } else if message.tool_calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    }
}
