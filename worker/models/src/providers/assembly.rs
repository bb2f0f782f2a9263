//! What is the same in putting a reply together, whatever the protocol.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::call::Completion;
use crate::limits;

pub trait Assemble: Default {
    type Event: DeserializeOwned;

    fn take(&mut self, event: Self::Event);

    fn progress(&self) -> Progress;

    /// The error says why this is not a whole reply.
    fn finish(self, author: String) -> Result<Completion, String>;
}

pub const ENDED_EARLY: &str = "it ended before the model did";

/// How far a reply has come. A keep-alive changes nothing in it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    pub bytes: usize,
    pub calls: usize,
    pub phase: Phase,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    /// The model may be at work with nothing to show: on the prompt, in hidden thought, or on a
    /// tool call that the server holds back until it is whole.
    #[default]
    Unseen,
    Writing,
    /// The model has ended, and only the counts of tokens may still come.
    Ended,
}

impl Progress {
    pub fn is_too_large(&self) -> bool {
        limits::is_too_large(self.bytes, self.calls)
    }
}

/// About the bytes that it takes as JSON.
pub fn json_bytes(value: &Value) -> usize {
    const PUNCTUATION: usize = 4;
    let inside = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(json_bytes).sum(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| name.len() + json_bytes(field))
            .sum(),
        _ => 0,
    };
    inside + PUNCTUATION
}

/// Adds to a string that is being streamed.
pub fn append(field: &mut Value, more: String) {
    match field {
        Value::String(so_far) if !so_far.is_empty() => *so_far += &more,
        _ => *field = more.into(),
    }
}
