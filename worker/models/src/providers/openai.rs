//! OpenAI-compatible chat completions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agentloop_proto::Result;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use serde_json::{Value, json};

use super::http::{Address, Endpoint, Miss, Reading, secret_header};
use super::http_failure::Refusal;
use super::ollama;
use super::openai_stream::{Assembly, model_message};
use super::output_limit::OutputLimit;
use crate::call::{Backend, Completion, Connection, Request, ToolSpec};
use crate::failure::Failure;
use crate::keys::key_from;
use crate::messages::{Answered, Message, messages};
use crate::options::{Effort, ModelOptions};

const ADDRESS: Address = Address {
    variable: "OPENAI_BASE_URL",
    default: "https://api.openai.com/v1",
    path: "/chat/completions",
};

#[derive(Clone)]
pub struct OpenAi {
    endpoint: Endpoint,
    limit: OutputLimit,
    effort: Option<Effort>,
    quirks: Arc<Quirks>,
}

/// What the server has shown about itself, in any conversation.
#[derive(Default)]
struct Quirks {
    /// The older name of `max_completion_tokens`.
    wants_max_tokens: AtomicBool,
    refuses_stream_options: AtomicBool,
}

impl OpenAi {
    pub fn new(options: &ModelOptions) -> Result<Self> {
        let key = key_from("OPENAI_API_KEY")?;
        let mut headers = HeaderMap::new();
        if let Some(key) = &key {
            let value = secret_header(&format!("Bearer {key}"), "OPENAI_API_KEY")?;
            headers.insert(AUTHORIZATION, value);
        }
        Ok(Self {
            endpoint: Endpoint::new(&ADDRESS, options, key, headers)?,
            limit: OutputLimit::new(options.max_output_tokens, 32_000),
            effort: options.effort,
            quirks: Arc::default(),
        })
    }

    fn body(&self, request: &Request) -> Value {
        let mut body = json!({"model": request.model, "stream": true});
        if self.quirks.wants_max_tokens.load(Ordering::Relaxed) {
            body["max_tokens"] = self.limit.tokens.into();
        } else {
            body["max_completion_tokens"] = self.limit.tokens.into();
        }
        if !self.quirks.refuses_stream_options.load(Ordering::Relaxed) {
            body["stream_options"] = json!({"include_usage": true});
        }
        let author = request.author(&self.endpoint.account());
        body["messages"] = conversation(request, &author).into();
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(tool).collect();
        }
        if let Some(effort) = self.effort {
            body["reasoning_effort"] = effort.to_string().into();
        }
        body
    }

    /// Says whether the request now has another form, which the server may take.
    fn adapt(&mut self, refusal: &Refusal, body: &Value, request: &Request) -> bool {
        for (parameter, quirk) in [
            ("max_completion_tokens", &self.quirks.wants_max_tokens),
            ("stream_options", &self.quirks.refuses_stream_options),
        ] {
            if body.get(parameter).is_some() && refusal.does_not_know(parameter) {
                quirk.store(true, Ordering::Relaxed);
                return true;
            }
        }
        self.limit.lower_for(refusal, request)
    }
}

impl Backend for OpenAi {
    fn connect(&self) -> Box<dyn Connection> {
        Box::new(self.clone())
    }

    fn vendor(&self) -> &'static str {
        "openai"
    }
}

#[async_trait::async_trait(?Send)]
impl Connection for OpenAi {
    async fn complete(&mut self, request: &Request<'_>) -> Result<Completion, Failure> {
        let (body, posted) = loop {
            let body = self.body(request);
            match self.endpoint.post::<Assembly>(&body).await {
                Err(Miss::Refused(refusal)) if self.adapt(&refusal, &body, request) => {}
                posted => break (body, posted),
            }
        };
        let is_ollama = matches!(&posted, Ok(Reading::ToItsEnd(assembly)) if assembly.is_ollama);
        let completion = self.endpoint.conclude(posted, request)?;
        if is_ollama {
            // It ignores the newer name, and says nothing.
            self.quirks.wants_max_tokens.store(true, Ordering::Relaxed);
        }
        if let Some(tokens) = completion.usage.tokens {
            ollama::notice_cut_prompt(&body["messages"], tokens.all_input(), is_ollama)?;
        }
        self.limit.learn_from(&completion);
        Ok(completion)
    }
}

fn tool(spec: &ToolSpec) -> Value {
    json!({"type": "function", "function": spec})
}

fn conversation(request: &Request, author: &str) -> Vec<Value> {
    let mut conversation = vec![json!({"role": "system", "content": request.system})];
    for message in messages(request, author) {
        match message {
            Message::Model(message) => conversation.push(match message.original {
                Some(original) => original.clone(),
                None => model_message(&message.text, &message.calls),
            }),
            Message::User(message) => {
                for Answered { call_id, result } in message.results {
                    let content = &result.text;
                    conversation
                        .push(json!({"role": "tool", "tool_call_id": call_id, "content": content}));
                }
                if !message.text.is_empty() {
                    conversation.push(json!({"role": "user", "content": message.text}));
                }
            }
        }
    }
    conversation
}
