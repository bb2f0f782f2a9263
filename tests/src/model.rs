//! A model server on loopback that follows a script, in the OpenAI and the Anthropic protocol.
//!
//! Each call uses 1,000 input tokens, 400 of them from the cache, and 100 output tokens.

mod anthropic;
mod call;
mod gate;
mod openai;
mod reply;
mod stream;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Response};
use axum::routing::{MethodRouter, post};
use serde_json::{Value, json};

pub use self::anthropic::SIGNATURE;
pub use self::call::Call;
pub use self::gate::Gate;
pub use self::reply::{Ending, Message, Reply, ToolCall, calls, computed, edit, http, text, write};
use self::stream::Stream;
use crate::web::Server;

#[derive(Default)]
struct Script {
    replies: Vec<Reply>,
    calls: Vec<Call>,
}

impl Script {
    fn reply_to(&mut self, call: &Call) -> Reply {
        let index = self.calls.len().min(self.replies.len() - 1);
        self.calls.push(call.clone());
        self.replies[index].clone()
    }
}

type SharedScript = Arc<Mutex<Script>>;

/// Turns the answer to a call into one protocol's events.
type Protocol = fn(&Message, &Call) -> Stream;

pub struct Model {
    pub url: String,
    script: SharedScript,
    _server: Server,
}

impl Model {
    pub fn start() -> Self {
        Self::start_on("127.0.0.1")
    }

    pub fn start_on(host: &str) -> Self {
        let script = SharedScript::default();
        let routes = Router::new()
            .route("/v1/chat/completions", speaking(openai::stream))
            .route("/v1/messages", speaking(anthropic::stream))
            .layer(DefaultBodyLimit::disable())
            .with_state(Arc::clone(&script));
        let server = Server::start(host, routes);
        Self {
            url: server.url.clone(),
            script,
            _server: server,
        }
    }

    /// Gives these replies in order, and then the last one again and again. Forgets the calls so
    /// far.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        *self.script.lock().unwrap() = Script {
            replies: replies.into_iter().collect(),
            calls: Vec::new(),
        };
    }

    pub fn calls(&self) -> Vec<Call> {
        self.script.lock().unwrap().calls.clone()
    }

    pub fn call_count(&self) -> usize {
        self.script.lock().unwrap().calls.len()
    }

    pub fn prompt(&self, index: usize) -> String {
        self.script.lock().unwrap().calls[index].prompt.clone()
    }

    pub fn saw(&self, text: &str) -> bool {
        self.calls().iter().any(|call| call.prompt.contains(text))
    }
}

fn speaking(protocol: Protocol) -> MethodRouter<SharedScript> {
    post(
        move |State(script): State<SharedScript>, headers: HeaderMap, body: Bytes| {
            answer(script, Call::new(headers, &body), protocol)
        },
    )
}

async fn answer(script: SharedScript, call: Call, protocol: Protocol) -> Response<Body> {
    let mut reply = script.lock().unwrap().reply_to(&call);
    let mut more_headers = Vec::new();
    let mut response = loop {
        reply = match reply {
            Reply::Computed(make) => make(&call.prompt),
            Reply::Behind(gate, held) => {
                let passing = tokio::task::spawn_blocking(move || gate.pass());
                passing.await.unwrap();
                *held
            }
            Reply::Headed(headers, inner) => {
                more_headers.extend(headers);
                *inner
            }
            Reply::Http {
                status,
                headers,
                error,
            } => {
                more_headers.extend(headers);
                break refusal(status, error);
            }
            Reply::Events(content) => {
                let closing = Vec::new();
                break Stream { content, closing }.into_response(Ending::Finished);
            }
            spoken => {
                let message = spoken.into_message();
                break protocol(&message, &call).into_response(message.ending);
            }
        };
    };
    for (name, value) in more_headers {
        response.headers_mut().insert(name, value.parse().unwrap());
    }
    response
}

fn refusal(status: u16, error: Value) -> Response<Body> {
    let body = json!({"type": "error", "error": error}).to_string();
    Response::builder()
        .status(status)
        .header("content-type", "application/json")
        .body(body.into())
        .unwrap()
}
