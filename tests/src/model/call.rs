//! A request that the model got.

use axum::http::HeaderMap;
use serde_json::Value;

/// The keys that lead to what a model reads, in either protocol.
const READ_BY_THE_MODEL: [&str; 8] = [
    "system",
    "messages",
    "content",
    "text",
    "tool_calls",
    "function",
    "name",
    "arguments",
];

#[derive(Debug, Clone)]
pub struct Call {
    pub body: Value,
    pub headers: HeaderMap,
    pub bytes: usize,
    /// All the text that the model was given, with earlier tool calls and their results, but
    /// without the definitions of the tools.
    pub prompt: String,
}

impl Call {
    pub(super) fn new(headers: HeaderMap, raw_body: &[u8]) -> Self {
        let body: Value = serde_json::from_slice(raw_body).unwrap();
        let mut prompt = String::new();
        collect_text(&body, &mut prompt);
        Self {
            body,
            headers,
            bytes: raw_body.len(),
            prompt,
        }
    }

    /// The names of the tools that the request offers, with any prefix.
    pub fn offered_tools(&self) -> Vec<&str> {
        let Some(tools) = self.body["tools"].as_array() else {
            return Vec::new();
        };
        let mut names = Vec::new();
        for tool in tools {
            let definition = tool.get("function").unwrap_or(tool);
            names.push(definition["name"].as_str().unwrap());
        }
        names
    }

    /// What the request calls this tool. Claude Code offers an MCP server's `edit` as
    /// `mcp__job__edit`. A tool that is not offered keeps its name.
    pub(super) fn name_of<'a>(&'a self, tool: &'a str) -> &'a str {
        let offered = self.offered_tools();
        if offered.contains(&tool) {
            return tool;
        }
        let suffix = format!("__{tool}");
        let prefixed = offered.into_iter().find(|name| name.ends_with(&suffix));
        prefixed.unwrap_or(tool)
    }
}

fn collect_text(value: &Value, prompt: &mut String) {
    match value {
        Value::String(text) => {
            prompt.push_str(text);
            prompt.push('\n');
        }
        Value::Array(items) => {
            for item in items {
                collect_text(item, prompt);
            }
        }
        Value::Object(fields) => {
            for key in READ_BY_THE_MODEL {
                collect_text(&value[key], prompt);
            }
            // Anthropic has a call's arguments as an object, where OpenAI has JSON in a string.
            if let Some(arguments) = fields.get("input") {
                collect_text(&arguments.to_string().into(), prompt);
            }
        }
        _ => {}
    }
}
