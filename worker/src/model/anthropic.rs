//! The Anthropic Messages API.

use agentloop_proto::v1::Tokens;
use agentloop_proto::{Error, Result};
use serde_json::{Value, json};

use super::http::{Endpoint, key_from};
use super::{Completion, Failure, HOW_TO_GET_A_MODEL, Model, ModelOptions, Request, Stop};

pub struct Anthropic {
    endpoint: Endpoint,
    max_tokens: u32,
}

impl Anthropic {
    pub fn new(options: &ModelOptions) -> Result<Self> {
        let key = key_from("ANTHROPIC_API_KEY").ok_or_else(|| {
            Error::bad_input(format!(
                "ANTHROPIC_API_KEY is not set. {HOW_TO_GET_A_MODEL}"
            ))
        })?;
        let headers = [
            ("x-api-key", key.clone()),
            ("anthropic-version", "2023-06-01".into()),
        ];
        let base_url = options
            .base_url
            .as_deref()
            .unwrap_or("https://api.anthropic.com");
        let endpoint = Endpoint::new(base_url, "/v1/messages", Some(key), &headers)?;
        Ok(Self {
            endpoint,
            max_tokens: options.max_output_tokens.unwrap_or(32_000),
        })
    }
}

/// Later counts replace earlier ones.
pub(super) fn read_usage(usage: &Value, tokens: &mut Option<Tokens>) {
    if usage.is_object() {
        let Tokens {
            input,
            output,
            cache_read,
            cache_write,
        } = tokens.get_or_insert_default();
        let keys = [
            "input_tokens",
            "output_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
        ];
        for (count, key) in [input, output, cache_read, cache_write]
            .into_iter()
            .zip(keys)
        {
            *count = usage[key].as_u64().unwrap_or(*count);
        }
    }
}

pub(super) fn stop_for(reason: &str) -> Stop {
    match reason {
        "end_turn" | "stop_sequence" => Stop::Finished,
        "refusal" => Stop::Declined,
        _ => Stop::CutOff,
    }
}

#[tonic::async_trait]
impl Model for Anthropic {
    async fn complete(&self, request: &Request<'_>) -> Result<Completion, Failure> {
        let cached = |text: &String| json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}});
        let body = json!({
            "model": request.model,
            "max_tokens": self.max_tokens,
            "stream": true,
            "system": request.prompt.stable.iter().map(cached).collect::<Value>(),
            "messages": [{"role": "user", "content": request.prompt.latest}],
        });
        let (mut completion, mut stop) = (Completion::default(), None);
        let take = |event: &Value| {
            // Thinking blocks have no "text".
            let blocks = event["content"]
                .as_array()
                .into_iter()
                .flatten()
                .chain([&event["content_block"], &event["delta"]]);
            completion
                .text
                .extend(blocks.filter_map(|block| block["text"].as_str()));
            read_usage(&event["message"]["usage"], &mut completion.usage.tokens);
            read_usage(&event["usage"], &mut completion.usage.tokens);
            stop = event["delta"]["stop_reason"]
                .as_str()
                .or(event["stop_reason"].as_str())
                .map(stop_for)
                .or(stop);
        };
        self.endpoint.post(&body, take).await?;
        Ok(Completion {
            stop: stop.ok_or_else(|| self.endpoint.ended_early())?,
            ..completion
        })
    }
}
