//! What a server's error means. Servers shape their errors in many ways, so these are read loosely.

use std::borrow::Cow;
use std::time::Duration;

use agentloop_text as text;
use reqwest::Response;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::error_words::ErrorWords;
use crate::failure::FailureKind;

const MAX_BODY_BYTES: usize = 64 << 10;
const WAIT_FOR_BODY: Duration = Duration::from_secs(10);

pub struct Refusal {
    status: u16,
    headers: HeaderMap,
    body: Value,
}

impl Refusal {
    pub async fn read(mut response: Response) -> Self {
        let deadline = Instant::now() + WAIT_FOR_BODY;
        let mut bytes = Vec::new();
        // The status says enough, so a body that breaks off is taken as far as it came.
        while bytes.len() < MAX_BODY_BYTES
            && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
        {
            bytes.extend(chunk);
        }
        let as_words = || Value::from(text::decode(&bytes).map(|decoded| decoded.text));
        let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| as_words());
        Self::new(response.status().as_u16(), response.headers().clone(), body)
    }

    fn new(status: u16, headers: HeaderMap, body: Value) -> Self {
        let body = match body {
            // Google sends a list of one error.
            Value::Array(errors) => errors.into_iter().next().unwrap_or_default(),
            one => one,
        };
        Self {
            status,
            headers,
            body,
        }
    }

    /// An error inside a stream gets the status that it would have had as a reply.
    pub fn in_stream(event: Value) -> Self {
        let error = &event["error"];
        let status = match (error["code"].as_u64(), error["type"].as_str()) {
            (Some(code @ 100..600), _) => code as u16,
            (_, Some("invalid_request_error")) => 400,
            (_, Some("authentication_error")) => 401,
            (_, Some("billing_error")) => 402,
            (_, Some("permission_error")) => 403,
            (_, Some("rate_limit_error")) => 429,
            _ => 500,
        };
        Self::new(status, HeaderMap::new(), event)
    }

    /// A header that is not plain text counts as absent.
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// How long the server says to wait, if it does so in a form that is known.
    fn wait(&self) -> Option<Duration> {
        let seconds = if let Some(Ok(millis)) = self.header("retry-after-ms").map(str::parse::<f64>)
        {
            millis / 1000.0
        } else if let Ok(seconds) = self.header("retry-after")?.parse() {
            seconds
        } else {
            let until = jiff::fmt::rfc2822::parse(self.header("retry-after")?).ok()?;
            until
                .timestamp()
                .duration_since(jiff::Timestamp::now())
                .as_secs_f64()
        };
        Duration::try_from_secs_f64(seconds).ok()
    }

    /// The error's sentence, or else all of it as it came.
    fn words(&self) -> Cow<'_, str> {
        let error = &self.body["error"];
        let places = [&error["message"], error, &self.body["message"], &self.body];
        match places.into_iter().find_map(Value::as_str) {
            Some(sentence) => sentence.into(),
            None if self.body.is_null() => "".into(),
            None => self.body.to_string().into(),
        }
    }

    fn meaning(&self) -> ErrorWords {
        ErrorWords::new(self.status, &self.words())
    }

    pub fn does_not_know(&self, parameter: &str) -> bool {
        self.meaning().does_not_know(parameter)
    }

    pub fn is_about_output_limit(&self, tokens: u32) -> bool {
        self.meaning().is_about_output_limit(tokens)
    }

    fn has_code(&self, known: &[&str]) -> bool {
        let error = &self.body["error"];
        let places = [
            &error["code"],
            &error["type"],
            &error["details"]["error_code"],
        ];
        places
            .into_iter()
            .filter_map(Value::as_str)
            .any(|code| known.contains(&code))
    }

    pub fn is_overflow(&self) -> bool {
        self.meaning().is_overflow()
            || self.has_code(&["context_length_exceeded", "exceed_context_size_error"])
    }

    /// No server has a code for this.
    fn is_about_tools(&self) -> bool {
        let words = self.words().to_lowercase();
        matches!(self.status, 400 | 404 | 422 | 500 | 501)
            && (words.contains("tool") || words.contains("function"))
    }

    pub fn kind(&self, had_tools: bool) -> FailureKind {
        if self.is_overflow() {
            return FailureKind::PromptTooLong;
        }
        if self.has_code(&["enforced_spend_limit_reached", "insufficient_quota"]) {
            return FailureKind::UsageLimit(None);
        }
        if had_tools && self.is_about_tools() {
            return FailureKind::ToolsRefused;
        }
        if let Some(kind) = self.meaning().kind() {
            return kind;
        }
        if self.has_code(&["model_not_found", "invalid_api_key", "unsupported_value"]) {
            return FailureKind::NeedsPerson;
        }
        match (
            FailureKind::of_status(self.status, self.wait()),
            self.header("x-should-retry"),
        ) {
            (_, Some("true")) if !matches!(self.status, 401 | 413) => {
                FailureKind::Busy(self.wait())
            }
            (FailureKind::Busy(wait), Some("false")) => FailureKind::UsageLimit(wait),
            (kind, _) => kind,
        }
    }

    pub fn describe(&self, host: &str, key: Option<&str>) -> String {
        let fix = match self.status {
            401 | 403 => ". Check the API key",
            300..=399 | 404 => {
                ". Check --model and --base-url, which ends in /v1 only for --provider openai"
            }
            _ => "",
        };
        let words = match key {
            Some(key) => self.words().replace(key, "[key]"),
            None => self.words().into_owned(),
        };
        let words = text::one_line(&words, 300);
        format!(
            "{host} answered {}: {}{fix}",
            self.status,
            words.trim_end_matches('.')
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn saying(status: u16, message: &str) -> Refusal {
        let body = json!({"error": {"message": message}});
        Refusal::new(status, HeaderMap::new(), body)
    }

    #[test]
    fn a_fault_of_every_job_is_told_from_one_prompts() {
        use FailureKind::{NeedsPerson, PromptTooLong, UsageLimit};
        let own_fault = || FailureKind::of_status(400, None);
        for (kind, message) in [
            (
                NeedsPerson,
                "Your credit balance is too low to access the API.",
            ),
            (
                NeedsPerson,
                "API key not valid. Please pass a valid API key.",
            ),
            (NeedsPerson, "This organization has been disabled."),
            (NeedsPerson, "coder-9 is not a valid model ID"),
            (NeedsPerson, "Unsupported parameter: 'reasoning_effort'"),
            (
                NeedsPerson,
                "This model does not support the effort parameter.",
            ),
            (
                UsageLimit(None),
                "You have reached your specified API usage limits.",
            ),
            (PromptTooLong, "prompt is too long: 9 tokens > 8 maximum"),
            (
                PromptTooLong,
                "Input token count exceeds the maximum number of tokens allowed",
            ),
            (
                PromptTooLong,
                "`inputs` tokens + `max_new_tokens` must be <= 4096",
            ),
            (
                PromptTooLong,
                "Please reduce the length of the messages or completion.",
            ),
            (
                own_fault(),
                "Invalid prompt: it was flagged by our usage policy.",
            ),
            (
                own_fault(),
                "messages.2.content: invalid text near 'my api key'",
            ),
        ] {
            assert_eq!(saying(400, message).kind(true), kind, "{message}");
        }
        let rate = saying(429, "too many input tokens this minute; see billing");
        assert_eq!(rate.kind(true), FailureKind::Busy(None));
    }

    #[test]
    fn an_error_of_any_shape_shows_its_reason() {
        for body in [
            json!([{"error": {"code": 400, "message": "the reason"}}]),
            json!({"object": "error", "message": {"detail": [{"msg": "the reason"}]}}),
            json!({"detail": "the reason"}),
        ] {
            let said = Refusal::new(422, HeaderMap::new(), body).describe("host", None);
            assert!(said.contains("the reason"), "{said}");
        }
    }
}
