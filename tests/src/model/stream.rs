//! What the two protocols share: a reply as server-sent events.

use std::sync::atomic::{AtomicU64, Ordering};

use axum::http::Response;
use serde_json::Value;

use crate::model::reply::Ending;

/// Small, so that pieces end inside keys, strings and escapes.
const CHARACTERS_IN_A_PIECE: usize = 11;

pub struct Stream {
    pub content: Vec<Value>,
    /// The events that say that the reply is complete, and what it used.
    pub closing: Vec<Value>,
}

impl Stream {
    pub fn into_response(self, ending: Ending) -> Response<String> {
        let mut events = self.content;
        if ending != Ending::BrokenOff {
            events.extend(self.closing);
        }
        let mut body = String::new();
        for event in events {
            if let Some(name) = event["type"].as_str() {
                body.push_str(&format!("event: {name}\n"));
            }
            body.push_str(&format!("data: {event}\n\n"));
        }
        Response::builder()
            .header("content-type", "text/event-stream")
            .body(body)
            .unwrap()
    }
}

pub fn pieces(arguments: &str) -> Vec<String> {
    let characters: Vec<char> = arguments.chars().collect();
    let pieces = characters.chunks(CHARACTERS_IN_A_PIECE);
    pieces.map(String::from_iter).collect()
}

/// Clients merge messages, and pair results with calls, by id. So none may come twice.
pub fn unique_id(prefix: &str) -> String {
    static MADE: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}_{:06}", MADE.fetch_add(1, Ordering::Relaxed))
}
