//! A model server on loopback that follows a script, in the OpenAI and the Anthropic protocol.

use std::ops::Add;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, Response},
    routing::post,
};
use serde_json::{Value, json};

use crate::web::Server;

#[derive(Clone)]
pub enum Reply {
    Text(String),
    CutOff(String),
    /// The stream ends in the midst of this text.
    BrokenOff(String),
    Http {
        status: u16,
        headers: Vec<(&'static str, String)>,
        error: Value,
    },
    /// Waits for the gate to be opened.
    Behind(Gate, Box<Reply>),
    /// Made from the prompt.
    Computed(Arc<dyn Fn(&str) -> Reply + Send + Sync>),
}

pub fn text(text: &str) -> Reply {
    Reply::Text(format!("{text}\n"))
}

pub fn write(path: &str, content: &str) -> Reply {
    text(&format!("<file path=\"{path}\">\n{content}</file>"))
}

pub fn edit(path: &str, old: &str, new: &str) -> Reply {
    text(&format!(
        "<edit path=\"{path}\">\n<old>\n{old}\n</old>\n<new>\n{new}\n</new>\n</edit>"
    ))
}

pub fn http(status: u16, kind: &str, message: &str, headers: &[(&'static str, &str)]) -> Reply {
    let headers = headers
        .iter()
        .map(|(name, value)| (*name, (*value).into()))
        .collect();
    Reply::Http {
        status,
        headers,
        error: json!({"type": kind, "message": message}),
    }
}

pub fn computed(make: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Reply {
    Reply::Computed(Arc::new(make))
}

impl Reply {
    pub fn into_text(self) -> String {
        let Self::Text(text) = self else {
            panic!("this reply is not plain text")
        };
        text
    }
}

impl Add for Reply {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::Text(self.into_text() + &other.into_text())
    }
}

/// Holds a call in flight. The flags say that it was reached and that it was opened.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<(bool, bool)>, Condvar)>);

impl Gate {
    pub fn holding(&self, reply: Reply) -> Reply {
        Reply::Behind(self.clone(), reply.into())
    }

    fn set_and_wait(&self, set: fn(&mut (bool, bool)), until: fn(&(bool, bool)) -> bool) -> bool {
        let mut flags = self.0.0.lock().unwrap();
        set(&mut flags);
        self.0.1.notify_all();
        !self
            .0
            .1
            .wait_timeout_while(flags, Duration::from_secs(120), |flags| !until(flags))
            .unwrap()
            .1
            .timed_out()
    }

    pub fn wait_until_reached(&self) {
        assert!(
            self.set_and_wait(|_| {}, |flags| flags.0),
            "the call never came"
        );
    }

    pub fn open(&self) {
        self.set_and_wait(|flags| flags.1 = true, |_| true);
    }
}

#[derive(Debug, Clone)]
pub struct Call {
    pub body: Value,
    pub headers: HeaderMap,
    pub bytes: usize,
    /// All the text that the model was given.
    pub prompt: String,
}

#[derive(Default)]
struct Script {
    replies: Vec<Reply>,
    calls: Vec<Call>,
}

pub struct Model {
    pub url: String,
    script: Arc<Mutex<Script>>,
    _server: Server,
}

impl Model {
    pub fn start() -> Self {
        Self::start_on("127.0.0.1")
    }

    pub fn start_on(host: &str) -> Self {
        let script = Arc::default();
        let routes = Router::new()
            .route(
                "/v1/chat/completions",
                post(async |state, headers, body| {
                    answer(state, headers, body, openai_events).await
                }),
            )
            .route(
                "/v1/messages",
                post(async |state, headers, body| {
                    answer(state, headers, body, anthropic_events).await
                }),
            );
        let routes = routes
            .layer(DefaultBodyLimit::disable())
            .with_state(Arc::clone(&script));
        let (_server, url) = Server::start(host, routes);
        Self {
            url,
            script,
            _server,
        }
    }

    /// Gives these replies in order, and then the last one again and again. Forgets the calls so far.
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

fn texts_in(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(texts_in).collect(),
        Value::Object(_) => ["system", "messages", "content", "text"]
            .map(|key| texts_in(&value[key]))
            .concat(),
        _ => String::new(),
    }
}

/// The events of a reply, and how many of them are its ending.
type Events = fn(&str, bool) -> (Vec<Value>, usize);

async fn answer(
    State(script): State<Arc<Mutex<Script>>>,
    headers: HeaderMap,
    raw: Bytes,
    events: Events,
) -> Response<String> {
    let body: Value = serde_json::from_slice(&raw).unwrap();
    let prompt = texts_in(&body);
    let mut reply = {
        let mut script = script.lock().unwrap();
        script.calls.push(Call {
            body,
            headers,
            bytes: raw.len(),
            prompt: prompt.clone(),
        });
        script.replies[script.calls.len().min(script.replies.len()) - 1].clone()
    };
    loop {
        let (text, is_cut, is_broken) = match reply {
            Reply::Text(text) => (text, false, false),
            Reply::CutOff(text) => (text, true, false),
            Reply::BrokenOff(text) => (text, false, true),
            Reply::Computed(make) => {
                reply = make(&prompt);
                continue;
            }
            Reply::Behind(gate, inner) => {
                tokio::task::spawn_blocking(move || {
                    gate.set_and_wait(|flags| flags.0 = true, |flags| flags.1)
                })
                .await
                .unwrap();
                reply = *inner;
                continue;
            }
            Reply::Http {
                status,
                headers,
                error,
            } => {
                let response = headers.into_iter().fold(
                    Response::builder().status(status),
                    |response, (name, value)| response.header(name, value),
                );
                return response
                    .header("content-type", "application/json")
                    .body(json!({"type": "error", "error": error}).to_string())
                    .unwrap();
            }
        };
        let (mut events, ending) = events(&text, is_cut);
        events.truncate(events.len() - if is_broken { ending } else { 0 });
        let line = |event: &Value| {
            format!(
                "{}data: {event}\n\n",
                event["type"]
                    .as_str()
                    .map(|name| format!("event: {name}\n"))
                    .unwrap_or_default()
            )
        };
        return Response::builder()
            .header("content-type", "text/event-stream")
            .body(events.iter().map(line).collect())
            .unwrap();
    }
}

/// Each call uses 1,000 input tokens, 400 of them from the cache, and 100 output tokens.
fn openai_events(text: &str, is_cut: bool) -> (Vec<Value>, usize) {
    let mut events: Vec<_> = text
        .split_inclusive('\n')
        .map(|line| json!({"choices": [{"delta": {"content": line}}]}))
        .collect();
    events.push(json!({"choices": [{"delta": {}, "finish_reason": if is_cut { "length" } else { "stop" }}]}));
    events.push(json!({"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}}));
    (events, 2)
}

fn anthropic_events(text: &str, is_cut: bool) -> (Vec<Value>, usize) {
    let usage = json!({"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 1});
    let message = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-5-5", "content": [], "usage": usage});
    let events = vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": "", "signature": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "<give_up>a draft</give_up>\n"}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": text}}),
        json!({"type": "content_block_stop", "index": 1}),
        json!({"type": "message_delta", "delta": {"stop_reason": if is_cut { "max_tokens" } else { "end_turn" }}, "usage": {"output_tokens": 100}}),
        json!({"type": "message_stop"}),
    ];
    (events, 3)
}
