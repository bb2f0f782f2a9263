//! One call to a model: what a provider is given, and what it gives back.

use agentloop_proto::digest;
use agentloop_proto::v1::Usage;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::failure::Failure;
use crate::transcript::{Reply, Transcript};

#[derive(Debug, Clone, Serialize)]
pub struct ToolSpec {
    pub name: &'static str,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

pub struct Request<'a> {
    pub model: &'a str,
    pub system: &'a str,
    /// Empty for a model that acts through text.
    pub tools: &'a [ToolSpec],
    pub transcript: &'a Transcript,
    pub for_advisor: bool,
}

impl Request<'_> {
    /// Names who answers this, and under which instructions. Thinking is signed for exactly that,
    /// so a reply goes back as it came only to the same author.
    pub(crate) fn author(&self, account: &str) -> String {
        let all = serde_json::json!([account, self.model, self.system, self.tools]);
        digest(all.to_string())[..16].to_owned()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Finished,
    CutOff,
    Declined,
    /// It passed one of our `limits`, so none of it is kept.
    TooLarge,
}

#[derive(Debug, Clone, Default)]
pub struct Completion {
    pub reply: Reply,
    pub stop: Stop,
    pub usage: Usage,
    /// The reply was not written in a conversation like this one, as with a replay file that a
    /// person wrote. What its writer had seen is not known.
    pub is_from_elsewhere: bool,
    /// The model that answered, if the provider says.
    pub model: Option<String>,
    /// The provider's own word for `stop`.
    pub finish_reason: Option<String>,
}

impl Completion {
    /// Reading stops at the limit, so what it cost is not known.
    pub(crate) fn too_large() -> Self {
        Self {
            stop: Stop::TooLarge,
            ..Self::default()
        }
    }
}

/// A way to reach models. It only classifies its failures; `retry` decides what to do about them.
pub trait Backend: Send + Sync {
    /// For one conversation. Nothing is started until the first call.
    fn connect(&self) -> Box<dyn Connection>;

    /// As OpenTelemetry names it.
    fn vendor(&self) -> &'static str;

    /// Whether each completion comes with its cost.
    fn reports_cost(&self) -> bool {
        false
    }
}

#[async_trait::async_trait(?Send)]
pub trait Connection {
    /// Makes one request. The caller appends the reply to the transcript before the next.
    async fn complete(&mut self, request: &Request<'_>) -> Result<Completion, Failure>;
}
