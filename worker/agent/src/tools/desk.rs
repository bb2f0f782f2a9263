//! What a tool works with, and how it can fail.

use agentloop_proto::{Error, EventKind, Result};
use agentloop_spec::RelPath;
use agentloop_text as text;

use crate::brief::Brief;
use crate::seams::Workshop;
use crate::work::Work;

/// The most that the lookups and commands of one reply may add to the conversation.
const MAX_RESULT_BYTES: usize = 150_000;

#[derive(Debug)]
pub enum ToolError {
    /// Words that let the model correct itself.
    ForModel(String),
    /// The job cannot go on here.
    Fatal(Error),
}

impl ToolError {
    pub fn for_model(self) -> Result<String> {
        match self {
            Self::ForModel(words) => Ok(words),
            Self::Fatal(error) => Err(error),
        }
    }
}

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<String> for ToolError {
    fn from(words: String) -> Self {
        Self::ForModel(words)
    }
}

impl From<&str> for ToolError {
    fn from(words: &str) -> Self {
        Self::ForModel(words.into())
    }
}

/// It lasts for one reply.
pub struct Desk<'a> {
    pub brief: Brief<'a>,
    pub workshop: &'a mut dyn Workshop,
    pub work: &'a mut Work,
    /// What the reply's writer had seen is not known, so it is taken to have seen all.
    pub is_from_elsewhere: bool,
    /// The reply says that its code is valid, whatever a grammar makes of it.
    pub vouches_for_syntax: bool,
    pub questions_asked: usize,
    /// Files that this reply has read whole. It was written before it saw them.
    pub just_read: Vec<RelPath>,
    result_bytes: usize,
}

impl<'a> Desk<'a> {
    pub fn new(
        brief: Brief<'a>,
        workshop: &'a mut dyn Workshop,
        work: &'a mut Work,
        is_from_elsewhere: bool,
    ) -> Self {
        Self {
            brief,
            workshop,
            work,
            is_from_elsewhere,
            vouches_for_syntax: false,
            questions_asked: 0,
            just_read: Vec::new(),
            result_bytes: 0,
        }
    }

    pub fn log(&self, what: &str) {
        self.brief
            .ledger
            .log(EventKind::Reply, text::one_line(what, 300));
    }

    /// For a tool whose result may be long.
    pub fn check_room(&self) -> Result<(), ToolError> {
        if self.result_bytes > MAX_RESULT_BYTES {
            return Err("Not carried out: this reply's results are too long already.".into());
        }
        Ok(())
    }

    pub fn answer(&mut self, call: Option<usize>, done: Result<String, ToolError>) -> Result<()> {
        let is_error = done.is_err();
        let text = done.or_else(ToolError::for_model)?;
        self.result_bytes += text.len();
        self.work.answer(call, text, is_error);
        Ok(())
    }

    /// A result in text has no id, so it says what it answers.
    pub fn answer_tag(&mut self, title: &str, done: Result<String, ToolError>) -> Result<()> {
        let text = done.or_else(ToolError::for_model)?;
        self.answer(
            None,
            Ok(format!("# {}\n{text}", text::one_line(title, 200))),
        )
    }
}

/// A path as the model wrote it.
pub fn project_path(written: &str) -> Result<RelPath, ToolError> {
    RelPath::portable(written)
        .map_err(|why| format!("{}: {why}.", text::one_line(written, 200)).into())
}
