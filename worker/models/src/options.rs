//! What a person can choose about models.

use std::path::PathBuf;
use std::time::Duration;

const INSTALL_CLAUDE_CODE: &str = if cfg!(windows) {
    "irm https://claude.ai/install.ps1 | iex"
} else {
    "curl -fsSL https://claude.ai/install.sh | bash"
};

pub(crate) fn how_to_get_a_model() -> String {
    format!(
        "To get a model, do one of these:
  - install Claude Code ({INSTALL_CLAUDE_CODE}), run `claude` and log in
  - set ANTHROPIC_API_KEY, and add --provider anthropic
  - add --provider openai --base-url URL/v1 --model NAME, for any OpenAI-compatible server
To try AgentLoop without one, add --replay FILE to `run`."
    )
}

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
    /// Claude Code's program.
    pub claude: Option<PathBuf>,
    pub use_api_key: bool,
    pub allow_extra_usage: bool,
    /// How long a reply may make no progress.
    pub stall: Option<Duration>,
    pub max_output_tokens: Option<u32>,
    pub context_window: Option<u32>,
    pub tools: ToolForm,
    pub effort: Option<Effort>,
    pub replay: Option<PathBuf>,
}

/// From the environment. A blank one is none.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
