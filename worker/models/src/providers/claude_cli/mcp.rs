//! Our tools as an MCP server. Its messages travel inside the CLI's own stdin and stdout, as with
//! the Agent SDK's in-process servers, so there is no port for anything else to reach.

use agentloop_proto::VERSION;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::call::ToolSpec;

pub const SERVER: &str = "job";
const TOOL_PREFIX: &str = "mcp__job__";
/// The CLI would put a longer result into a file that the model cannot read. Ours are far shorter.
const MAX_RESULT_CHARACTERS: u32 = 400_000;

/// A JSON-RPC request or notification.
#[derive(Deserialize)]
pub struct Message {
    #[serde(default)]
    pub id: Value,
    method: String,
    #[serde(default)]
    params: Value,
}

pub fn configuration() -> Value {
    json!({"mcpServers": {SERVER: {"type": "sdk", "name": SERVER}}})
}

/// The CLI refuses a name that lacks its prefix, so that must not be taken for one of our tools.
pub fn our_name(offered_as: &str) -> String {
    match offered_as.strip_prefix(TOOL_PREFIX) {
        Some(name) => name.into(),
        None => format!("{offered_as} (without {TOOL_PREFIX})"),
    }
}

impl Message {
    /// For a call of a tool, the id that the call has in the model's reply.
    pub fn tool_use_id(&self) -> Option<&str> {
        if self.method != "tools/call" {
            return None;
        }
        Some(
            self.params["_meta"]["claudecode/toolUseId"]
                .as_str()
                .unwrap_or_default(),
        )
    }

    /// The answer to anything but a call of a tool.
    pub fn answer(&self, tools: &[ToolSpec]) -> Value {
        let result = match self.method.as_str() {
            "initialize" => json!({
                "protocolVersion": self.params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER, "version": VERSION},
            }),
            "tools/list" => json!({"tools": tools.iter().map(listing).collect::<Value>()}),
            method if method == "ping" || method.starts_with("notifications/") => json!({}),
            _ => {
                let error = json!({"code": -32601, "message": "no such method"});
                return json!({"jsonrpc": "2.0", "id": self.id, "error": error});
            }
        };
        json!({"jsonrpc": "2.0", "id": self.id, "result": result})
    }
}

fn listing(tool: &ToolSpec) -> Value {
    json!({
        "name": tool.name,
        "description": tool.description,
        "inputSchema": tool.parameters,
        "_meta": {"anthropic/maxResultSizeChars": MAX_RESULT_CHARACTERS},
    })
}

pub fn tool_result(id: &Value, text: &str, is_error: bool) -> Value {
    let result = json!({"content": [{"type": "text", "text": text}], "isError": is_error});
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}
