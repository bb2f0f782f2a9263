//! Models, behind one trait. A provider only classifies its failures; `retry` decides what to do about them.

mod anthropic;
mod claude_cli;
mod http;
mod openai;
mod replay;
pub mod retry;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use agentloop_proto::v1::Usage;
use agentloop_proto::{Error, Result};
pub use claude_cli::login_problem;
use serde::{Deserialize, Serialize};
use tracing::{Instrument, field::Empty};

use crate::prompt::Prompt;

const HOW_TO_GET_A_MODEL: &str = "To get a model, do one of these:
  - install Claude Code (npm install -g @anthropic-ai/claude-code), run `claude` and log in
  - set ANTHROPIC_API_KEY, and add --provider anthropic
  - add --provider openai --base-url URL/v1 --model NAME, for any OpenAI-compatible server
To try AgentLoop without one, add --replay FILE to `run`.";

pub struct Request<'a> {
    pub model: &'a str,
    pub prompt: &'a Prompt,
    pub for_advisor: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Finished,
    CutOff,
    Declined,
}

#[derive(Debug, Clone, Default)]
pub struct Completion {
    pub text: String,
    pub stop: Stop,
    pub usage: Usage,
}

#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FailureKind {
    /// Turned away for now, perhaps with a time to wait.
    Busy(Option<Duration>),
    /// No connection was made.
    Unreachable,
    /// The request went out and no whole reply came, so it may have been billed.
    Interrupted,
    PromptTooLong,
    /// A quota is used up, perhaps with the time until it resets.
    UsageLimit(Option<Duration>),
    /// A bad key, an unknown model and the like.
    NeedsPerson,
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

impl FailureKind {
    fn saying(self, message: impl Into<String>) -> Failure {
        Failure {
            kind: self,
            message: message.into(),
        }
    }
}

#[tonic::async_trait]
pub trait Model: Send + Sync {
    async fn complete(&self, request: &Request<'_>) -> Result<Completion, Failure>;

    fn vendor(&self) -> &'static str {
        "anthropic"
    }

    /// Whether each completion comes with its cost.
    fn reports_cost(&self) -> bool {
        false
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Provider {
    #[default]
    ClaudeCli,
    Anthropic,
    Openai,
}

#[derive(Debug, Clone, Default)]
pub struct ModelOptions {
    pub provider: Provider,
    pub model: Option<String>,
    pub first_model: Option<String>,
    pub advisor_model: Option<String>,
    pub no_advisor: bool,
    pub base_url: Option<String>,
    pub use_api_key: bool,
    pub max_output_tokens: Option<u32>,
    pub replay: Option<PathBuf>,
}

/// A provider, and the names to call it with.
#[derive(Clone)]
pub struct Models {
    pub provider: Arc<dyn Model>,
    pub main: String,
    /// A cheaper one, used until the job stalls.
    pub first: Option<String>,
    pub advisor: Option<String>,
    pub is_replay: bool,
}

impl Models {
    /// One call, in a span by OpenTelemetry's GenAI conventions that holds no text of the prompt or the reply.
    pub async fn complete(&self, request: &Request<'_>) -> Result<Completion, Failure> {
        let span = tracing::info_span!(
            "chat",
            otel.name = format!("chat {}", request.model),
            otel.kind = "client",
            otel.status_code = Empty,
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = self.provider.vendor(),
            gen_ai.request.model = request.model,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            "error.type" = Empty,
        );
        let completed = self
            .provider
            .complete(request)
            .instrument(span.clone())
            .await;
        match completed
            .as_ref()
            .map(|completion| completion.usage.tokens.unwrap_or_default())
        {
            Ok(tokens) => span
                .record("gen_ai.usage.input_tokens", tokens.all_input() as i64)
                .record("gen_ai.usage.output_tokens", tokens.output as i64),
            Err(failure) => span
                .record("otel.status_code", "ERROR")
                .record("error.type", <&str>::from(&failure.kind)),
        };
        completed
    }

    /// For a worker that makes no call.
    pub fn none() -> Self {
        Self {
            provider: Arc::new(replay::Replay::default()),
            main: "none".into(),
            first: None,
            advisor: None,
            is_replay: false,
        }
    }

    pub fn new(options: &ModelOptions) -> Result<Self> {
        let (provider, main, advisor): (Arc<dyn Model>, _, _) =
            match (&options.replay, options.provider) {
                (Some(file), _) => (Arc::new(replay::Replay::open(file)?), Some("replay"), None),
                (None, Provider::ClaudeCli) => (
                    Arc::new(claude_cli::ClaudeCli::new(options)?),
                    Some("sonnet"),
                    Some("opus"),
                ),
                (None, Provider::Anthropic) => (
                    Arc::new(anthropic::Anthropic::new(options)?),
                    Some("claude-sonnet-5-5"),
                    None,
                ),
                (None, Provider::Openai) => (Arc::new(openai::OpenAi::new(options)?), None, None),
            };
        let main = options
            .model
            .as_deref()
            .or(main)
            .ok_or_else(|| Error::bad_input("--provider openai needs --model NAME"))?;
        let advisor = options.advisor_model.as_deref().or(advisor).unwrap_or(main);
        Ok(Self {
            provider,
            main: main.into(),
            first: options.first_model.clone(),
            advisor: (!options.no_advisor).then(|| advisor.into()),
            is_replay: options.replay.is_some(),
        })
    }
}

/// One line of `runs/replies.jsonl`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recorded {
    pub reply: String,
    #[serde(default)]
    pub stop: Stop,
    #[serde(default)]
    pub advisor: bool,
}
