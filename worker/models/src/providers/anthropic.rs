//! The Anthropic Messages API.

use std::time::{Duration, Instant};

use agentloop_proto::{Error, Result};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};

use super::anthropic_stream::Assembly;
use super::http::{Address, Endpoint, Miss, secret_header};
use super::output_limit::OutputLimit;
use crate::call::{Backend, Completion, Connection, Request, ToolSpec};
use crate::failure::Failure;
use crate::keys::key_from;
use crate::messages::{Answered, Message, ModelMessage, UserMessage, messages};
use crate::options::{Effort, ModelOptions, how_to_get_a_model, variable};

const ADDRESS: Address = Address {
    variable: "ANTHROPIC_BASE_URL",
    default: "https://api.anthropic.com",
    path: "/v1/messages",
};

#[derive(Clone)]
pub struct Anthropic {
    endpoint: Endpoint,
    limit: OutputLimit,
    effort: Option<Effort>,
    cache: Cache,
}

impl Anthropic {
    pub fn new(options: &ModelOptions) -> Result<Self> {
        let mut headers = custom_headers()?;
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        if let Some(workspace) = variable("ANTHROPIC_WORKSPACE_ID") {
            let value = secret_header(&workspace, "ANTHROPIC_WORKSPACE_ID")?;
            headers.insert("anthropic-workspace-id", value);
        }
        let key = if let Some(key) = key_from("ANTHROPIC_API_KEY")? {
            headers.insert("x-api-key", secret_header(&key, "ANTHROPIC_API_KEY")?);
            key
        } else if let Some(token) = key_from("ANTHROPIC_AUTH_TOKEN")? {
            let value = secret_header(&format!("Bearer {token}"), "ANTHROPIC_AUTH_TOKEN")?;
            headers.insert(AUTHORIZATION, value);
            token
        } else {
            return Err(Error::bad_input(format!(
                "ANTHROPIC_API_KEY is not set. {}",
                how_to_get_a_model()
            )));
        };
        Ok(Self {
            endpoint: Endpoint::new(&ADDRESS, options, Some(key), headers)?,
            limit: OutputLimit::new(options.max_output_tokens, 64_000),
            effort: options.effort,
            cache: Cache::default(),
        })
    }

    fn body(&self, request: &Request) -> Value {
        let mut system = text_block(request.system);
        self.cache.mark(&mut system);
        let author = request.author(&self.endpoint.account());
        let mut body = json!({
            "model": request.model,
            "max_tokens": self.limit.tokens,
            "stream": true,
            "system": [system],
            "messages": conversation(request, &author, &self.cache),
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

/// What a gateway needs, given as to Anthropic's own clients: `Name: value` on each line.
fn custom_headers() -> Result<HeaderMap> {
    const VARIABLE: &str = "ANTHROPIC_CUSTOM_HEADERS";
    let mut headers = HeaderMap::new();
    let lines = variable(VARIABLE).unwrap_or_default();
    for (name, value) in lines.lines().filter_map(|line| line.split_once(':')) {
        let Ok(name) = HeaderName::try_from(name.trim()) else {
            return Err(Error::bad_input(format!(
                "each line of {VARIABLE} must be `Name: value`"
            )));
        };
        headers.insert(name, secret_header(value.trim(), VARIABLE)?);
    }
    Ok(headers)
}

/// How long the provider is asked to keep a conversation. An hour costs 2 times the input's price
/// to write, and five minutes 1.25 times, so the hour is for a job that has outwaited those.
#[derive(Clone, Default)]
struct Cache {
    last_request: Option<Instant>,
    lasts_an_hour: bool,
}

impl Cache {
    fn note_request(&mut self, now: Instant) {
        let only_an_hour_helps = Duration::from_secs(5 * 60)..Duration::from_secs(60 * 60);
        if let Some(last) = self.last_request.replace(now) {
            self.lasts_an_hour |= only_an_hour_helps.contains(&(now - last));
        }
    }

    fn mark(&self, block: &mut Value) {
        block["cache_control"] = json!({"type": "ephemeral"});
        if self.lasts_an_hour {
            block["cache_control"]["ttl"] = "1h".into();
        }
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
        self.cache.note_request(Instant::now());
        let posted = loop {
            match self.endpoint.post::<Assembly>(&self.body(request)).await {
                Err(Miss::Refused(refusal)) if self.limit.lower_for(&refusal, request) => {}
                posted => break posted,
            }
        };
        let completion = self.endpoint.conclude(posted, request)?;
        self.limit.learn_from(&completion);
        Ok(completion)
    }
}

fn conversation(request: &Request, author: &str, cache: &Cache) -> Vec<Value> {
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
            cache.mark(last_block);
        }
    }
    conversation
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_with_slow_checks_gets_the_longer_cache() {
        let start = Instant::now();
        let mut cache = Cache::default();
        let lifetimes = [0, 4, 8, 100, 106, 107].map(|minute| {
            cache.note_request(start + Duration::from_secs(minute * 60));
            let mut block = text_block("");
            cache.mark(&mut block);
            block["cache_control"]["ttl"] == "1h"
        });
        assert_eq!(lifetimes, [false, false, false, false, true, true]);
    }
}
