//! What the two HTTP providers share: one POST whose reply is a stream of JSON events.

use std::time::Duration;

use agentloop_proto::{Context, Error, Result, VERSION};
use eventsource_stream::Eventsource;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Response, Url, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::http_failure::Refusal;
use crate::failure::{Failure, FailureKind};

const MAX_REPLY_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct Endpoint {
    client: Client,
    url: Url,
    key: Option<String>,
}

/// A header value that holds a key.
pub fn secret_header(value: &str) -> Result<HeaderValue> {
    let Ok(mut header) = HeaderValue::from_str(value) else {
        return Err(Error::bad_input(
            "the API key has a character that no key has. Set it again",
        ));
    };
    header.set_sensitive(true);
    Ok(header)
}

impl Endpoint {
    /// `key` is taken out of any error that the server sends back.
    pub fn new(
        base_url: &str,
        path: &str,
        key: Option<String>,
        headers: HeaderMap,
    ) -> Result<Self> {
        let mut url = match Url::parse(base_url) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => {
                return Err(Error::bad_input(
                    "--base-url must start with http:// or https://",
                ));
            }
        };
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));

        let mut builder = Client::builder()
            .default_headers(headers)
            .user_agent(format!("agentloop/{VERSION}"))
            // A redirect would carry the key to another host.
            .redirect(redirect::Policy::none())
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(Duration::from_secs(900));
        if url.scheme() == "http" {
            // Loading the system's certificates takes longer than the rest of the start.
            builder = builder.tls_certs_only([]);
        }
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            builder = builder.no_proxy();
        }
        let client = builder.build().context("cannot set up HTTP")?;
        Ok(Self { client, url, key })
    }

    /// Differs for another server or another key. It holds the key, so it is only ever hashed.
    pub fn account(&self) -> String {
        format!("{} {:?}", self.url, self.key)
    }

    fn host(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Passes each event to `take`. A server that does not stream gives one event: its whole reply.
    pub async fn post<Event: DeserializeOwned>(
        &self,
        body: &Value,
        mut take: impl FnMut(Event),
    ) -> Result<(), Failure> {
        let had_tools = body.get("tools").is_some();
        let response = self.send(body).await?;
        if !response.status().is_success() {
            return Err(self.explain(&Refusal::read(response).await, had_tools));
        }
        let kind = response.headers().get(CONTENT_TYPE);
        let is_whole = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));

        let mut received = 0;
        let chunks = response
            .bytes_stream()
            .map_err(reqwest::Error::without_url)
            .take_while(|chunk| {
                received += chunk.as_ref().map_or(0, |chunk| chunk.len());
                std::future::ready(received < MAX_REPLY_BYTES)
            });
        if is_whole {
            let all: Vec<_> = chunks
                .try_collect()
                .await
                .map_err(|error| self.broke_off(&error))?;
            take(self.parse(&all.concat(), had_tools)?);
            return Ok(());
        }
        let mut events = std::pin::pin!(chunks.eventsource());
        while let Some(event) = events.next().await {
            let event = event.map_err(|error| self.broke_off(&error))?;
            if !matches!(event.data.trim(), "" | "[DONE]") {
                take(self.parse(event.data.as_bytes(), had_tools)?);
            }
        }
        Ok(())
    }

    async fn send(&self, body: &Value) -> Result<Response, Failure> {
        let sent = self.client.post(self.url.clone()).json(body).send().await;
        match sent.map_err(reqwest::Error::without_url) {
            Ok(response) => Ok(response),
            Err(error) if error.is_connect() => {
                let message = format!("cannot reach {}: {}", self.host(), Error::chain(&error));
                Err(FailureKind::Unreachable.saying(message))
            }
            Err(error) => Err(self.broke_off(&error)),
        }
    }

    fn parse<Event: DeserializeOwned>(
        &self,
        data: &[u8],
        had_tools: bool,
    ) -> Result<Event, Failure> {
        let event: Value = serde_json::from_slice(data).map_err(|error| self.broke_off(&error))?;
        if !event["error"].is_null() {
            return Err(self.explain(&Refusal::in_stream(event), had_tools));
        }
        serde_json::from_value(event).map_err(|error| self.broke_off(&error))
    }

    fn explain(&self, refusal: &Refusal, had_tools: bool) -> Failure {
        let message = refusal.describe(&self.host(), self.key.as_deref());
        refusal.kind(had_tools).saying(message)
    }

    fn broke_off(&self, error: &dyn std::error::Error) -> Failure {
        let message = format!(
            "the reply from {} broke off: {}",
            self.host(),
            Error::chain(error)
        );
        FailureKind::Interrupted.saying(message)
    }

    pub fn ended_early(&self) -> Failure {
        let message = format!("the reply from {} ended before the model did", self.host());
        FailureKind::Interrupted.saying(message)
    }
}
