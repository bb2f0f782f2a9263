//! What the two HTTP providers share: one POST whose reply is a stream of JSON events.

use std::time::Duration;

use agentloop_proto::{Context, Error, Result, VERSION};
use agentloop_text as text;
use eventsource_stream::Eventsource;
use futures_util::StreamExt;
use reqwest::{
    Client, Response, Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use serde_json::Value;

use super::{Failure, FailureKind, retry};

const MAX_REPLY_BYTES: usize = 64 << 20;

pub struct Endpoint {
    client: Client,
    url: Url,
    key: Option<String>,
}

pub fn key_from(variable: &str) -> Option<String> {
    std::env::var(variable)
        .ok()
        .map(|key| key.trim().to_owned())
        .filter(|key| !key.is_empty())
}

impl Endpoint {
    /// `key` is taken out of any error that the server sends back.
    pub fn new(
        base_url: &str,
        path: &str,
        key: Option<String>,
        headers: &[(&'static str, String)],
    ) -> Result<Self> {
        let mut url = Url::parse(base_url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url
            .as_mut()
            .ok_or_else(|| Error::bad_input("--base-url must start with http:// or https://"))?;
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        let mut fixed = HeaderMap::new();
        for (name, value) in headers {
            let mut value = HeaderValue::from_str(value).map_err(|_| {
                Error::bad_input("the API key has a character that no key has. Set it again")
            })?;
            value.set_sensitive(true);
            fixed.insert(HeaderName::from_static(name), value);
        }
        let mut builder = Client::builder()
            .default_headers(fixed)
            .user_agent(format!("agentloop/{VERSION}"))
            // A redirect would carry the key to another host.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(Duration::from_secs(900));
        if url.scheme() == "http" {
            // Loading the system's certificates takes longer than the rest of the start.
            builder = builder.tls_certs_only([]);
        }
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            builder = builder.no_proxy();
        }
        Ok(Self {
            client: builder.build().context("cannot set up HTTP")?,
            url: url.clone(),
            key,
        })
    }

    fn host(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Passes each event to `take`. A server that does not stream gives one event: its whole reply.
    pub async fn post(
        &self,
        body: &Value,
        mut take: impl FnMut(&Value) + Send,
    ) -> Result<(), Failure> {
        let broken = |error: &dyn std::error::Error| {
            FailureKind::Interrupted.saying(format!(
                "the reply from {} broke off: {}",
                self.host(),
                Error::chain(error)
            ))
        };
        let response = self
            .client
            .post(self.url.clone())
            .json(body)
            .send()
            .await
            .map_err(|error| match error.without_url() {
                error if error.is_connect() => FailureKind::Unreachable.saying(format!(
                    "cannot reach {}: {}",
                    self.host(),
                    Error::chain(&error)
                )),
                error => broken(&error),
            })?;
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        let is_json = response
            .headers()
            .get("content-type")
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        let mut received = 0;
        let bytes = response
            .bytes_stream()
            .map(|chunk| chunk.map_err(reqwest::Error::without_url))
            .take_while(|chunk| {
                received += chunk.as_ref().map_or(0, |chunk| chunk.len());
                std::future::ready(received < MAX_REPLY_BYTES)
            });
        let mut handle = |data: &[u8]| match serde_json::from_slice::<Value>(data) {
            Ok(event) if !event["error"].is_null() => {
                Err(self.failure(status_of_event(&event), None, &event))
            }
            Ok(event) => {
                take(&event);
                Ok(())
            }
            Err(_) if data.trim_ascii().is_empty() || data.trim_ascii() == b"[DONE]" => Ok(()),
            Err(error) => Err(broken(&error)),
        };
        if is_json {
            let chunks: Result<Vec<_>, _> = bytes.collect::<Vec<_>>().await.into_iter().collect();
            return handle(&chunks.map_err(|error| broken(&error))?.concat());
        }
        let mut events = std::pin::pin!(bytes.eventsource());
        while let Some(event) = events.next().await {
            handle(event.map_err(|error| broken(&error))?.data.as_bytes())?;
        }
        Ok(())
    }

    pub fn ended_early(&self) -> Failure {
        FailureKind::Interrupted.saying(format!(
            "the reply from {} ended before the model did",
            self.host()
        ))
    }

    async fn refusal(&self, mut response: Response) -> Failure {
        let header = |name: &str| {
            response
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
                .map(String::from)
        };
        let seconds = header("retry-after-ms")
            .and_then(|ms| Some(ms.parse::<f64>().ok()? / 1000.0))
            .or_else(|| {
                let value = header("retry-after")?;
                let until = || {
                    Some(
                        jiff::fmt::rfc2822::parse(&value)
                            .ok()?
                            .timestamp()
                            .duration_since(jiff::Timestamp::now())
                            .as_secs_f64(),
                    )
                };
                value.parse().ok().or_else(until)
            });
        let wait = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let (status, should_retry) = (response.status().as_u16(), header("x-should-retry"));
        let mut body = Vec::new();
        while body.len() < 1 << 16
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        let body = serde_json::from_slice(&body)
            .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&body)));
        let mut failure = self.failure(status, wait, &body);
        failure.kind = match (should_retry.as_deref(), failure.kind) {
            (Some("true"), FailureKind::NeedsPerson) if status != 401 => FailureKind::Busy(wait),
            (Some("false"), FailureKind::Busy(wait)) => FailureKind::UsageLimit(wait),
            (_, kind) => kind,
        };
        failure
    }

    fn failure(&self, status: u16, wait: Option<Duration>, body: &Value) -> Failure {
        let error = &body["error"];
        let said = error["message"]
            .as_str()
            .or(error.as_str())
            .or(body["message"].as_str())
            .or(body.as_str())
            .unwrap_or_default();
        let codes = [
            &error["code"],
            &error["type"],
            &error["details"]["error_code"],
        ];
        let has_code = |known: &[&str]| {
            codes
                .iter()
                .any(|code| code.as_str().is_some_and(|code| known.contains(&code)))
        };
        // Anthropic and vLLM mark an overflow only in words.
        let says_too_long = status == 400
            && ["prompt is too long", "context length", "context limit"]
                .iter()
                .any(|words| said.contains(words));
        let kind = if says_too_long
            || has_code(&["context_length_exceeded", "exceed_context_size_error"])
        {
            FailureKind::PromptTooLong
        } else if has_code(&["enforced_spend_limit_reached", "insufficient_quota"]) {
            FailureKind::UsageLimit(None)
        } else {
            retry::classify(status, wait)
        };
        let fix = match status {
            401 | 403 => ". Check the API key",
            300..=399 | 404 => {
                ". Check --model and --base-url, which ends in /v1 only for --provider openai"
            }
            _ => "",
        };
        let said = self
            .key
            .as_ref()
            .map_or(said.into(), |key| said.replace(key, "[key]"));
        kind.saying(format!(
            "{} answered {status}: {}{fix}",
            self.host(),
            text::one_line(&said, 300).trim_end_matches('.')
        ))
    }
}

/// The status that an error inside a stream would have had as a reply.
fn status_of_event(event: &Value) -> u16 {
    let by_type = match event["error"]["type"].as_str() {
        Some("invalid_request_error") => 400,
        Some("authentication_error") => 401,
        Some("permission_error") => 403,
        Some("rate_limit_error") => 429,
        _ => 500,
    };
    event["error"]["code"]
        .as_u64()
        .and_then(|code| u16::try_from(code).ok())
        .unwrap_or(by_type)
}
