//! Putting a reply together from the events of the Messages API, which Claude Code also passes on.

use agentloop_proto::v1::Tokens;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::call::{Completion, Stop};
use crate::transcript::{Original, Reply, ToolCall};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// From a server that does not stream.
    Message(Message),
    MessageStart {
        message: Message,
    },
    /// A block stays JSON, so that kinds and fields that we do not know go back as they came.
    ContentBlockStart {
        content_block: Value,
    },
    ContentBlockDelta {
        delta: Delta,
    },
    MessageDelta {
        delta: Message,
        usage: Option<Counts>,
    },
    MessageStop,
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    content: Vec<Value>,
    stop_reason: Option<String>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
pub enum Delta {
    #[serde(rename = "text_delta")]
    Text { text: String },
    #[serde(rename = "thinking_delta")]
    Thinking { thinking: String },
    #[serde(rename = "signature_delta")]
    Signature { signature: String },
    #[serde(rename = "input_json_delta")]
    Arguments { partial_json: String },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
}

struct Block {
    json: Value,
    /// For a tool call, as they were streamed.
    arguments: String,
}

#[derive(Default)]
pub struct Assembly {
    blocks: Vec<Block>,
    stop: Option<Stop>,
    tokens: Option<Tokens>,
}

impl Assembly {
    pub fn take(&mut self, event: Event) {
        match event {
            Event::Message(message) | Event::MessageStart { message } => self.take_message(message),
            Event::ContentBlockStart { content_block } => self.start_block(content_block),
            Event::ContentBlockDelta { delta } => self.extend_block(delta),
            Event::MessageDelta { delta, usage } => self.take_message(Message { usage, ..delta }),
            Event::MessageStop | Event::Other => {}
        }
    }

    fn take_message(&mut self, message: Message) {
        for block in message.content {
            self.start_block(block);
        }
        if let Some(reason) = message.stop_reason {
            self.stop = Some(match reason.as_str() {
                "end_turn" | "stop_sequence" | "tool_use" => Stop::Finished,
                "refusal" => Stop::Declined,
                _ => Stop::CutOff,
            });
        }
        // Later counts replace earlier ones.
        if let Some(counts) = message.usage {
            let known = self.tokens.unwrap_or_default();
            self.tokens = Some(Tokens {
                input: counts.input_tokens.unwrap_or(known.input),
                output: counts.output_tokens.unwrap_or(known.output),
                cache_read: counts.cache_read_input_tokens.unwrap_or(known.cache_read),
                cache_write: counts
                    .cache_creation_input_tokens
                    .unwrap_or(known.cache_write),
            });
        }
    }

    fn start_block(&mut self, json: Value) {
        if json.is_object() {
            self.blocks.push(Block {
                json,
                arguments: String::new(),
            });
        }
    }

    /// Blocks come one after another, so a delta is always for the last.
    fn extend_block(&mut self, delta: Delta) {
        let Some(block) = self.blocks.last_mut() else {
            return;
        };
        match delta {
            Delta::Text { text } => append(&mut block.json["text"], text),
            Delta::Thinking { thinking } => append(&mut block.json["thinking"], thinking),
            Delta::Signature { signature } => append(&mut block.json["signature"], signature),
            Delta::Arguments { partial_json } => block.arguments += &partial_json,
            Delta::Other => {}
        }
    }

    /// `None` if the stream ended before the model did.
    pub fn finish(self, author: String) -> Option<Completion> {
        let mut reply = Reply::default();
        let mut content = Vec::new();
        for Block {
            mut json,
            arguments,
        } in self.blocks
        {
            if json["type"] == "text" {
                let text = json["text"].as_str().unwrap_or_default();
                reply.text += text;
                // The API sends blank blocks that it would refuse to be sent.
                if text.trim().is_empty() {
                    continue;
                }
            } else if json["type"] == "tool_use" {
                let call = ToolCall {
                    id: json["id"].as_str().unwrap_or_default().into(),
                    name: json["name"].as_str().unwrap_or_default().into(),
                    arguments: if arguments.is_empty() {
                        json["input"].to_string()
                    } else {
                        arguments
                    },
                };
                json["input"] = call.valid_arguments();
                reply.calls.push(call);
            }
            content.push(json);
        }
        if !reply.calls.is_empty() || !reply.text.trim().is_empty() {
            let message = json!({"role": "assistant", "content": content});
            reply.original = Some(Original { author, message });
        }
        Some(Completion::counted(reply, self.stop?, self.tokens))
    }
}

/// Adds to a string that is being streamed.
pub fn append(field: &mut Value, more: String) {
    match field {
        Value::String(so_far) => *so_far += &more,
        _ => *field = more.into(),
    }
}
