//! One running CLI, made to take one step at a time.
//!
//! The CLI has a loop of its own, but after each reply it stops for us: for the results of its
//! calls, for our hook, or for a new message. We read a reply from its stream events and return it
//! like any provider's, leaving the CLI waiting. Only the next [`Session::complete`], for which a
//! call has been reserved, gives it what it waits for. So the job's loop, its checkpoints and its
//! caps are the same as with any provider.
//!
//! There is one exception. When a reply is cut off at the output limit or withheld, the CLI asks
//! again by itself. That request is then taken as the next call, and counted as one.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use agentloop_exec::Dialogue;
use agentloop_proto::Result;
use agentloop_text as text;
use serde_json::Value;
use tempfile::TempDir;
use tokio::time::{Instant, timeout, timeout_at};

use super::mcp;
use super::plan::RateLimit;
use super::program::{Program, private_folder};
use super::protocol::{self, Control, Line};
use super::trouble::Signs;
use crate::call::{Completion, Request, Stop};
use crate::failure::{Failure, FailureKind};
use crate::messages::as_text;
use crate::providers::anthropic_stream::{Assembly, Event};
use crate::providers::assembly::Assemble;
use crate::providers::stall::Watch;
use crate::transcript::{CallResult, Entry};

const WAIT_FOR_START: Duration = Duration::from_secs(180);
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
    program: Arc<Program>,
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
    signs: Signs,
    /// As opposed to a key, which the CLI may also have from `/login`.
    is_on_plan: bool,
    was_cut_off: bool,
}

impl Session {
    pub fn start(program: Arc<Program>, request: &Request) -> Result<Self> {
        let folder = private_folder()?;
        let mut dialogue = Dialogue::start(&program.for_conversation(request, folder.path())?)?;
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
            signs: Signs::default(),
            is_on_plan: program.access.uses_login,
            was_cut_off: false,
            program,
        })
    }

    pub fn can_go_on_with(&self, request: &Request) -> bool {
        self.author == request.author("") && self.known.start == request.transcript.start()
    }

    pub fn is_idle_with_history(&self) -> bool {
        self.state == State::Idle && self.replies > 0
    }

    pub fn rate_limit(&self) -> &RateLimit {
        &self.signs.rate_limit
    }

    pub async fn complete(&mut self, request: &Request<'_>) -> Result<Completion, Failure> {
        self.take_news(request);
        if self.state == State::Idle {
            self.send_message();
        }
        let mut completion = self.read_reply(request).await?;
        if completion.stop == Stop::TooLarge {
            return Ok(completion);
        }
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
        completion.usage.cost_is_estimate =
            self.is_on_plan && !self.rate_limit().is_on_extra_usage();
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
        if !self.has_spoken {
            let first = timeout(WAIT_FOR_START, self.hear()).await.ok().flatten();
            lines.push_back(first.ok_or_else(|| self.end())?);
        }
        self.signs.error = None;
        let mut watch = Watch::start(self.program.patience);
        let mut assembly: Option<Assembly> = None;
        loop {
            let line = match lines.pop_front() {
                Some(line) => line,
                None => match watch.wait_for(self.hear()).await {
                    Some(heard) => heard.ok_or_else(|| self.end())?,
                    None => {
                        self.end();
                        return Err(broke_off(&watch.complaint()));
                    }
                },
            };
            match line {
                Line::StreamEvent {
                    event: Event::MessageStop,
                } => {
                    self.held.extend(lines);
                    let finished = assembly.unwrap_or_default().finish(String::new());
                    return finished.map_err(|why| broke_off(&why));
                }
                Line::StreamEvent { event } => {
                    if matches!(event, Event::MessageStart { .. }) && assembly.is_some() {
                        return Err(broke_off("it began again"));
                    }
                    self.state = State::Requesting;
                    let assembly = assembly.get_or_insert_default();
                    assembly.take(event);
                    if assembly.progress().is_too_large() {
                        return Ok(Completion::too_large());
                    }
                    watch.note(assembly.progress());
                }
                Line::TooLong => return Ok(Completion::too_large()),
                Line::System { status, key_source } => {
                    if status.as_deref() == Some("requesting") {
                        self.state = State::Requesting;
                    }
                    self.is_on_plan &= key_source.is_none_or(|source| source == "none");
                }
                Line::Assistant { error } => self.signs.error = error,
                // It starts on a reply's calls before the reply has ended.
                line @ Line::ControlRequest { .. } if assembly.is_some() => {
                    self.held.push_back(line)
                }
                Line::ControlRequest {
                    request_id,
                    request: control,
                } => self.answer(&request_id, control, request),
                Line::Result(_) if self.state == State::Replied => self.send_message(),
                Line::Result(end) => {
                    if assembly.is_none() {
                        self.state = State::Idle;
                    }
                    self.signs.has_reply_begun = assembly.is_some();
                    return Err(end.failure(&self.signs, self.program.how_to_log_in()));
                }
                Line::RateLimitEvent { .. } | Line::ControlResponse { .. } | Line::Other => {}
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
        let deadline = Instant::now() + WAIT_FOR_COST;
        loop {
            match timeout_at(deadline, self.hear()).await.ok()?? {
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

    /// `None` if it has ended.
    async fn hear(&mut self) -> Option<Line> {
        let bytes = self.dialogue.as_mut()?.hear().await?;
        self.has_spoken = true;
        let line = Line::parse(&bytes);
        // It comes after the reply that it is about, so it cannot wait for the next call.
        if let Line::RateLimitEvent { rate_limit_info } = &line {
            self.signs.rate_limit = rate_limit_info.clone();
        }
        Some(line)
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

fn broke_off(why: &str) -> Failure {
    FailureKind::Interrupted.saying(format!("Claude Code's reply broke off: {why}"))
}
