//! What holds for anything that a server streams. `tests/fuzz` looks for exceptions.

use std::collections::BTreeSet;

use super::assembly::Assemble;
use super::sse::Events;
use super::{anthropic_stream, openai_stream};
use crate::transcript::{Entry, Reply};

pub fn check(stream: &[u8]) {
    let events = Events::default().take(stream);
    let mut reader = Events::default();
    let in_pieces = stream.chunks(3).flat_map(|piece| reader.take(piece));
    assert_eq!(events, in_pieces.collect::<Vec<_>>());

    assemble::<anthropic_stream::Assembly>(&events);
    if let Some(reply) = assemble::<openai_stream::Assembly>(&events) {
        let ids: BTreeSet<&str> = reply.calls.iter().map(|call| &*call.id).collect();
        assert!(ids.len() == reply.calls.len() && !ids.contains(""));
    }
}

fn assemble<Assembly: Assemble>(events: &[Vec<u8>]) -> Option<Reply> {
    let mut assembly = Assembly::default();
    for event in events {
        if let Ok(event) = serde_json::from_slice(event) {
            assembly.take(event);
        }
    }
    let progress = assembly.progress();
    let reply = assembly.finish("author".into()).ok()?.reply;
    // The limits on a reply go by its progress.
    assert!(reply.text.len() <= progress.bytes && reply.calls.len() <= progress.calls);
    let stored = serde_json::to_string(&reply.to_entry()).unwrap();
    let Ok(Entry::Reply(resumed)) = serde_json::from_str(&stored) else {
        panic!("a job could not resume from {stored}");
    };
    assert_eq!((&resumed.text, &resumed.calls), (&reply.text, &reply.calls));
    Some(reply)
}

#[test]
fn it_holds_for_a_whole_reply() {
    let event = r#"{"choices": [{"delta": {"content": "ดี"}, "finish_reason": "stop"}]}"#;
    check(format!("data: {event}\r\n\r\n").as_bytes());
}
