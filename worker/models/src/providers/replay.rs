//! Recorded replies in place of a model.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex};

use agentloop_disk as disk;
use agentloop_proto::v1::Usage;
use agentloop_proto::{Context, Error, ErrorKind, Result};
use agentloop_text as text;
use serde::{Deserialize, Serialize};

use crate::call::{Backend, Completion, Connection, Request, Stop};
use crate::failure::{Failure, FailureKind};
use crate::limits;
use crate::transcript::{Reply, ToolCall};

const MAX_FILE_BYTES: usize = 128 << 20;

/// One line of `runs/replies.jsonl`.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Recorded {
    reply: String,
    /// Absent from a line that was not recorded in a conversation.
    calls: Option<Vec<ToolCall>>,
    #[serde(default)]
    stop: Stop,
    #[serde(default)]
    advisor: bool,
}

impl Recorded {
    fn gives_the_job_nothing(&self) -> bool {
        let has_calls = self.calls.as_ref().is_some_and(|calls| !calls.is_empty());
        self.advisor || (self.reply.trim().is_empty() && !has_calls)
    }
}

/// A [`Recorded`] that borrows its reply, which may be large.
#[derive(Serialize)]
struct ToRecord<'a> {
    reply: &'a str,
    calls: Option<&'a [ToolCall]>,
    stop: Stop,
    advisor: bool,
}

pub fn replay_line(completion: &Completion, advisor: bool) -> impl Serialize {
    let reply = &completion.reply;
    ToRecord {
        reply: &reply.text,
        calls: (!completion.is_from_elsewhere).then_some(&reply.calls),
        stop: completion.stop,
        advisor,
    }
}

/// The replies that have not been given yet.
#[derive(Clone, Default)]
pub struct Replay(Arc<Mutex<VecDeque<Recorded>>>);

impl Replay {
    /// Takes a `replies.jsonl`, the `runs` folder that holds one, or a text file with one reply.
    pub fn open(path: &Path) -> Result<Self> {
        let file = if path.is_dir() {
            path.join("replies.jsonl")
        } else {
            path.into()
        };
        let replies = read(&file).map_err(|error| error.with_kind(ErrorKind::BadInput))?;
        Ok(Self(Arc::new(Mutex::new(replies.into()))))
    }
}

fn read(file: &Path) -> Result<Vec<Recorded>> {
    let Some(bytes) = disk::read_at_most(file, MAX_FILE_BYTES).cannot("replay", file)? else {
        return Err(Error::bad_input(format!(
            "{} is larger than the {} MiB that a replay file may have. Give a job's \
             runs/replies.jsonl",
            file.display(),
            MAX_FILE_BYTES >> 20
        )));
    };
    let content = text::decode_exactly(&bytes).cannot("replay", file)?;
    let is_lines = content.trim_start().starts_with('{')
        || file
            .extension()
            .is_some_and(|ending| ending == "jsonl" || ending == "json");
    let holds_no_reply = || {
        Error::bad_input(format!(
            "{} holds no reply. Give a job's runs/replies.jsonl, or lines of \
             {{\"reply\": \"...\"}}",
            file.display()
        ))
    };
    let replies: Vec<Recorded> = if is_lines {
        let is_reply = |line| serde_json::from_str::<Recorded>(line).is_ok();
        let lines = serde_json::Deserializer::from_str(&content).into_iter();
        match lines.collect() {
            Err(error) if !content.lines().any(is_reply) => {
                return Err(holds_no_reply().with_source(error));
            }
            parsed => parsed.cannot("replay", file)?,
        }
    } else {
        vec![Recorded {
            reply: content.to_string(),
            ..Recorded::default()
        }]
    };
    if replies.iter().all(Recorded::gives_the_job_nothing) {
        return Err(holds_no_reply());
    }
    Ok(replies)
}

impl Backend for Replay {
    fn connect(&self) -> Box<dyn Connection> {
        Box::new(self.clone())
    }

    fn vendor(&self) -> &'static str {
        "replay"
    }

    fn reports_cost(&self) -> bool {
        true
    }
}

#[async_trait::async_trait(?Send)]
impl Connection for Replay {
    async fn complete(&mut self, request: &Request<'_>) -> Result<Completion, Failure> {
        let mut replies = self.0.lock().expect("no thread panics with the lock");
        let next = replies
            .iter()
            .position(|recorded| recorded.advisor == request.for_advisor);
        let Some(recorded) = next.and_then(|place| replies.remove(place)) else {
            return Err(FailureKind::OutOfReplies.saying("the replay file has no more replies"));
        };
        let is_from_elsewhere = recorded.calls.is_none();
        let reply = Reply {
            text: recorded.reply,
            calls: recorded.calls.unwrap_or_default(),
            original: None,
        };
        let (reply, stop) = if limits::is_too_large(reply.bytes(), reply.calls.len()) {
            (Reply::default(), Stop::TooLarge)
        } else {
            (reply, recorded.stop)
        };
        Ok(Completion {
            reply,
            stop,
            usage: Usage::FREE,
            is_from_elsewhere,
            ..Completion::default()
        })
    }
}
