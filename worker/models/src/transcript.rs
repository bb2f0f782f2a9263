//! A job's conversation.
//!
//! It is only ever appended to, so each request extends the last and a provider's cache hits. A
//! model is sent the entries from the latest [`Entry::Opening`] on: cutting a conversation down is
//! appending a new opening that sums it up. Each entry is stored as a row of JSON, so its form may
//! only gain fields that have defaults.

use agentloop_text as text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::limits::MAX_KEPT_BYTES;

/// serde_json writes JSON of any depth, but reads only 128 levels of a stored entry back.
const MAX_DEPTH: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The task, and all else that a model needs in order to start or go on.
    Opening(String),
    Reply(Reply),
    /// Of one call in the latest reply.
    Result(CallResult),
    /// Anything else that the model is told.
    Note(String),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// Without thinking that the provider has marked as such.
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub original: Option<Original>,
}

impl Reply {
    pub(crate) fn bytes(&self) -> usize {
        let arguments = self.calls.iter().map(|call| call.arguments.len());
        self.text.len() + arguments.sum::<usize>()
    }

    /// Whether it is worth the copy that [`Original`] is.
    pub(crate) fn can_go_back(&self) -> bool {
        let is_blank = self.calls.is_empty() && self.text.trim().is_empty();
        !is_blank && self.bytes() <= MAX_KEPT_BYTES
    }

    /// Its text and its calls, with each argument as it is meant and not as JSON escapes it.
    pub fn for_people(&self) -> String {
        let mut shown = text::start_of(&self.text, MAX_KEPT_BYTES).into_owned();
        let share = MAX_KEPT_BYTES / self.calls.len().max(1);
        for call in &self.calls {
            shown += &format!("\n\n# {}", call.name);
            let arguments = text::start_of(&call.arguments, share);
            let Ok(Value::Object(arguments)) = serde_json::from_str(&arguments) else {
                shown += &format!("\n{arguments}");
                continue;
            };
            for (name, value) in arguments {
                shown += &match value {
                    Value::String(lines) if lines.contains('\n') => format!("\n{name}:\n{lines}"),
                    Value::String(line) => format!("\n{name}: {line}"),
                    other => format!("\n{name}: {other}"),
                };
            }
        }
        shown.trim_start().into()
    }

    /// What the conversation keeps of it: all, unless no model could be sent that.
    pub fn to_entry(&self) -> Entry {
        if self.bytes() <= MAX_KEPT_BYTES {
            let mut whole = self.clone();
            whole
                .original
                .take_if(|original| depth(&original.message) > MAX_DEPTH);
            return Entry::Reply(whole);
        }
        let share = 100_000 / (self.calls.len() + 1);
        let shortened = |call: &ToolCall| ToolCall {
            id: call.id.clone(),
            name: call.name.clone(),
            arguments: text::shorten(&call.arguments, share).into(),
        };
        Entry::Reply(Self {
            text: text::shorten(&self.text, share).into(),
            calls: self.calls.iter().map(shortened).collect(),
            original: None,
        })
    }
}

fn depth(value: &Value) -> usize {
    let inner = match value {
        Value::Array(items) => items.iter().map(depth).max(),
        Value::Object(fields) => fields.values().map(depth).max(),
        _ => None,
    };
    1 + inner.unwrap_or(0)
}

/// A reply as it came, with its thinking. Only its author can be sent that again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Original {
    /// See `Request::author`.
    pub author: String,
    pub message: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them: JSON, unless it slipped.
    pub arguments: String,
}

impl ToolCall {
    /// Servers refuse a conversation that has broken JSON in it, so that becomes `{}`.
    pub fn valid_arguments(&self) -> Value {
        match serde_json::from_str(&self.arguments) {
            Ok(Value::Object(arguments)) => Value::Object(arguments),
            _ => Value::Object(Default::default()),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallResult {
    /// The call's place in its reply, from 0.
    pub call: usize,
    pub text: String,
    pub is_error: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Transcript {
    entries: Vec<Entry>,
}

impl Transcript {
    pub fn new(entries: Vec<Entry>) -> Self {
        Self { entries }
    }

    pub fn push(&mut self, entry: Entry) {
        self.entries.push(entry);
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The place of the latest opening.
    pub fn start(&self) -> usize {
        let is_opening = |entry: &Entry| matches!(entry, Entry::Opening(_));
        self.entries.iter().rposition(is_opening).unwrap_or(0)
    }

    /// What a model is sent.
    pub fn current(&self) -> &[Entry] {
        &self.entries[self.start()..]
    }

    /// The entries that no model has answered yet.
    pub fn unanswered(&self) -> &[Entry] {
        let current = self.current();
        match current
            .iter()
            .rposition(|entry| matches!(entry, Entry::Reply(_)))
        {
            Some(last_reply) => &current[last_reply + 1..],
            None => current,
        }
    }

    /// The places of the latest reply's calls that have no result, as after a crash.
    pub fn calls_without_result(&self) -> Vec<usize> {
        let mut open = Vec::new();
        for entry in self.current() {
            match entry {
                Entry::Reply(reply) => open = (0..reply.calls.len()).collect(),
                Entry::Result(result) => open.retain(|call| *call != result.call),
                Entry::Opening(_) | Entry::Note(_) => {}
            }
        }
        open
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_of_any_depth_can_be_read_back() {
        let mut message = Value::Null;
        for _ in 0..130 {
            message = Value::Array(vec![message]);
            let original = Original {
                author: "a".into(),
                message: message.clone(),
            };
            let reply = Reply {
                original: Some(original),
                ..Reply::default()
            };
            let stored = serde_json::to_string(&reply.to_entry()).unwrap();
            assert_eq!(
                serde_json::from_str::<Entry>(&stored).unwrap(),
                reply.to_entry()
            );
        }
    }
}
