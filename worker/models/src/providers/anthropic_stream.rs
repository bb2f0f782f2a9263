//! Putting a reply together from the events of the Messages API, which Claude Code also passes on.

use agentloop_proto::v1::{Tokens, Usage};
use serde::Deserialize;
use serde_json::{Value, json};

use super::assembly::{Assemble, ENDED_EARLY, Phase, Progress, append, json_bytes};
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
    ContentBlockStop,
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
    model: Option<String>,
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
    Thinking {
        thinking: String,
        /// Of thinking that is not shown.
        estimated_tokens: Option<u32>,
    },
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
    cache_creation: Option<CacheWrites>,
}

#[derive(Deserialize)]
struct CacheWrites {
    ephemeral_1h_input_tokens: Option<u64>,
}

struct Block {
    json: Value,
    /// For a tool call, as they were streamed.
    arguments: String,
}

#[derive(Default)]
pub struct Assembly {
    blocks: Vec<Block>,
    model: Option<String>,
    stop_reason: Option<String>,
    usage: Usage,
    progress: Progress,
}

impl Assemble for Assembly {
    type Event = Event;

    fn take(&mut self, event: Event) {
        match event {
            Event::Message(message) | Event::MessageStart { message } => self.take_message(message),
            Event::ContentBlockStart { content_block } => self.start_block(content_block),
            Event::ContentBlockDelta { delta } => self.extend_block(delta),
            Event::ContentBlockStop => self.progress.phase = Phase::Unseen,
            Event::MessageDelta { delta, usage } => self.take_message(Message { usage, ..delta }),
            Event::MessageStop | Event::Other => {}
        }
        if self.stop_reason.is_some() {
            self.progress.phase = Phase::Ended;
        }
    }

    fn progress(&self) -> Progress {
        self.progress
    }

    fn finish(self, author: String) -> Result<Completion, String> {
        let stop = match self.stop_reason.as_deref().ok_or(ENDED_EARLY)? {
            "end_turn" | "stop_sequence" | "tool_use" => Stop::Finished,
            "refusal" => Stop::Declined,
            _ => Stop::CutOff,
        };
        let mut reply = Reply::default();
        let mut content = Vec::new();
        for Block { json, arguments } in self.blocks {
            if json["type"] == "text" {
                let text = json["text"].as_str().unwrap_or_default();
                reply.text += text;
                // The API sends blank blocks that it would refuse to be sent.
                if text.trim().is_empty() {
                    continue;
                }
            } else if json["type"] == "tool_use" {
                reply.calls.push(ToolCall {
                    id: json["id"].as_str().unwrap_or_default().into(),
                    name: json["name"].as_str().unwrap_or_default().into(),
                    arguments: if arguments.is_empty() {
                        json["input"].to_string()
                    } else {
                        arguments
                    },
                });
            }
            content.push(json);
        }
        if reply.can_go_back() {
            let uses = content.iter_mut().filter(|json| json["type"] == "tool_use");
            for (json, call) in uses.zip(&reply.calls) {
                json["input"] = call.valid_arguments();
            }
            let message = json!({"role": "assistant", "content": content});
            reply.original = Some(Original { author, message });
        }
        Ok(Completion {
            reply,
            stop,
            usage: self.usage,
            is_from_elsewhere: false,
            model: self.model,
            finish_reason: self.stop_reason,
        })
    }
}

impl Assembly {
    fn take_message(&mut self, message: Message) {
        for block in message.content {
            self.start_block(block);
        }
        self.model = message.model.or(self.model.take());
        self.stop_reason = message.stop_reason.or(self.stop_reason.take());
        // Later counts replace earlier ones.
        if let Some(counts) = message.usage {
            let known = self.usage.tokens.unwrap_or_default();
            self.usage.tokens = Some(Tokens {
                input: counts.input_tokens.unwrap_or(known.input),
                output: counts.output_tokens.unwrap_or(known.output),
                cache_read: counts.cache_read_input_tokens.unwrap_or(known.cache_read),
                cache_write: counts
                    .cache_creation_input_tokens
                    .unwrap_or(known.cache_write),
            });
            if let Some(writes) = counts.cache_creation {
                self.usage.cache_write_1h = writes.ephemeral_1h_input_tokens.unwrap_or(0);
            }
        }
    }

    fn start_block(&mut self, json: Value) {
        if !json.is_object() {
            return;
        }
        self.progress.bytes += json_bytes(&json);
        self.progress.calls += usize::from(json["type"] == "tool_use");
        self.progress.phase = if json["type"] == "text" {
            Phase::Writing
        } else {
            Phase::Unseen
        };
        self.blocks.push(Block {
            json,
            arguments: String::new(),
        });
    }

    /// Blocks come one after another, so a delta is always for the last.
    fn extend_block(&mut self, delta: Delta) {
        let Some(block) = self.blocks.last_mut() else {
            return;
        };
        let (field, more) = match delta {
            Delta::Text { text } => ("text", text),
            Delta::Thinking {
                thinking,
                estimated_tokens,
            } => {
                self.progress.bytes += usize::from(estimated_tokens > Some(0));
                ("thinking", thinking)
            }
            Delta::Signature { signature } => ("signature", signature),
            Delta::Arguments { partial_json } => {
                self.progress.bytes += partial_json.len();
                block.arguments += &partial_json;
                return;
            }
            Delta::Other => return,
        };
        self.progress.bytes += more.len();
        append(&mut block.json[field], more);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(assembly: &mut Assembly, event: Value) -> Progress {
        assembly.take(serde_json::from_value(event).unwrap());
        assembly.progress()
    }

    #[test]
    fn only_text_is_expected_to_keep_coming() {
        let mut assembly = Assembly::default();
        for (kind, phase) in [
            ("thinking", Phase::Unseen),
            ("text", Phase::Writing),
            ("tool_use", Phase::Unseen),
        ] {
            let start = json!({"type": "content_block_start", "content_block": {"type": kind}});
            let progress = take(&mut assembly, start);
            assert_eq!(progress.phase, phase);
            assert_eq!(take(&mut assembly, json!({"type": "ping"})), progress);
            let stop = json!({"type": "content_block_stop", "index": 0});
            assert_eq!(take(&mut assembly, stop).phase, Phase::Unseen);
        }
    }

    #[test]
    fn writes_to_the_longer_cache_are_counted_apart() {
        let mut assembly = Assembly::default();
        let usage = json!({
            "cache_creation_input_tokens": 70,
            "cache_creation": {"ephemeral_1h_input_tokens": 50, "ephemeral_5m_input_tokens": 20},
        });
        take(
            &mut assembly,
            json!({"type": "message_start", "message": {"usage": usage}}),
        );
        let end = json!({"stop_reason": "end_turn"});
        take(
            &mut assembly,
            json!({"type": "message_delta", "delta": end, "usage": {}}),
        );
        let usage = assembly.finish(String::new()).unwrap().usage;
        assert_eq!(
            (usage.tokens.unwrap().cache_write, usage.cache_write_1h),
            (70, 50)
        );
    }
}
