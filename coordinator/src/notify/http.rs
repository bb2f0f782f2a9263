//! One POST to a chat service or webhook. Its address is a secret, so no error repeats it.

use std::sync::OnceLock;
use std::time::Duration;

use agentloop_proto::Error;
use agentloop_text as text;
use reqwest::Client;
use serde_json::Value;

use super::Undelivered;

pub async fn post(url: &str, body: &Value) -> Result<(), Undelivered> {
    static CLIENT: OnceLock<Result<Client, String>> = OnceLock::new();
    let build = || {
        Client::builder()
            .timeout(Duration::from_secs(20))
            .redirect(reqwest::redirect::Policy::none())
            .build()
    };
    let client = CLIENT
        .get_or_init(|| build().map_err(|error| Error::chain(&error)))
        .as_ref()
        .map_err(|why| Undelivered::ForNow(why.clone(), None))?;
    let mut response = client
        .post(url)
        .json(body)
        .send()
        .await
        .map_err(|error| Undelivered::ForNow(Error::chain(&error.without_url()), None))?;
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let header = response
        .headers()
        .get("retry-after")
        .and_then(|value| value.to_str().ok()?.parse::<f64>().ok());
    let start = response.chunk().await.ok().flatten().unwrap_or_default();
    let reply: Value = serde_json::from_slice(&start).unwrap_or_default();
    let seconds = reply["parameters"]["retry_after"]
        .as_f64()
        .or(reply["retry_after"].as_f64())
        .or(header);
    let said = reply["description"]
        .as_str()
        .or(reply["message"].as_str())
        .or(str::from_utf8(&start).ok())
        .unwrap_or_default();
    // A server may quote the path or query that it was sent.
    let parts = url
        .split(['/', '?', '&', '=', ':', '@'])
        .filter(|part| part.len() >= 6);
    let why = format!(
        "{status} {}",
        text::one_line(
            &parts.fold(said.to_owned(), |said, part| said.replace(part, "…")),
            200
        )
    );
    Err(match status.as_u16() {
        // Telegram also answers 400 to a wrong chat id, which a person can mend.
        400 | 413 | 422 if !said.contains("chat") => Undelivered::ForGood(why),
        _ => Undelivered::ForNow(
            why,
            seconds
                .and_then(|seconds| Duration::try_from_secs_f64(seconds.clamp(0.1, 86_400.0)).ok()),
        ),
    })
}
