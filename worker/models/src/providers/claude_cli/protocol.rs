//! The lines that the CLI prints and reads in its `stream-json` mode.

use std::time::Duration;

use agentloop_text as text;
use serde::Deserialize;
use serde_json::{Value, json};

use super::mcp;
use crate::failure::{Failure, FailureKind};
use crate::providers::anthropic_stream;

pub const LOG_IN: &str =
    "Claude Code is not logged in. Run `claude` and log in, or choose another --provider";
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
    #[serde(other)]
    Other,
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimit {
    /// In seconds since 1970.
    pub resets_at: Option<i64>,
}

/// The CLI has nothing more to do until it is told something.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TurnEnd {
    result: Option<String>,
    api_error: Option<String>,
    api_error_status: Option<u16>,
    terminal_reason: Option<String>,
}

impl TurnEnd {
    /// For a turn that ended where a reply was due.
    pub fn failure(&self, limit_resets_at: Option<i64>) -> Failure {
        let words = self.result.as_deref().unwrap_or("the call failed");
        let said = format!("Claude Code: {}", text::one_line(words, 300));
        if self.terminal_reason.as_deref() == Some("prompt_too_long") {
            return FailureKind::PromptTooLong.saying(said);
        }
        match (self.api_error.as_deref(), self.api_error_status) {
            (Some("no_credential"), _) => FailureKind::NeedsPerson.saying(LOG_IN),
            (Some("usage_limit_reached"), _) => {
                FailureKind::UsageLimit(limit_resets_at.map(time_until))
                    .saying("the Claude plan's usage limit is reached")
            }
            (Some("connection_failed"), _) => FailureKind::Unreachable.saying(said),
            (_, Some(401 | 403)) => FailureKind::NeedsPerson.saying(format!(
                "{said}. Run `claude` and log in again, or check the API key"
            )),
            (_, Some(status)) => FailureKind::of_status(status, None).saying(said),
            (_, None) => FailureKind::Interrupted.saying(said),
        }
    }
}

fn time_until(second: i64) -> Duration {
    let seconds = second.saturating_sub(jiff::Timestamp::now().as_second());
    Duration::from_secs(seconds.max(0) as u64 + 1)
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
