//! What the two HTTP providers share: one POST whose reply is a stream of JSON events.

use std::time::Duration;

use agentloop_proto::{Context, Error, Result, VERSION};
use agentloop_text as text;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Response, Url, redirect};
use serde_json::Value;

use super::assembly::{Assemble, Phase};
use super::http_failure::Refusal;
use super::sse::Events;
use super::stall::{Patience, Watch};
use crate::call::{Completion, Request};
use crate::failure::{Failure, FailureKind};
use crate::limits::MAX_EVENT_BYTES;
use crate::options::{ModelOptions, variable};

#[derive(Clone)]
pub struct Endpoint {
    client: Client,
    url: Url,
    key: Option<String>,
    patience: Patience,
}

/// Where a provider's requests go.
pub struct Address {
    /// The one that the vendor's own SDK obeys, for when there is no `--base-url`.
    pub variable: &'static str,
    pub default: &'static str,
    pub path: &'static str,
}

/// Why a request gave no reply.
pub enum Miss {
    /// The server may take it in another form.
    Refused(Box<Refusal>),
    Failed(Failure),
}

/// How much of a reply was read.
pub enum Reading<Assembly> {
    ToItsEnd(Assembly),
    TooLarge,
}

/// A header value that may hold a key.
pub fn secret_header(value: &str, variable: &str) -> Result<HeaderValue> {
    let Ok(mut header) = HeaderValue::from_str(value) else {
        return Err(Error::bad_input(format!(
            "{variable} has a character that cannot be sent. Set it again"
        )));
    };
    header.set_sensitive(true);
    Ok(header)
}

pub fn is_on_this_machine(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

impl Address {
    fn url(&self, options: &ModelOptions) -> Result<Url> {
        let (base, source) = match (&options.base_url, variable(self.variable)) {
            (Some(given), _) => (given.clone(), "--base-url"),
            (None, inherited) => (inherited.unwrap_or(self.default.into()), self.variable),
        };
        match Url::parse(&base) {
            Ok(mut url) if matches!(url.scheme(), "http" | "https") => {
                url.set_path(&format!(
                    "{}{}",
                    url.path().trim_end_matches('/'),
                    self.path
                ));
                Ok(url)
            }
            _ => Err(Error::bad_input(format!(
                "{source} must start with http:// or https://"
            ))),
        }
    }
}

impl Endpoint {
    /// `key` is taken out of any error that the server sends back.
    pub fn new(
        address: &Address,
        options: &ModelOptions,
        key: Option<String>,
        headers: HeaderMap,
    ) -> Result<Self> {
        let url = address.url(options)?;
        let mut builder = Client::builder()
            .default_headers(headers)
            .user_agent(format!("agentloop/{VERSION}"))
            // A redirect would carry the key to another host.
            .redirect(redirect::Policy::none())
            .connect_timeout(Duration::from_secs(15));
        if url.scheme() == "http" {
            // Loading the system's certificates takes longer than the rest of the start.
            builder = builder.tls_certs_only([]);
        }
        if is_on_this_machine(&url) {
            builder = builder.no_proxy();
        }
        let client = builder.build().context("cannot set up HTTP")?;
        Ok(Self {
            client,
            url,
            key,
            patience: Patience::new(options),
        })
    }

    /// Differs for another server or another key. It holds the key, so it is only ever hashed.
    pub fn account(&self) -> String {
        format!("{} {:?}", self.url, self.key)
    }

    fn host(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub async fn post<Assembly: Assemble>(&self, body: &Value) -> Result<Reading<Assembly>, Miss> {
        let mut watch = Watch::start(self.patience);
        let sent = watch.wait_for(self.send(body)).await;
        let mut response = sent.ok_or_else(|| self.broke_off(watch.complaint()))??;
        if !response.status().is_success() {
            return Err(Miss::Refused(Refusal::read(response).await.into()));
        }
        let kind = response.headers().get(CONTENT_TYPE);
        if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
            return self.read_whole(response, &watch).await;
        }

        let mut assembly = Assembly::default();
        let mut events = Events::default();
        loop {
            let chunk = match self.next_chunk(&mut response, &watch).await {
                Ok(Some(chunk)) => chunk,
                Err(miss) if assembly.progress().phase != Phase::Ended => return Err(miss),
                Ok(None) | Err(_) => return Ok(Reading::ToItsEnd(assembly)),
            };
            for data in events.take(chunk.as_ref()) {
                if matches!(data.trim_ascii(), b"" | b"[DONE]") {
                    continue;
                }
                match self.parse::<Assembly>(data) {
                    // What the model has written so far is billed, whatever the error.
                    Err(Miss::Refused(refusal)) if assembly.progress().bytes > 0 => {
                        return Err(self.broke_off(self.describe(&refusal)));
                    }
                    parsed => assembly.take(parsed?),
                }
            }
            if assembly.progress().is_too_large() || events.pending_bytes() > MAX_EVENT_BYTES {
                return Ok(Reading::TooLarge);
            }
            watch.note(assembly.progress());
        }
    }

    /// A server that does not stream gives one event.
    async fn read_whole<Assembly: Assemble>(
        &self,
        mut response: Response,
        watch: &Watch,
    ) -> Result<Reading<Assembly>, Miss> {
        let mut data = Vec::new();
        while let Some(chunk) = self.next_chunk(&mut response, watch).await? {
            data.extend_from_slice(chunk.as_ref());
            if data.len() > MAX_EVENT_BYTES {
                return Ok(Reading::TooLarge);
            }
        }
        let mut assembly = Assembly::default();
        assembly.take(self.parse::<Assembly>(data)?);
        if assembly.progress().is_too_large() {
            return Ok(Reading::TooLarge);
        }
        Ok(Reading::ToItsEnd(assembly))
    }

    async fn send(&self, body: &Value) -> Result<Response, Miss> {
        let sent = self.client.post(self.url.clone()).json(body).send().await;
        match sent.map_err(reqwest::Error::without_url) {
            Ok(response) => Ok(response),
            Err(error) if error.is_connect() => {
                let message = format!("cannot reach {}: {}", self.host(), Error::chain(&error));
                Err(Miss::Failed(FailureKind::Unreachable.saying(message)))
            }
            Err(error) => Err(self.broke_off(Error::chain(&error))),
        }
    }

    async fn next_chunk(
        &self,
        response: &mut Response,
        watch: &Watch,
    ) -> Result<Option<impl AsRef<[u8]> + use<>>, Miss> {
        match watch.wait_for(response.chunk()).await {
            Some(Ok(chunk)) => Ok(chunk),
            Some(Err(error)) => Err(self.broke_off(Error::chain(&error.without_url()))),
            None => Err(self.broke_off(watch.complaint())),
        }
    }

    fn parse<Assembly: Assemble>(&self, data: Vec<u8>) -> Result<Assembly::Event, Miss> {
        let unreadable = |error: serde_json::Error| self.broke_off(error.to_string());
        let event: Value = serde_json::from_slice(&data).map_err(unreadable)?;
        if !event["error"].is_null() {
            return Err(Miss::Refused(Refusal::in_stream(event).into()));
        }
        serde_json::from_value(event).map_err(unreadable)
    }

    /// What a request has come to.
    pub fn conclude(
        &self,
        posted: Result<Reading<impl Assemble>, Miss>,
        request: &Request,
    ) -> Result<Completion, Failure> {
        match posted {
            Ok(Reading::ToItsEnd(assembly)) => assembly
                .finish(request.author(&self.account()))
                .map_err(|why| self.interrupted(&why)),
            Ok(Reading::TooLarge) => Ok(Completion::too_large()),
            Err(Miss::Failed(failure)) => Err(failure),
            Err(Miss::Refused(refusal)) => {
                let message = self.describe(&refusal);
                Err(refusal.kind(!request.tools.is_empty()).saying(message))
            }
        }
    }

    fn describe(&self, refusal: &Refusal) -> String {
        refusal.describe(&self.host(), self.key.as_deref())
    }

    fn broke_off(&self, why: String) -> Miss {
        Miss::Failed(self.interrupted(&why))
    }

    fn interrupted(&self, why: &str) -> Failure {
        let why = text::one_line(why, 300);
        FailureKind::Interrupted.saying(format!("the reply from {} broke off: {why}", self.host()))
    }
}
