//! A reply in the protocol of Anthropic's Messages API.

use serde_json::{Value, json};

use crate::model::call::Call;
use crate::model::reply::{Ending, Message, ToolCall};
use crate::model::stream::{Stream, pieces, unique_id};

/// Signs the thinking block of every reply. A client must send it back unchanged.
pub const SIGNATURE: &str = "YS1tYWRlLXVwLXNpZ25hdHVyZQ==";

/// It has a tag, on which no client may act.
const THOUGHT: &str = "<give_up>a draft</give_up>\n";

struct Block {
    start: Value,
    deltas: Vec<Value>,
}

pub fn stream(message: &Message, call: &Call) -> Stream {
    let mut blocks = vec![thinking_block()];
    if !message.text.is_empty() || message.tool_calls.is_empty() {
        blocks.push(text_block(&message.text));
    }
    for tool_call in &message.tool_calls {
        blocks.push(tool_use_block(tool_call, call));
    }

    let mut content = vec![message_start()];
    for (index, Block { start, deltas }) in blocks.into_iter().enumerate() {
        content.push(json!({
            "type": "content_block_start",
            "index": index,
            "content_block": start,
        }));
        for delta in deltas {
            content.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        content.push(json!({"type": "content_block_stop", "index": index}));
    }
    let last_block_stop = content.pop().unwrap();
    let stop = json!({"stop_reason": stop_reason(message)});
    let closing = vec![
        last_block_stop,
        json!({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 100}}),
        json!({"type": "message_stop"}),
    ];
    Stream { content, closing }
}

fn message_start() -> Value {
    let message = json!({
        "id": unique_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-5-5",
        "content": [],
        "usage": {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 1},
    });
    json!({"type": "message_start", "message": message})
}

fn thinking_block() -> Block {
    Block {
        start: json!({"type": "thinking", "thinking": "", "signature": ""}),
        deltas: vec![
            json!({"type": "thinking_delta", "thinking": THOUGHT}),
            json!({"type": "signature_delta", "signature": SIGNATURE}),
        ],
    }
}

fn text_block(text: &str) -> Block {
    Block {
        start: json!({"type": "text", "text": ""}),
        deltas: vec![json!({"type": "text_delta", "text": text})],
    }
}

fn tool_use_block(tool_call: &ToolCall, call: &Call) -> Block {
    let name = call.name_of(&tool_call.name);
    let mut deltas = Vec::new();
    for piece in pieces(&tool_call.arguments) {
        deltas.push(json!({"type": "input_json_delta", "partial_json": piece}));
    }
    Block {
        start: json!({"type": "tool_use", "id": unique_id("toolu"), "name": name, "input": {}}),
        deltas,
    }
}

fn stop_reason(message: &Message) -> &'static str {
    if message.ending == Ending::CutOff {
        "max_tokens"
    } else if message.ending == Ending::Withheld {
        "refusal"
    } else if message.tool_calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    }
}
