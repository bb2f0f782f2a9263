//! What a script can have the model answer.

use std::ops::Add;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::model::gate::Gate;

#[derive(Clone)]
pub enum Reply {
    Text(String),
    /// The output limit is reached after this text.
    CutOff(String),
    /// The stream ends in the midst of this text.
    BrokenOff(String),
    /// Native tool calls, with any text before them.
    Calls(Message),
    Http {
        status: u16,
        headers: Vec<(&'static str, String)>,
        error: Value,
    },
    /// With these headers on its response.
    Headed(Vec<(&'static str, String)>, Box<Reply>),
    /// Exactly these events.
    Events(Vec<Value>),
    /// Waits for the gate to be opened.
    Behind(Gate, Box<Reply>),
    /// Made from the prompt.
    Computed(Arc<dyn Fn(&str) -> Reply + Send + Sync>),
}

/// One turn of the model, whatever the protocol.
#[derive(Clone)]
pub struct Message {
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    pub ending: Ending,
}

#[derive(Clone)]
pub struct ToolCall {
    pub name: String,
    /// JSON, unless the test wants it broken.
    pub arguments: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Finished,
    /// The provider reports that the output limit was reached.
    CutOff,
    /// The stream ends without its last events.
    BrokenOff,
    /// The provider reports that it has withheld the reply.
    Withheld,
    /// The stream stays open, and its last events never come.
    Stalled {
        keeps_alive: bool,
    },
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

/// Native tool calls, each a name and its arguments. Arguments that are a JSON string are sent as
/// that bare text, so `json!("{\"path\": ")` makes a broken call.
pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Reply {
    let mut tool_calls = Vec::new();
    for (name, arguments) in calls {
        let arguments = match arguments {
            Value::String(raw) => raw,
            whole => whole.to_string(),
        };
        tool_calls.push(ToolCall {
            name: name.into(),
            arguments,
        });
    }
    Reply::Calls(Message {
        text: String::new(),
        tool_calls,
        ending: Ending::Finished,
    })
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

impl Gate {
    pub fn holding(&self, reply: Reply) -> Reply {
        Reply::Behind(self.clone(), reply.into())
    }
}

impl Reply {
    /// Has the model say this before its tool calls.
    pub fn with_text(self, text: &str) -> Self {
        Self::Text(text.into()) + self
    }

    /// The same content, all of it, and then the output limit.
    pub fn cut_off(self) -> Self {
        self.with_ending(Ending::CutOff)
    }

    /// The same content, all of it, and then no end to the stream.
    pub fn broken_off(self) -> Self {
        self.with_ending(Ending::BrokenOff)
    }

    pub fn with_ending(self, ending: Ending) -> Self {
        let mut message = self.into_message();
        message.ending = ending;
        Self::Calls(message)
    }

    pub fn into_text(self) -> String {
        let Self::Text(text) = self else {
            panic!("this reply is not plain text")
        };
        text
    }

    pub(super) fn into_message(self) -> Message {
        let only_text = |text, ending| Message {
            text,
            tool_calls: Vec::new(),
            ending,
        };
        match self {
            Self::Text(text) => only_text(text, Ending::Finished),
            Self::CutOff(text) => only_text(text, Ending::CutOff),
            Self::BrokenOff(text) => only_text(text, Ending::BrokenOff),
            Self::Calls(message) => message,
            _ => panic!("this reply is neither text nor tool calls"),
        }
    }
}

/// One reply with the text and the tool calls of both, which ends as the second does.
impl Add for Reply {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let mut sum = self.into_message();
        let other = other.into_message();
        sum.text.push_str(&other.text);
        sum.tool_calls.extend(other.tool_calls);
        sum.ending = other.ending;
        if sum.tool_calls.is_empty() && sum.ending == Ending::Finished {
            return Self::Text(sum.text);
        }
        Self::Calls(sum)
    }
}
