//! One POST to a chat service or webhook. Its address is a secret, so no error repeats it.

use std::sync::OnceLock;
use std::time::Duration;

use agentloop_proto::Error;
use agentloop_text as text;
use reqwest::redirect::Policy;
use reqwest::{Client, Response};
use serde_json::Value;

use crate::notify::undelivered::{Retry, Undelivered};

const PATIENCE: Duration = Duration::from_secs(20);

pub async fn post(url: &str, body: &Value) -> Result<(), Undelivered> {
    let sent = client()?.post(url).json(body).send().await;
    match sent {
        Ok(response) if response.status().is_success() => Ok(()),
        Ok(response) => Err(read_refusal(response, url).await),
        Err(error) => Err(Undelivered::for_now(Error::chain(&error.without_url()))),
    }
}

fn client() -> Result<&'static Client, Undelivered> {
    static CLIENT: OnceLock<reqwest::Result<Client>> = OnceLock::new();
    let built = CLIENT.get_or_init(|| {
        Client::builder()
            .timeout(PATIENCE)
            // Discord may block a client that has no name.
            .user_agent(concat!("AgentLoop/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            .build()
    });
    built
        .as_ref()
        .map_err(|error| Undelivered::for_now(Error::chain(error)))
}

async fn read_refusal(mut response: Response, url: &str) -> Undelivered {
    let status = response.status();
    // The body only adds detail, so one that is missing, binary or not JSON is no further failure.
    let start = response.chunk().await.ok().flatten().unwrap_or_default();
    let plain = text::decode(&start).map(|decoded| decoded.text);
    let json: Value = serde_json::from_slice(&start).unwrap_or_default();
    let said = json["description"]
        .as_str()
        .or(json["message"].as_str())
        .or(plain.as_deref())
        .unwrap_or_default();
    // Telegram answers 400 to a wrong chat id too, which a person can mend, and only its words
    // tell the two apart.
    let is_final = matches!(status.as_u16(), 400 | 413 | 422) && !said.contains("chat");
    let retry = if is_final {
        Retry::Never
    } else if let Some(wait) = asked_wait(&response, &json) {
        Retry::After(wait)
    } else {
        Retry::Later
    };
    let said = text::one_line(&without_parts_of(url, said), 200);
    Undelivered {
        why: format!("{status} {said}"),
        retry,
        new_chat_id: json["parameters"]["migrate_to_chat_id"].as_i64(),
    }
}

/// Telegram and Discord each have a key for it, and others use the header.
fn asked_wait(response: &Response, json: &Value) -> Option<Duration> {
    let seconds = json["parameters"]["retry_after"]
        .as_f64()
        .or(json["retry_after"].as_f64())
        .or_else(|| seconds_in_header(response))?;
    // This fails only for NaN, which asks for nothing.
    Duration::try_from_secs_f64(seconds.clamp(0.1, 86_400.0)).ok()
}

/// `None` for a header that is absent or is not a number.
fn seconds_in_header(response: &Response) -> Option<f64> {
    let value = response.headers().get("retry-after")?;
    value.to_str().ok()?.parse().ok()
}

/// A server may quote the path or query that it was sent.
fn without_parts_of(url: &str, said: &str) -> String {
    let mut said = said.to_owned();
    for part in url.split(['/', '?', '&', '=', ':', '@']) {
        if part.len() >= 6 {
            said = said.replace(part, "…");
        }
    }
    said
}
