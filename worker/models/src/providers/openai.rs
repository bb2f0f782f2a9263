//! OpenAI-compatible chat completions.

use agentloop_proto::v1::Tokens;
use agentloop_proto::{Result, random_secret};
use reqwest::header::{AUTHORIZATION, HeaderMap};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::anthropic_stream::append;
use super::http::{Endpoint, secret_header};
use crate::call::{Backend, Completion, Connection, Request, Stop, ToolSpec};
use crate::failure::Failure;
use crate::messages::{Answered, Message, messages};
use crate::options::{Effort, ModelOptions, key_from};
use crate::transcript::{Original, Reply, ToolCall};

#[derive(Clone)]
pub struct OpenAi {
    endpoint: Endpoint,
    max_tokens: u32,
    effort: Option<Effort>,
}

impl OpenAi {
    pub fn new(options: &ModelOptions) -> Result<Self> {
        let key = key_from("OPENAI_API_KEY");
        let mut headers = HeaderMap::new();
        if let Some(key) = &key {
            headers.insert(AUTHORIZATION, secret_header(&format!("Bearer {key}"))?);
        }
        let base_url = options
            .base_url
            .as_deref()
            .unwrap_or("https://api.openai.com/v1");
        Ok(Self {
            endpoint: Endpoint::new(base_url, "/chat/completions", key, headers)?,
            max_tokens: options.max_output_tokens.unwrap_or(16_384),
            effort: options.effort,
        })
    }

    fn body(&self, request: &Request, author: &str) -> Value {
        let mut body = json!({
            "model": request.model,
            "max_completion_tokens": self.max_tokens,
            "stream": true,
            "stream_options": {"include_usage": true},
            "messages": conversation(request, author),
        });
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(tool).collect();
        }
        if let Some(effort) = self.effort {
            body["reasoning_effort"] = effort.to_string().into();
        }
        body
    }
}

impl Backend for OpenAi {
    fn connect(&self) -> Box<dyn Connection> {
        Box::new(self.clone())
    }

    fn vendor(&self) -> &'static str {
        "openai"
    }
}

#[async_trait::async_trait(?Send)]
impl Connection for OpenAi {
    async fn complete(&mut self, request: &Request<'_>) -> Result<Completion, Failure> {
        let author = request.author(&self.endpoint.account());
        let mut assembly = Assembly::default();
        let body = self.body(request, &author);
        self.endpoint
            .post(&body, |chunk| assembly.take(chunk))
            .await?;
        assembly
            .finish(author)
            .ok_or_else(|| self.endpoint.ended_early())
    }
}

fn tool(spec: &ToolSpec) -> Value {
    json!({"type": "function", "function": spec})
}

fn conversation(request: &Request, author: &str) -> Vec<Value> {
    let mut conversation = vec![json!({"role": "system", "content": request.system})];
    for message in messages(request, author) {
        match message {
            Message::Model(message) => conversation.push(match message.original {
                Some(original) => original.clone(),
                None => model_message(&message.text, &message.calls),
            }),
            Message::User(message) => {
                for Answered { call_id, result } in message.results {
                    let content = &result.text;
                    conversation
                        .push(json!({"role": "tool", "tool_call_id": call_id, "content": content}));
                }
                if !message.text.is_empty() {
                    conversation.push(json!({"role": "user", "content": message.text}));
                }
            }
        }
    }
    conversation
}

fn model_message(text: &str, calls: &[ToolCall]) -> Value {
    let mut message = json!({"role": "assistant", "content": text});
    if !calls.is_empty() {
        message["tool_calls"] = calls.iter().map(tool_call).collect();
    }
    message
}

fn tool_call(call: &ToolCall) -> Value {
    let function = json!({"name": call.name, "arguments": call.valid_arguments().to_string()});
    json!({"id": call.id, "type": "function", "function": function})
}

/// One event of a stream, or a whole reply. Servers leave out, or set to null, what they please.
#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    message: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<Value>,
    tool_calls: Option<Vec<CallDelta>>,
    /// Among these is the model's reasoning, under a name of the server's choosing.
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<usize>,
    id: Option<String>,
    function: Option<FunctionDelta>,
    /// Gemini's signature of its thinking.
    extra_content: Option<Value>,
}

#[derive(Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    arguments: Option<Value>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheCounts>,
}

#[derive(Deserialize)]
struct CacheCounts {
    cached_tokens: Option<u64>,
}

#[derive(Default)]
struct StreamedCall {
    index: Option<usize>,
    call: ToolCall,
    extra_content: Option<Value>,
}

#[derive(Default)]
struct Assembly {
    text: String,
    calls: Vec<StreamedCall>,
    reasoning: Map<String, Value>,
    stop: Option<Stop>,
    tokens: Option<Tokens>,
}

impl Assembly {
    fn take(&mut self, chunk: Chunk) {
        if let Some(counts) = chunk.usage
            && let Some(all_input) = counts.prompt_tokens
        {
            let cached = counts
                .prompt_tokens_details
                .and_then(|details| details.cached_tokens);
            let cache_read = cached.unwrap_or(0).min(all_input);
            let output = counts.completion_tokens.unwrap_or(0);
            self.tokens = Some(Tokens {
                input: all_input - cache_read,
                output,
                cache_read,
                cache_write: 0,
            });
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else {
            return;
        };
        match choice.finish_reason.as_deref() {
            None | Some("") => {}
            Some("length") => self.stop = Some(Stop::CutOff),
            Some("content_filter") => self.stop = Some(Stop::Declined),
            Some(_) => self.stop = Some(Stop::Finished),
        }
        let Some(delta) = choice.delta.or(choice.message) else {
            return;
        };
        self.text
            .extend(delta.content.as_ref().and_then(Value::as_str));
        for call in delta.tool_calls.into_iter().flatten() {
            self.take_call(call);
        }
        for (name, value) in delta.others {
            if name.starts_with("reasoning") {
                self.take_reasoning(name, value);
            }
        }
    }

    fn take_reasoning(&mut self, name: String, more: Value) {
        match more {
            Value::String(more) => append(self.reasoning.entry(name).or_insert(Value::Null), more),
            Value::Array(more) => {
                if let Value::Array(so_far) = self.reasoning.entry(name).or_insert(json!([])) {
                    so_far.extend(more);
                }
            }
            _ => {}
        }
    }

    /// Some servers give no index, or the same one to every call, and send each call whole.
    fn take_call(&mut self, delta: CallDelta) {
        let id = delta.id.unwrap_or_default();
        let name = delta
            .function
            .as_ref()
            .and_then(|function| function.name.clone())
            .unwrap_or_default();
        let known = self
            .calls
            .iter()
            .rposition(|streamed| streamed.index == delta.index);
        let continued = known.filter(|place| {
            let is_same_id = !id.is_empty() && self.calls[*place].call.id == id;
            name.is_empty() || is_same_id && delta.index.is_some()
        });
        let place = continued.unwrap_or_else(|| {
            let call = ToolCall {
                id,
                name,
                arguments: String::new(),
            };
            self.calls.push(StreamedCall {
                index: delta.index,
                call,
                extra_content: None,
            });
            self.calls.len() - 1
        });
        let streamed = &mut self.calls[place];
        streamed.extra_content = delta.extra_content.or(streamed.extra_content.take());
        match delta.function.and_then(|function| function.arguments) {
            Some(Value::String(more)) => streamed.call.arguments += &more,
            Some(whole) => streamed.call.arguments = whole.to_string(),
            None => {}
        }
    }

    /// `None` if the stream ended before the model did.
    fn finish(mut self, author: String) -> Option<Completion> {
        let mut calls: Vec<ToolCall> = Vec::new();
        for streamed in &mut self.calls {
            let id = &mut streamed.call.id;
            if id.is_empty() || calls.iter().any(|earlier| earlier.id == *id) {
                *id = random_secret()[..9].into();
            }
            calls.push(streamed.call.clone());
        }
        let mut message = model_message(&self.text, &calls);
        for (place, streamed) in self.calls.into_iter().enumerate() {
            if let Some(extra_content) = streamed.extra_content {
                message["tool_calls"][place]["extra_content"] = extra_content;
            }
        }
        for (name, reasoning) in self.reasoning {
            message[name] = reasoning;
        }
        let mut reply = Reply {
            text: self.text,
            calls,
            original: None,
        };
        if !reply.calls.is_empty() || !reply.text.trim().is_empty() {
            reply.original = Some(Original { author, message });
        }
        Some(Completion::counted(reply, self.stop?, self.tokens))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assemble(deltas: &[Value]) -> Reply {
        let mut assembly = Assembly::default();
        for delta in deltas {
            let chunk = json!({"choices": [{"delta": delta, "finish_reason": "tool_calls"}]});
            assembly.take(serde_json::from_value(chunk).unwrap());
        }
        assembly.finish(String::new()).unwrap().reply
    }

    fn part(index: Option<usize>, id: Option<&str>, name: Option<&str>, arguments: Value) -> Value {
        let function = json!({"name": name, "arguments": arguments});
        json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
    }

    #[test]
    fn two_calls_are_two_however_a_server_sends_them() {
        let interleaved = [
            part(Some(0), Some("x"), Some("read"), json!("{\"a\"")),
            part(Some(1), Some("y"), Some("edit"), json!("")),
            part(Some(0), None, None, json!(":1}")),
            part(Some(1), Some("y"), Some("edit"), json!("{}")),
        ];
        let one_index = [
            part(Some(0), Some("x"), Some("read"), json!("{\"a\":1}")),
            part(Some(0), Some("y"), Some("edit"), json!("{}")),
        ];
        let bare = [
            part(None, None, Some("read"), json!({"a": 1})),
            part(None, None, Some("edit"), json!({})),
        ];
        for deltas in [&interleaved[..], &one_index, &bare] {
            let calls = assemble(deltas).calls;
            let shown: Vec<_> = calls
                .iter()
                .map(|call| format!("{} {}", call.name, call.arguments))
                .collect();
            assert_eq!(shown, ["read {\"a\":1}", "edit {}"]);
            assert!(calls[0].id != calls[1].id && !calls[0].id.is_empty());
        }
    }

    #[test]
    fn reasoning_goes_back_but_is_not_the_replys_text() {
        let reply = assemble(&[
            json!({"reasoning_content": "<delete "}),
            json!({"reasoning_content": "path=\"a\"/>", "content": null}),
            json!({"content": "Done."}),
        ]);
        assert_eq!(reply.text, "Done.");
        assert_eq!(
            reply.original.unwrap().message["reasoning_content"],
            "<delete path=\"a\"/>"
        );
    }
}
