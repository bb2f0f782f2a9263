//! One running CLI, made to take one step at a time.
//!
//! The CLI has a loop of its own, but after each reply it stops for us: for the results of its
//! calls, for our hook, or for a new message. We read a reply from its stream events and return it
//! like any provider's, leaving the CLI waiting. Only the next [`Session::complete`], for which a
//! call has been reserved, gives it what it waits for. So the job's loop, its checkpoints and its
//! caps are the same as with any provider.
//!
//! There is one exception. When text is cut off at the output limit, the CLI asks for the rest by
//! itself. That request is then taken as the next call, and counted as one.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use agentloop_exec::Dialogue;
use agentloop_proto::{Context, Result};
use agentloop_text as text;
use serde_json::Value;
use tempfile::TempDir;
use tokio::time::timeout;

use super::mcp;
use super::program::Program;
use super::protocol::{self, Control, Line};
use crate::call::{Completion, Request, Stop};
use crate::failure::{Failure, FailureKind};
use crate::messages::as_text;
use crate::providers::anthropic_stream::{Assembly, Event};
use crate::transcript::{CallResult, Entry};

const LONGEST_SILENCE: Duration = Duration::from_secs(3600);
/// After this, a call is priced by its tokens.
const WAIT_FOR_COST: Duration = Duration::from_secs(10);
const GO_ON: &str = "Go on.";

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It waits for a message.
    Idle,
    /// It has replied, and will want results, its hook's answer or a message.
    Replied,
    /// A request is on its way.
    Requesting,
}

pub struct Session {
    /// `None` once it has ended. It is declared before the folder, so that it is dropped first.
    dialogue: Option<Dialogue>,
    _folder: TempDir,
    state: State,
    author: String,
    /// The entries of the transcript that it has been given, or has written itself.
    known: std::ops::Range<usize>,
    /// The ids of the calls in its latest reply.
    call_ids: Vec<String>,
    results: HashMap<String, CallResult>,
    /// What the model is still to be told.
    unsaid: String,
    /// Lines that are to be acted on in the next call.
    held: VecDeque<Line>,
    replies: u32,
    has_spoken: bool,
    /// Its own total for the replies so far, unless it failed to say.
    cost_so_far: Option<f64>,
    limit_resets_at: Option<i64>,
    was_cut_off: bool,
}

impl Session {
    pub fn start(program: &Program, request: &Request) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("agentloop-").tempdir();
        let folder = folder.context("cannot make a temporary folder")?;
        let mut dialogue = Dialogue::start(&program.launch(request, folder.path())?)?;
        if !request.tools.is_empty() {
            dialogue.say(&protocol::initialize().to_string())?;
        }
        let start = request.transcript.start();
        Ok(Self {
            dialogue: Some(dialogue),
            _folder: folder,
            state: State::Idle,
            author: request.author(""),
            known: start..start,
            call_ids: Vec::new(),
            results: HashMap::new(),
            unsaid: String::new(),
            held: VecDeque::new(),
            replies: 0,
            has_spoken: false,
            cost_so_far: Some(0.0),
            limit_resets_at: None,
            was_cut_off: false,
        })
    }

    pub fn can_go_on_with(&self, request: &Request) -> bool {
        self.author == request.author("") && self.known.start == request.transcript.start()
    }

    pub fn is_idle_with_history(&self) -> bool {
        self.state == State::Idle && self.replies > 0
    }

    pub async fn complete(&mut self, request: &Request<'_>) -> Result<Completion, Failure> {
        self.take_news(request);
        if self.state == State::Idle {
            self.send_message();
        }
        let mut completion = self.read_reply(request).await?;
        self.state = State::Replied;
        self.replies += 1;
        self.known.end += 1;
        self.results.clear();
        self.call_ids = completion
            .reply
            .calls
            .iter()
            .map(|call| call.id.clone())
            .collect();
        for call in &mut completion.reply.calls {
            call.name = mcp::our_name(&call.name);
        }
        // The CLI keeps the thinking. It cannot be handed any, so there is no use in storing it.
        completion.reply.original = None;

        // Text that goes on from a cut is only the second half of something.
        let is_all_text = completion.reply.calls.is_empty();
        let is_second_half = self.was_cut_off && is_all_text;
        self.was_cut_off = is_all_text && completion.stop == Stop::CutOff;
        if is_second_half {
            completion.stop = Stop::CutOff;
        }
        completion.usage.cost_usd = self.cost_of_reply().await;
        Ok(completion)
    }

    /// Sorts what the transcript has gained into results and words.
    fn take_news(&mut self, request: &Request) {
        let entries = request.transcript.entries();
        let mut told = Vec::new();
        for entry in &entries[self.known.end..] {
            match entry {
                Entry::Result(result) if result.call < self.call_ids.len() => {
                    self.results
                        .insert(self.call_ids[result.call].clone(), result.clone());
                }
                other => told.push(other.clone()),
            }
        }
        self.known.end = entries.len();
        if !self.unsaid.is_empty() {
            told.insert(0, Entry::Note(std::mem::take(&mut self.unsaid)));
        }
        self.unsaid = as_text(&told);
    }

    fn send_message(&mut self) {
        let words = std::mem::take(&mut self.unsaid);
        self.say(protocol::user_message(if words.is_empty() {
            GO_ON
        } else {
            &words
        }));
        self.state = State::Requesting;
    }

    async fn read_reply(&mut self, request: &Request<'_>) -> Result<Completion, Failure> {
        let mut lines = std::mem::take(&mut self.held);
        let mut assembly = None;
        loop {
            let line = match lines.pop_front() {
                Some(line) => line,
                None => self
                    .hear_within(LONGEST_SILENCE)
                    .await
                    .ok_or_else(|| self.end())?,
            };
            match line {
                Line::StreamEvent {
                    event: Event::MessageStop,
                } => {
                    let finished = assembly.and_then(|all: Assembly| all.finish(String::new()));
                    self.held.extend(lines);
                    return finished.ok_or_else(broke_off);
                }
                Line::StreamEvent { event } => {
                    if matches!(event, Event::MessageStart { .. }) && assembly.is_some() {
                        return Err(broke_off());
                    }
                    self.state = State::Requesting;
                    assembly.get_or_insert_default().take(event);
                }
                Line::System { status } if status.as_deref() == Some("requesting") => {
                    self.state = State::Requesting
                }
                // It starts on a reply's calls before the reply has ended.
                line @ Line::ControlRequest { .. } if assembly.is_some() => {
                    self.held.push_back(line)
                }
                Line::ControlRequest {
                    request_id,
                    request: control,
                } => self.answer(&request_id, control, request),
                Line::RateLimitEvent { rate_limit_info } => {
                    self.limit_resets_at = rate_limit_info.resets_at
                }
                Line::Result(_) if self.state == State::Replied => self.send_message(),
                Line::Result(end) => {
                    if assembly.is_none() {
                        self.state = State::Idle;
                    }
                    return Err(end.failure(self.limit_resets_at));
                }
                Line::System { .. } | Line::ControlResponse { .. } | Line::Other => {}
            }
        }
    }

    fn answer(&mut self, request_id: &str, control: Control, request: &Request) {
        let answer = match control {
            Control::McpMessage { message } => {
                let answer = match message.tool_use_id().map(|id| self.results.get(id)) {
                    Some(Some(result)) => {
                        mcp::tool_result(&message.id, &result.text, result.is_error)
                    }
                    Some(None) => mcp::tool_result(&message.id, "It was not carried out.", true),
                    None => message.answer(request.tools),
                };
                protocol::mcp_answer(request_id, answer)
            }
            Control::HookCallback => {
                self.state = State::Requesting;
                protocol::hook_answer(request_id, &std::mem::take(&mut self.unsaid))
            }
            Control::Other => protocol::decline(request_id),
        };
        self.say(answer);
    }

    /// The CLI knows the price of models, and of kinds of cache, that we may not.
    async fn cost_of_reply(&mut self) -> Option<f64> {
        let id = format!("cost-{}", self.replies);
        self.say(protocol::ask_cost(&id));
        let before = self.cost_so_far.take();
        loop {
            match self.hear_within(WAIT_FOR_COST).await? {
                Line::ControlResponse { response } if response.request_id == id => {
                    // A total that has not risen does not have this reply in it yet.
                    self.cost_so_far = response.total_cost().filter(|total| Some(*total) > before);
                    return Some(self.cost_so_far? - before?);
                }
                other => self.held.push_back(other),
            }
        }
    }

    fn say(&mut self, line: Value) {
        if let Some(dialogue) = &mut self.dialogue
            && let Err(error) = dialogue.say(&line.to_string())
        {
            tracing::debug!(%error, "the next read will show that the CLI has ended");
        }
    }

    /// `None` if it has ended, or stays silent.
    async fn hear_within(&mut self, patience: Duration) -> Option<Line> {
        let bytes = timeout(patience, self.dialogue.as_mut()?.hear())
            .await
            .ok()??;
        self.has_spoken = true;
        Some(serde_json::from_slice(&bytes).unwrap_or_else(|error| {
            tracing::debug!(
                column = error.column(),
                "passing over a line that the CLI printed"
            );
            Line::Other
        }))
    }

    fn end(&mut self) -> Failure {
        self.state = State::Requesting;
        let stderr = self.dialogue.take().map(Dialogue::end).unwrap_or_default();
        let said = text::one_line(&stderr, 300);
        if self.has_spoken {
            return FailureKind::Interrupted
                .saying(format!("`claude` ended without a reply: {said}"));
        }
        FailureKind::NeedsPerson.saying(format!(
            "`claude` did not start: {said}. Run `claude update`, or choose another --provider"
        ))
    }
}

fn broke_off() -> Failure {
    FailureKind::Interrupted.saying("Claude Code's reply broke off")
}
