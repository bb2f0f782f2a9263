//! A transcript as the alternating messages that providers want.

use serde_json::Value;

use crate::call::Request;
use crate::transcript::{CallResult, Entry, Reply, ToolCall};

/// Providers refuse a message with nothing in it.
const NO_TEXT: &str = "(no text)";

pub enum Message<'a> {
    User(UserMessage<'a>),
    Model(ModelMessage<'a>),
}

#[derive(Default)]
pub struct UserMessage<'a> {
    /// In the order of the calls.
    pub results: Vec<Answered<'a>>,
    pub text: String,
}

pub struct Answered<'a> {
    pub call_id: String,
    pub result: &'a CallResult,
}

pub struct ModelMessage<'a> {
    /// Set if it can be sent as it came. The other fields then say the same.
    pub original: Option<&'a Value>,
    pub text: String,
    pub calls: Vec<ToolCall>,
}

/// A request without tools gets earlier calls and their results as text.
pub fn messages<'a>(request: &Request<'a>, author: &str) -> Vec<Message<'a>> {
    let has_tools = !request.tools.is_empty();
    let mut messages = Vec::new();
    let mut user = UserMessage::default();
    let mut call_ids = Vec::new();
    for (place, entry) in request.transcript.current().iter().enumerate() {
        match entry {
            Entry::Reply(reply) => {
                let message = model_message(reply, place, author, has_tools);
                call_ids = message.calls.iter().map(|call| call.id.clone()).collect();
                messages.push(Message::User(std::mem::take(&mut user)));
                messages.push(Message::Model(message));
            }
            Entry::Result(result) if result.call < call_ids.len() => {
                let call_id = call_ids[result.call].clone();
                user.results.push(Answered { call_id, result });
                user.results.sort_by_key(|answered| answered.result.call);
            }
            other => add_paragraph(&mut user.text, &text_of(other)),
        }
    }
    messages.push(Message::User(user));
    messages
}

fn model_message<'a>(
    reply: &'a Reply,
    place: usize,
    author: &str,
    has_tools: bool,
) -> ModelMessage<'a> {
    if let Some(original) = &reply.original
        && original.author == author
        && (has_tools || reply.calls.is_empty())
    {
        return ModelMessage {
            original: Some(&original.message),
            text: reply.text.clone(),
            calls: reply.calls.clone(),
        };
    }
    if !has_tools || reply.calls.is_empty() {
        return ModelMessage {
            original: None,
            text: reply_as_text(reply),
            calls: Vec::new(),
        };
    }
    let mut calls = Vec::new();
    for (number, call) in reply.calls.iter().enumerate() {
        calls.push(ToolCall {
            // Nine letters and digits suit every provider.
            id: format!("c{place:05}{number:03}"),
            name: plain_name(&call.name),
            arguments: call.valid_arguments().to_string(),
        });
    }
    ModelMessage {
        original: None,
        text: reply.text.clone(),
        calls,
    }
}

/// A name that a model made up may have characters that providers refuse.
fn plain_name(name: &str) -> String {
    let allowed = name
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || *c == '_');
    let plain: String = allowed.take(64).collect();
    if plain.is_empty() {
        "unknown".into()
    } else {
        plain
    }
}

fn add_paragraph(text: &mut String, paragraph: &str) {
    if !text.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(paragraph);
}

fn reply_as_text(reply: &Reply) -> String {
    let mut text = reply.text.clone();
    for call in &reply.calls {
        text += &format!("\n(called {} with {})", call.name, call.arguments);
    }
    if text.trim().is_empty() {
        NO_TEXT.into()
    } else {
        text
    }
}

fn text_of(entry: &Entry) -> String {
    match entry {
        Entry::Opening(text) | Entry::Note(text) => text.clone(),
        Entry::Reply(reply) => reply_as_text(reply),
        Entry::Result(result) => format!("(result of call {})\n{}", result.call + 1, result.text),
    }
}

/// Entries as one text, for records, and for a provider that cannot be handed a history.
pub fn as_text(entries: &[Entry]) -> String {
    let mut text = String::new();
    for entry in entries {
        match entry {
            Entry::Reply(_) => add_paragraph(
                &mut text,
                &format!("(you replied)\n{}\n(end of your reply)", text_of(entry)),
            ),
            _ => add_paragraph(&mut text, &text_of(entry)),
        }
    }
    text
}
