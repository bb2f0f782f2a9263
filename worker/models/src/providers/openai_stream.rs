//! Putting a reply together from the chunks of a chat completion.

use agentloop_proto::random_secret;
use agentloop_proto::v1::{Tokens, Usage};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::assembly::{Assemble, ENDED_EARLY, Phase, Progress, append, json_bytes};
use super::ollama;
use crate::call::{Completion, Stop};
use crate::transcript::{Original, Reply, ToolCall};

pub fn model_message(text: &str, calls: &[ToolCall]) -> Value {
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
pub struct Chunk {
    model: Option<String>,
    system_fingerprint: Option<String>,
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
    refusal: Option<String>,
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
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheCounts>,
}

#[derive(Default, Deserialize)]
struct CacheCounts {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

impl Counts {
    fn tokens(self) -> Option<Tokens> {
        let all_input = self.prompt_tokens?;
        let cache = self.prompt_tokens_details.unwrap_or_default();
        let cache_read = cache.cached_tokens.unwrap_or(0).min(all_input);
        let cache_write = cache.cache_write_tokens.unwrap_or(0);
        let cache_write = cache_write.min(all_input - cache_read);
        // Gemini and xAI bill reasoning as output, but count it only in the total.
        let beyond_input = self.total_tokens.unwrap_or(0).saturating_sub(all_input);
        Some(Tokens {
            input: all_input - cache_read - cache_write,
            output: self.completion_tokens.unwrap_or(0).max(beyond_input),
            cache_read,
            cache_write,
        })
    }
}

/// `None` for any other word, such as `error` or `abort`, after which a reply may be half of one.
fn stop_for(finish_reason: &str) -> Option<Stop> {
    match &*finish_reason.to_lowercase() {
        "stop" | "tool_calls" | "tool_call" | "function_call" | "eos" | "eos_token"
        | "end_turn" | "stop_sequence" | "tool_use" | "complete" => Some(Stop::Finished),
        "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => {
            Some(Stop::CutOff)
        }
        "content_filter"
        | "content_filtered"
        | "refusal"
        | "safety"
        | "sensitive"
        | "recitation"
        | "guardrail_intervened" => Some(Stop::Declined),
        _ => None,
    }
}

#[derive(Default)]
struct StreamedCall {
    index: Option<usize>,
    call: ToolCall,
    extra_content: Option<Value>,
}

#[derive(Default)]
pub struct Assembly {
    pub is_ollama: bool,
    model: Option<String>,
    text: String,
    calls: Vec<StreamedCall>,
    reasoning: Map<String, Value>,
    has_refused: bool,
    finish_reason: Option<String>,
    tokens: Option<Tokens>,
    progress: Progress,
}

impl Assemble for Assembly {
    type Event = Chunk;

    fn take(&mut self, chunk: Chunk) {
        self.is_ollama |= chunk.system_fingerprint.as_deref() == Some(ollama::FINGERPRINT);
        self.model = chunk.model.or(self.model.take());
        self.tokens = chunk.usage.and_then(Counts::tokens).or(self.tokens);
        let Some(choice) = chunk.choices.into_iter().flatten().next() else {
            return;
        };
        if let Some(delta) = choice.delta.or(choice.message) {
            self.take_delta(delta);
        }
        // A proxy may add a `stop` of its own after the server's reason.
        let known = self.finish_reason.as_deref().map(stop_for);
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty())
            && matches!(known, None | Some(Some(Stop::Finished)))
        {
            self.finish_reason = Some(reason);
            self.progress.phase = Phase::Ended;
        }
    }

    fn progress(&self) -> Progress {
        self.progress
    }

    fn finish(self, author: String) -> Result<Completion, String> {
        let reason = self.finish_reason.ok_or(ENDED_EARLY)?;
        let stop = stop_for(&reason).ok_or_else(|| format!("its finish_reason is {reason}"))?;
        let mut reply = Reply {
            text: self.text,
            ..Reply::default()
        };
        let mut extra_contents = Vec::new();
        for streamed in self.calls {
            let mut call = streamed.call;
            if call.id.is_empty() || reply.calls.iter().any(|earlier| earlier.id == call.id) {
                call.id = random_secret()[..9].into();
            }
            reply.calls.push(call);
            extra_contents.push(streamed.extra_content);
        }
        if reply.can_go_back() {
            let mut message = model_message(&reply.text, &reply.calls);
            for (place, extra_content) in extra_contents.into_iter().enumerate() {
                if let Some(extra_content) = extra_content {
                    message["tool_calls"][place]["extra_content"] = extra_content;
                }
            }
            for (name, reasoning) in self.reasoning {
                message[name] = reasoning;
            }
            reply.original = Some(Original { author, message });
        }
        Ok(Completion {
            reply,
            stop: if self.has_refused {
                Stop::Declined
            } else {
                stop
            },
            usage: Usage {
                tokens: self.tokens,
                ..Usage::default()
            },
            is_from_elsewhere: false,
            model: self.model,
            finish_reason: Some(reason),
        })
    }
}

impl Assembly {
    fn take_delta(&mut self, delta: Delta) {
        if let Some(refusal) = delta.refusal.filter(|words| !words.is_empty()) {
            self.has_refused = true;
            self.advance(refusal.len(), Phase::Writing);
        }
        for (name, value) in delta.others {
            if name.starts_with("reasoning") {
                self.take_reasoning(name, value);
            }
        }
        if let Some(Value::String(more)) = delta.content {
            // Ollama holds a call back until it is whole, even after text.
            let phase = if self.is_ollama {
                Phase::Unseen
            } else {
                Phase::Writing
            };
            self.advance(more.len(), phase);
            self.text += &more;
        }
        for call in delta.tool_calls.into_iter().flatten() {
            if !self.progress.is_too_large() {
                self.take_call(call);
            }
        }
    }

    /// Some servers send empty deltas to keep a connection alive.
    fn advance(&mut self, bytes: usize, phase: Phase) {
        if bytes > 0 {
            self.progress.bytes += bytes;
            self.progress.phase = phase;
        }
    }

    fn take_reasoning(&mut self, name: String, more: Value) {
        match more {
            Value::String(more) => {
                self.advance(more.len(), Phase::Unseen);
                append(self.reasoning.entry(name).or_insert(Value::Null), more);
            }
            Value::Array(more) => {
                self.advance(more.iter().map(json_bytes).sum(), Phase::Unseen);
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
            self.advance(id.len() + name.len(), Phase::Unseen);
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
        self.progress.calls = self.calls.len();
        let streamed = &mut self.calls[place];
        let mut bytes = delta.extra_content.as_ref().map_or(0, json_bytes);
        streamed.extra_content = delta.extra_content.or(streamed.extra_content.take());
        match delta.function.and_then(|function| function.arguments) {
            Some(Value::String(more)) => {
                bytes += more.len();
                streamed.call.arguments += &more;
            }
            Some(whole) => {
                bytes += json_bytes(&whole);
                streamed.call.arguments = whole.to_string();
            }
            None => {}
        }
        self.advance(bytes, Phase::Unseen);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assemble(deltas: &[Value]) -> Reply {
        let chunk = |delta| json!({"choices": [{"delta": delta, "finish_reason": "tool_calls"}]});
        let chunks: Vec<Value> = deltas.iter().map(chunk).collect();
        finish(&chunks).unwrap().reply
    }

    fn finish(chunks: &[Value]) -> Result<Completion, String> {
        let mut assembly = Assembly::default();
        for chunk in chunks {
            assembly.take(serde_json::from_value(chunk.clone()).unwrap());
        }
        assembly.finish(String::new())
    }

    fn ending(reason: &str) -> Value {
        json!({"choices": [{"delta": {"content": "half"}, "finish_reason": reason}]})
    }

    #[test]
    fn only_a_known_good_ending_is_finished() {
        let stop = |chunks: &[Value]| finish(chunks).ok().map(|completion| completion.stop);
        assert_eq!(stop(&[ending("eos_token")]), Some(Stop::Finished));
        assert_eq!(stop(&[ending("model_length")]), Some(Stop::CutOff));
        assert_eq!(
            stop(&[ending("length"), ending("stop")]),
            Some(Stop::CutOff)
        );
        for reason in ["error", "abort", "something_new", ""] {
            assert_eq!(stop(&[ending(reason)]), None, "{reason}");
        }
        let refusal = json!({"choices": [{"delta": {"refusal": "No."}}]});
        assert_eq!(stop(&[refusal, ending("stop")]), Some(Stop::Declined));
    }

    #[test]
    fn reasoning_and_cache_writes_are_counted() {
        let usage = json!({
            "prompt_tokens": 1000,
            "completion_tokens": 50,
            "total_tokens": 1750,
            "prompt_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 300},
        });
        let completion = finish(&[ending("stop"), json!({"usage": usage})]).unwrap();
        let expected = Tokens {
            input: 100,
            output: 750,
            cache_read: 600,
            cache_write: 300,
        };
        assert_eq!(completion.usage.tokens, Some(expected));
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
