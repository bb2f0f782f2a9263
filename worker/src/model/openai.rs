//! OpenAI-compatible chat completions.

use agentloop_proto::Result;
use agentloop_proto::v1::Tokens;
use serde_json::{Value, json};

use super::http::{Endpoint, key_from};
use super::{Completion, Failure, Model, ModelOptions, Request, Stop};

pub struct OpenAi {
    endpoint: Endpoint,
    max_tokens: u32,
}

impl OpenAi {
    pub fn new(options: &ModelOptions) -> Result<Self> {
        let key = key_from("OPENAI_API_KEY");
        let headers: Vec<_> = key
            .iter()
            .map(|key| ("authorization", format!("Bearer {key}")))
            .collect();
        let base_url = options
            .base_url
            .as_deref()
            .unwrap_or("https://api.openai.com/v1");
        let endpoint = Endpoint::new(base_url, "/chat/completions", key, &headers)?;
        Ok(Self {
            endpoint,
            max_tokens: options.max_output_tokens.unwrap_or(16_384),
        })
    }
}

#[tonic::async_trait]
impl Model for OpenAi {
    fn vendor(&self) -> &'static str {
        "openai"
    }

    async fn complete(&self, request: &Request<'_>) -> Result<Completion, Failure> {
        let body = json!({
            "model": request.model,
            "max_completion_tokens": self.max_tokens,
            "stream": true,
            "stream_options": {"include_usage": true},
            "messages": [{"role": "system", "content": request.prompt.system()}, {"role": "user", "content": request.prompt.latest}],
        });
        let (mut completion, mut stop) = (Completion::default(), None);
        let take = |event: &Value| {
            let (choice, usage) = (&event["choices"][0], &event["usage"]);
            completion.text.extend(
                choice["delta"]["content"]
                    .as_str()
                    .or(choice["message"]["content"].as_str()),
            );
            stop = match choice["finish_reason"].as_str() {
                None | Some("") => stop,
                Some("length") => Some(Stop::CutOff),
                Some("content_filter") => Some(Stop::Declined),
                Some(_) => Some(Stop::Finished),
            };
            if let Some(prompt_tokens) = usage["prompt_tokens"].as_u64() {
                let cache_read = usage["prompt_tokens_details"]["cached_tokens"]
                    .as_u64()
                    .unwrap_or(0)
                    .min(prompt_tokens);
                let output = usage["completion_tokens"].as_u64().unwrap_or(0);
                completion.usage.tokens = Some(Tokens {
                    input: prompt_tokens - cache_read,
                    output,
                    cache_read,
                    cache_write: 0,
                });
            }
        };
        self.endpoint.post(&body, take).await?;
        Ok(Completion {
            stop: stop.ok_or_else(|| self.endpoint.ended_early())?,
            ..completion
        })
    }
}
