//! Recorded replies in place of a model.

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use agentloop_proto::v1::Usage;
use agentloop_proto::{Context, Error, ErrorKind, Result};
use agentloop_text as text;

use super::{Completion, Failure, FailureKind, Model, Recorded, Request};

#[derive(Default)]
pub struct Replay(Mutex<Vec<Recorded>>);

impl Replay {
    /// Takes a `replies.jsonl`, the `runs` folder that holds one, or a text file with one reply.
    pub fn open(path: &Path) -> Result<Self> {
        let file = if path.is_dir() {
            path.join("replies.jsonl")
        } else {
            path.into()
        };
        let read = || {
            let bytes = fs::read(&file).cannot("replay", &file)?;
            let content = text::decode_exactly(&bytes).cannot("replay", &file)?;
            if !content.trim_start().starts_with('{') {
                return Ok(vec![Recorded {
                    reply: content.into(),
                    ..Recorded::default()
                }]);
            }
            serde_json::Deserializer::from_str(&content)
                .into_iter()
                .collect::<Result<_, _>>()
                .cannot("replay", &file)
        };
        read()
            .map(|replies| Self(Mutex::new(replies)))
            .map_err(|error: Error| error.with_kind(ErrorKind::BadInput))
    }
}

#[tonic::async_trait]
impl Model for Replay {
    async fn complete(&self, request: &Request<'_>) -> Result<Completion, Failure> {
        let mut replies = self.0.lock().expect("no thread panics with the lock");
        let next = replies
            .iter()
            .position(|recorded| recorded.advisor == request.for_advisor);
        let recorded =
            replies.remove(next.ok_or_else(|| {
                FailureKind::NeedsPerson.saying("the recording has no more replies")
            })?);
        Ok(Completion {
            text: recorded.reply,
            stop: recorded.stop,
            usage: Usage {
                cost_usd: Some(0.0),
                ..Usage::default()
            },
        })
    }

    fn vendor(&self) -> &'static str {
        "replay"
    }

    fn reports_cost(&self) -> bool {
        true
    }
}
