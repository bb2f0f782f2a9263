//! What a person can choose about models.

use std::path::PathBuf;

pub(crate) const HOW_TO_GET_A_MODEL: &str = "To get a model, do one of these:
  - install Claude Code (npm install -g @anthropic-ai/claude-code), run `claude` and log in
  - set ANTHROPIC_API_KEY, and add --provider anthropic
  - add --provider openai --base-url URL/v1 --model NAME, for any OpenAI-compatible server
To try AgentLoop without one, add --replay FILE to `run`.";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Provider {
    #[default]
    ClaudeCli,
    Anthropic,
    Openai,
}

/// How the model is offered its tools.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum ToolForm {
    #[default]
    Native,
    /// As tags in its text.
    Text,
}

/// How long the model thinks. Providers use these same words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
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
    pub context_window: Option<u32>,
    pub tools: ToolForm,
    pub effort: Option<Effort>,
    pub replay: Option<PathBuf>,
}

/// A key from the environment. A blank one is none.
pub(crate) fn key_from(variable: &str) -> Option<String> {
    let key = std::env::var(variable).ok()?;
    Some(key.trim().to_owned()).filter(|key| !key.is_empty())
}
