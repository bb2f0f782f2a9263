//! What the two protocols share: a reply as server-sent events.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::http::Response;
use serde_json::Value;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::IntervalStream;

use crate::model::reply::Ending;

/// Small, so that pieces end inside keys, strings and escapes.
const CHARACTERS_IN_A_PIECE: usize = 11;

pub struct Stream {
    pub content: Vec<Value>,
    /// The events that say that the reply is complete, and what it used.
    pub closing: Vec<Value>,
}

impl Stream {
    pub fn into_text(self, ending: Ending) -> String {
        let mut events = self.content;
        if !matches!(ending, Ending::BrokenOff | Ending::Stalled { .. }) {
            events.extend(self.closing);
        }
        let mut body = String::new();
        for event in events {
            if let Some(name) = event["type"].as_str() {
                body.push_str(&format!("event: {name}\n"));
            }
            body.push_str(&format!("data: {event}\n\n"));
        }
        body
    }

    pub fn into_response(self, ending: Ending) -> Response<Body> {
        let body = self.into_text(ending);
        let body = match ending {
            Ending::Stalled { keeps_alive } => never_ending(body, keeps_alive),
            _ => body.into(),
        };
        Response::builder()
            .header("content-type", "text/event-stream")
            .body(body)
            .unwrap()
    }
}

fn never_ending(start: String, keeps_alive: bool) -> Body {
    const KEEP_ALIVES: &str = ": waiting\n\nevent: ping\ndata: {\"type\": \"ping\"}\n\n";
    let ticks = IntervalStream::new(tokio::time::interval(Duration::from_millis(50)));
    let rest = ticks.filter_map(move |_| keeps_alive.then(|| KEEP_ALIVES.to_owned()));
    let all = tokio_stream::once(start).chain(rest);
    Body::from_stream(all.map(Ok::<_, Infallible>))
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
