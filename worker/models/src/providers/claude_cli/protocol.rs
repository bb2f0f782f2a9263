//! The lines that the CLI prints and reads in its `stream-json` mode.

use agentloop_exec::Dialogue;
use serde::Deserialize;
use serde_json::{Value, json};

use super::mcp;
use super::plan::RateLimit;
use super::trouble::TurnEnd;
use crate::providers::anthropic_stream;

/// It runs after the last result of a reply's calls, and the next request waits for it.
const HOOK: &str = "PostToolBatch";

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Line {
    StreamEvent {
        event: anthropic_stream::Event,
    },
    System {
        status: Option<String>,
        #[serde(rename = "apiKeySource")]
        key_source: Option<String>,
    },
    /// Its text is not read, since the CLI may withdraw it. A reply is one stream of events.
    Assistant {
        error: Option<String>,
    },
    ControlRequest {
        request_id: String,
        request: Control,
    },
    ControlResponse {
        response: Response,
    },
    RateLimitEvent {
        rate_limit_info: RateLimit,
    },
    Result(TurnEnd),
    /// It does not end within the limit on a line.
    #[serde(skip)]
    TooLong,
    #[serde(other)]
    Other,
}

impl Line {
    pub fn parse(bytes: &[u8]) -> Self {
        if bytes.len() as u64 >= Dialogue::MAX_LINE_BYTES {
            return Self::TooLong;
        }
        serde_json::from_slice(bytes).unwrap_or_else(|error| {
            tracing::debug!(
                column = error.column(),
                "passing over a line that the CLI printed"
            );
            Self::Other
        })
    }
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum Control {
    McpMessage {
        message: mcp::Message,
    },
    HookCallback,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct Response {
    pub request_id: String,
    #[serde(default)]
    response: Value,
}

impl Response {
    /// Of the whole process so far, in the answer to [`ask_cost`].
    pub fn total_cost(&self) -> Option<f64> {
        self.response["session"]["total_cost_usd"].as_f64()
    }
}

fn control_request(id: &str, request: Value) -> Value {
    json!({"type": "control_request", "request_id": id, "request": request})
}

fn control_response(id: &str, response: Value) -> Value {
    let response = json!({"subtype": "success", "request_id": id, "response": response});
    json!({"type": "control_response", "response": response})
}

/// Registers our server and our hook.
pub fn initialize() -> Value {
    let hooks = json!({HOOK: [{"hookCallbackIds": ["next"], "timeout": 1_000_000}]});
    control_request(
        "start",
        json!({"subtype": "initialize", "sdkMcpServers": [mcp::SERVER], "hooks": hooks}),
    )
}

/// `client_composed` keeps it from reading the files that "@path" names.
pub fn user_message(text: &str) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": text}, "client_composed": true})
}

pub fn ask_cost(id: &str) -> Value {
    control_request(id, json!({"subtype": "get_usage", "skip_behaviors": true}))
}

pub fn mcp_answer(request_id: &str, answer: Value) -> Value {
    control_response(request_id, json!({"mcp_response": answer}))
}

/// Lets the next request go, with these words for the model.
pub fn hook_answer(request_id: &str, words: &str) -> Value {
    if words.is_empty() {
        return control_response(request_id, json!({}));
    }
    let output = json!({"hookEventName": HOOK, "additionalContext": words});
    control_response(request_id, json!({"hookSpecificOutput": output}))
}

pub fn decline(request_id: &str) -> Value {
    let response = json!({"subtype": "error", "request_id": request_id, "error": "not offered"});
    json!({"type": "control_response", "response": response})
}
