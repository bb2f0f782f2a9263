//! The working model's next reply, with the conversation cut down or begun anew where it must be.

use agentloop_models::{Completion, Connection, Entry, Request, ToolForm, ToolSpec, as_text};
use agentloop_proto::v1::Outcome;
use agentloop_proto::{Error, EventKind, Result};

use crate::brief::Brief;
use crate::halt::{Halt, Owner, Pause};
use crate::prompt::opening::{self, Opening, Past};
use crate::prompt::{answers, instructions};
use crate::tools::action;
use crate::tries::{Attempt, Tries, news};
use crate::work::Work;

/// A conversation is cut down when it fills this share of the window. The rest is for the reply.
const FULL_PERCENT: u64 = 80;
/// Code has more, and Thai about this many.
const BYTES_PER_TOKEN: u64 = 3;

/// The working model's side of the conversation.
pub struct Caller<'a> {
    brief: Brief<'a>,
    connection: Box<dyn Connection>,
    system: String,
    /// Empty while the model acts through tags.
    tools: Vec<ToolSpec>,
    /// See [`Self::start_over_in_text`].
    must_start_over: bool,
}

impl<'a> Caller<'a> {
    pub fn new(brief: Brief<'a>) -> Self {
        let form = brief.models.tools;
        Self {
            brief,
            connection: brief.models.backend.connect(),
            system: instructions::for_worker(form, brief.has_shell),
            tools: match form {
                ToolForm::Native => action::specs(brief.has_shell),
                ToolForm::Text => Vec::new(),
            },
            must_start_over: false,
        }
    }

    pub fn uses_text(&self) -> bool {
        self.tools.is_empty()
    }

    pub fn switch_to_text(&mut self) {
        if !self.uses_text() {
            self.tools.clear();
            self.system = instructions::for_worker(ToolForm::Text, self.brief.has_shell);
            let note = "the model cannot call tools, so it acts through tags";
            self.brief.ledger.log(EventKind::Note, note.into());
        }
    }

    /// For a model whose first reply was in no form at all. Such a model copies its own replies
    /// more readily than it follows a correction, so it is not shown that one.
    pub fn start_over_in_text(&mut self) {
        self.must_start_over = !self.uses_text();
        self.switch_to_text();
    }

    /// The right form, for a model that has used a wrong one.
    pub fn how_to_act(&self) -> &'static str {
        if self.uses_text() {
            "Act with the tags in your instructions. To change a file, write <file path=\"...\"> \
             on a line of its own, then the whole file, then </file>."
        } else {
            "Act by calling the tools."
        }
    }

    pub fn preview(&self, work: &mut Work) -> Result<String> {
        self.make_room(work)?;
        Ok(news(&self.request("", work)))
    }

    pub async fn call(&mut self, model: &str, work: &mut Work) -> Result<Completion, Halt> {
        if std::mem::take(&mut self.must_start_over) {
            self.opening(work, Past::Forgotten)?.begin(work);
        }
        self.make_room(work)?;
        let mut tries = Tries::new(self.brief);
        loop {
            let grant = tries.reserve(model).await?;
            answers::tell_new(work, &grant.questions);
            let request = Request {
                model,
                system: &self.system,
                tools: &self.tools,
                transcript: &work.transcript,
                for_advisor: false,
            };
            let connection = &mut *self.connection;
            match tries.attempt(connection, &grant, &request).await? {
                Attempt::Replied(completion) => {
                    work.memory.calls = grant.number;
                    work.memory.context_tokens = match completion.usage.tokens {
                        Some(tokens) => tokens.all_input() + tokens.output,
                        None => estimate_tokens(work.transcript.current()),
                    };
                    return Ok(*completion);
                }
                Attempt::TryAgain => {}
                Attempt::TooLong(said) => self.shorten(work, &said)?,
                Attempt::Rejected(said) => self.reword(work, said)?,
                Attempt::ToolsRefused => self.switch_to_text(),
            }
        }
    }

    fn request<'b>(&'b self, model: &'b str, work: &'b Work) -> Request<'b> {
        Request {
            model,
            system: &self.system,
            tools: &self.tools,
            transcript: &work.transcript,
            for_advisor: false,
        }
    }

    /// A small model heeds the end of a prompt most, so there it is reminded of the tags.
    fn opening(&self, work: &Work, past: Past) -> Result<Opening> {
        let mut opening = opening::compose(self.brief, work, past)?;
        if self.uses_text() {
            opening.text += "\n\nReply with tags, not code fences, such as:\n\
                             <file path=\"the/file/to/change\">\nits new content\n</file>";
        }
        Ok(opening)
    }

    /// Opens the conversation, or cuts it down if it nears the window. That is one large step and
    /// not many small ones, because each step loses the cache.
    fn make_room(&self, work: &mut Work) -> Result<()> {
        let current = work.transcript.current();
        let tokens = work.memory.context_tokens + estimate_tokens(work.transcript.unanswered());
        let is_full = tokens * 100 > u64::from(self.brief.models.context_window) * FULL_PERCENT;
        if !matches!(current.first(), Some(Entry::Opening(_))) {
            self.opening(work, Past::Recapped)?.begin(work);
        } else if is_full && has_replies(current) {
            let note = "the conversation nears the model's window, so old results are dropped";
            self.brief.ledger.log(EventKind::Note, note.into());
            self.opening(work, Past::Recapped)?.begin(work);
        }
        Ok(())
    }

    /// What a provider balks at is often in an old result, which a new opening leaves behind.
    fn reword(&self, work: &mut Work, said: String) -> Result<(), Halt> {
        if has_replies(work.transcript.current()) {
            let note = format!("{said}; sending a summary in place of the conversation");
            self.brief.ledger.log(EventKind::Note, note);
            self.opening(work, Past::Recapped)?.begin(work);
            return Ok(());
        }
        if self.brief.has_queue {
            let message = format!("the provider takes other prompts, but not this job's: {said}");
            return Err(Halt::Failed(Error::failed(message)));
        }
        Err(Halt::StepAside(Pause {
            reason: said,
            length: None,
            needs_person: true,
            owner: Owner::Provider,
        }))
    }

    /// Goes on until the prompt really is shorter, since the same one would be refused again.
    fn shorten(&self, work: &mut Work, said: &str) -> Result<(), Halt> {
        let too_long = as_text(work.transcript.current()).len();
        while work.memory.shrink <= opening::MAX_SHRINK {
            let shorter = self.opening(work, Past::Recapped)?;
            if shorter.text.len() < too_long * 9 / 10 {
                let note = "the prompt was too long; sending a shorter one";
                self.brief.ledger.log(EventKind::Note, note.into());
                shorter.begin(work);
                return Ok(());
            }
            work.memory.shrink += 1;
        }
        work.memory.shrink = 0;
        let message = format!(
            "Even the shortest prompt is too long ({said}). Shorten the goal, lower \
             --max-output-tokens, or use a model with a larger context."
        );
        Err(Halt::End(Outcome::NoProgress, message))
    }
}

fn has_replies(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| matches!(entry, Entry::Reply(_)))
}

fn estimate_tokens(entries: &[Entry]) -> u64 {
    as_text(entries).len() as u64 / BYTES_PER_TOKEN
}
