//! The Anthropic Messages API.

use agentloop_proto::{Error, Result};
use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::{Value, json};

use super::anthropic_stream::Assembly;
use super::http::{Endpoint, secret_header};
use crate::call::{Backend, Completion, Connection, Request, ToolSpec};
use crate::failure::Failure;
use crate::messages::{Answered, Message, ModelMessage, UserMessage, messages};
use crate::options::{Effort, HOW_TO_GET_A_MODEL, ModelOptions, key_from};

#[derive(Clone)]
pub struct Anthropic {
    endpoint: Endpoint,
    max_tokens: u32,
    effort: Option<Effort>,
}

impl Anthropic {
    pub fn new(options: &ModelOptions) -> Result<Self> {
        let Some(key) = key_from("ANTHROPIC_API_KEY") else {
            return Err(Error::bad_input(format!(
                "ANTHROPIC_API_KEY is not set. {HOW_TO_GET_A_MODEL}"
            )));
        };
        let mut headers = HeaderMap::new();
        headers.insert("x-api-key", secret_header(&key)?);
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        let base_url = options
            .base_url
            .as_deref()
            .unwrap_or("https://api.anthropic.com");
        Ok(Self {
            endpoint: Endpoint::new(base_url, "/v1/messages", Some(key), headers)?,
            max_tokens: options.max_output_tokens.unwrap_or(32_000),
            effort: options.effort,
        })
    }

    fn body(&self, request: &Request, author: &str) -> Value {
        let mut system = text_block(request.system);
        mark_for_cache(&mut system);
        let mut body = json!({
            "model": request.model,
            "max_tokens": self.max_tokens,
            "stream": true,
            "system": [system],
            "messages": conversation(request, author),
        });
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(tool).collect();
        }
        if let Some(effort) = self.effort {
            body["output_config"] = json!({"effort": effort.to_string()});
        }
        body
    }
}

impl Backend for Anthropic {
    fn connect(&self) -> Box<dyn Connection> {
        Box::new(self.clone())
    }

    fn vendor(&self) -> &'static str {
        "anthropic"
    }
}

#[async_trait::async_trait(?Send)]
impl Connection for Anthropic {
    async fn complete(&mut self, request: &Request<'_>) -> Result<Completion, Failure> {
        let author = request.author(&self.endpoint.account());
        let mut assembly = Assembly::default();
        let body = self.body(request, &author);
        self.endpoint
            .post(&body, |event| assembly.take(event))
            .await?;
        assembly
            .finish(author)
            .ok_or_else(|| self.endpoint.ended_early())
    }
}

fn conversation(request: &Request, author: &str) -> Vec<Value> {
    let mut conversation = Vec::new();
    for message in messages(request, author) {
        conversation.push(match message {
            Message::User(message) => user_message(message),
            Message::Model(message) => model_message(message),
        });
    }
    // The last mark writes the cache. The one before it is where the previous request ended: the
    // API looks back only 20 blocks for that, and one reply can have more.
    for message in conversation.iter_mut().rev().step_by(2).take(2) {
        if let Some(last_block) = message["content"]
            .as_array_mut()
            .and_then(|all| all.last_mut())
        {
            mark_for_cache(last_block);
        }
    }
    conversation
}

fn mark_for_cache(block: &mut Value) {
    block["cache_control"] = json!({"type": "ephemeral"});
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn tool(spec: &ToolSpec) -> Value {
    json!({"name": spec.name, "description": spec.description, "input_schema": spec.parameters})
}

fn user_message(message: UserMessage) -> Value {
    let mut content = Vec::new();
    for Answered { call_id, result } in message.results {
        let mut block = json!({"type": "tool_result", "tool_use_id": call_id});
        block["content"] = result.text.as_str().into();
        if result.is_error {
            block["is_error"] = true.into();
        }
        content.push(block);
    }
    if !message.text.is_empty() {
        content.push(text_block(&message.text));
    }
    json!({"role": "user", "content": content})
}

fn model_message(message: ModelMessage) -> Value {
    if let Some(original) = message.original {
        return original.clone();
    }
    let mut content = Vec::new();
    if !message.text.trim().is_empty() {
        content.push(text_block(&message.text));
    }
    for call in message.calls {
        let input = call.valid_arguments();
        content.push(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input}));
    }
    json!({"role": "assistant", "content": content})
}
