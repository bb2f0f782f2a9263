//! A provider, and the names to call it with.

use std::sync::Arc;

use agentloop_proto::v1::Tokens;
use agentloop_proto::{Error, Result, trace};
use tracing::Instrument;
use tracing::field::Empty;

use crate::call::{Backend, Completion, Connection, Request};
use crate::failure::Failure;
use crate::options::{ModelOptions, Provider, ToolForm};
use crate::providers::anthropic::Anthropic;
use crate::providers::claude_cli::ClaudeCli;
use crate::providers::openai::OpenAi;
use crate::providers::output_limit::MOST_TOKENS;
use crate::providers::replay::Replay;

#[derive(Clone)]
pub struct Models {
    pub backend: Arc<dyn Backend>,
    pub main: String,
    /// A cheaper one, used until the job stalls.
    pub first: Option<String>,
    pub advisor: Option<String>,
    pub tools: ToolForm,
    /// In tokens.
    pub context_window: u32,
    pub max_output_tokens: u32,
    pub is_replay: bool,
}

impl Models {
    pub fn new(options: &ModelOptions) -> Result<Self> {
        let mut models = match (&options.replay, options.provider) {
            (Some(file), _) => Self::of(Replay::open(file)?, "replay"),
            (None, Provider::ClaudeCli) => Self {
                advisor: Some("opus".into()),
                ..Self::of(ClaudeCli::new(options)?, "sonnet")
            },
            (None, Provider::Anthropic) => Self::of(Anthropic::new(options)?, "claude-sonnet-5-6"),
            (None, Provider::Openai) => {
                let Some(name) = &options.model else {
                    return Err(Error::bad_input("--provider openai needs --model NAME"));
                };
                Self {
                    context_window: 128_000,
                    ..Self::of(OpenAi::new(options)?, name)
                }
            }
        };
        models.main = options.model.clone().unwrap_or(models.main);
        models.first = options.first_model.clone();
        models.advisor = if options.no_advisor {
            None
        } else {
            options
                .advisor_model
                .clone()
                .or(models.advisor)
                .or(Some(models.main.clone()))
        };
        models.tools = options.tools;
        models.context_window = options.context_window.unwrap_or(models.context_window);
        models.max_output_tokens = options.max_output_tokens.unwrap_or(MOST_TOKENS);
        models.is_replay = options.replay.is_some();
        Ok(models)
    }

    pub fn of(backend: impl Backend + 'static, main: &str) -> Self {
        Self {
            backend: Arc::new(backend),
            main: main.into(),
            first: None,
            advisor: None,
            tools: ToolForm::Native,
            context_window: 200_000,
            max_output_tokens: MOST_TOKENS,
            is_replay: false,
        }
    }

    /// For a worker that makes no call.
    pub fn none() -> Self {
        Self {
            is_replay: true,
            ..Self::of(Replay::default(), "none")
        }
    }

    /// The most that one call can use. A prompt's size is only estimated, so it has a margin.
    pub fn largest_call(&self) -> Tokens {
        Tokens {
            input: u64::from(self.context_window) * 5 / 4,
            output: self.max_output_tokens.into(),
            ..Tokens::default()
        }
    }

    /// One call, in a span by OpenTelemetry's GenAI conventions that holds no text of the prompt
    /// or the reply.
    pub async fn complete(
        &self,
        connection: &mut dyn Connection,
        request: &Request<'_>,
    ) -> Result<Completion, Failure> {
        let span = tracing::info_span!(
            "chat",
            otel.name = format!("chat {}", request.model),
            otel.kind = "client",
            otel.status_code = Empty,
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = self.backend.vendor(),
            gen_ai.request.model = request.model,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.cache_creation.input_tokens = Empty,
            gen_ai.response.model = Empty,
            "error.type" = Empty,
        );
        let completed = connection.complete(request).instrument(span.clone()).await;
        match &completed {
            Ok(completion) => describe(completion, &span),
            Err(failure) => {
                span.record("otel.status_code", "ERROR");
                span.record("error.type", <&str>::from(&failure.kind));
                tracing::debug!(kind = ?failure.kind, "a call failed");
            }
        }
        completed
    }
}

fn describe(completion: &Completion, span: &tracing::Span) {
    if let Some(tokens) = completion.usage.tokens {
        for (name, count) in [
            ("gen_ai.usage.input_tokens", tokens.all_input()),
            ("gen_ai.usage.output_tokens", tokens.output),
            ("gen_ai.usage.cache_read.input_tokens", tokens.cache_read),
            (
                "gen_ai.usage.cache_creation.input_tokens",
                tokens.cache_write,
            ),
        ] {
            span.record(name, count as i64);
        }
    }
    span.record("gen_ai.response.model", completion.model.as_deref());
    if let Some(reason) = &completion.finish_reason {
        trace::record_list(span, "gen_ai.response.finish_reasons", [reason.clone()]);
    }
    let tokens = completion.usage.tokens;
    tracing::debug!(?tokens, stop = ?completion.stop, "a model replied");
}
