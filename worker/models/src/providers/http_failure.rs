//! What a server's error means. Servers shape their errors in many ways, so these are read loosely.

use std::time::Duration;

use agentloop_text as text;
use reqwest::Response;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::failure::FailureKind;

const MAX_BODY_BYTES: usize = 64 << 10;

pub struct Refusal {
    status: u16,
    headers: HeaderMap,
    body: Value,
}

impl Refusal {
    pub async fn read(mut response: Response) -> Self {
        let mut bytes = Vec::new();
        // The status says enough, so a body that breaks off is taken as far as it came.
        while bytes.len() < MAX_BODY_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            bytes.extend(chunk);
        }
        let as_words = || Value::from(text::decode(&bytes).map(|decoded| decoded.text));
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: serde_json::from_slice(&bytes).unwrap_or_else(|_| as_words()),
        }
    }

    /// An error inside a stream gets the status that it would have had as a reply.
    pub fn in_stream(event: Value) -> Self {
        let error = &event["error"];
        let status = match (error["code"].as_u64(), error["type"].as_str()) {
            (Some(code @ 100..600), _) => code as u16,
            (_, Some("invalid_request_error")) => 400,
            (_, Some("authentication_error")) => 401,
            (_, Some("permission_error")) => 403,
            (_, Some("rate_limit_error")) => 429,
            _ => 500,
        };
        Self {
            status,
            headers: HeaderMap::new(),
            body: event,
        }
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

    fn words(&self) -> &str {
        let error = &self.body["error"];
        let places = [&error["message"], error, &self.body["message"], &self.body];
        places
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or_default()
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

    /// Anthropic and vLLM mark an overflow only in words.
    fn is_overflow(&self) -> bool {
        let phrases = ["prompt is too long", "context length", "context limit"];
        let says_so =
            self.status == 400 && phrases.iter().any(|phrase| self.words().contains(phrase));
        says_so || self.has_code(&["context_length_exceeded", "exceed_context_size_error"])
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
        match (
            FailureKind::of_status(self.status, self.wait()),
            self.header("x-should-retry"),
        ) {
            (FailureKind::NeedsPerson, Some("true")) if self.status != 401 => {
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
            None => self.words().to_owned(),
        };
        let words = text::one_line(&words, 300);
        format!(
            "{host} answered {}: {}{fix}",
            self.status,
            words.trim_end_matches('.')
        )
    }
}
