//! From a reply's text to its actions.

use std::borrow::Cow;

use agentloop_models::MAX_ACTIONS;
use agentloop_text as text;

use super::body::{Cursor, is_fence};
use super::reasoning;
use super::tag::Tag;
use super::tagged::Tagged;
use crate::editing::change::{Change, Delete, Edit, Move, Write};
use crate::tools::action::Action;
use crate::tools::ask::Ask;
use crate::tools::finish::GiveUp;
use crate::tools::read::Read;
use crate::tools::run::Run;
use crate::tools::search::Search;

/// It serves only as a summary, which is shorter still.
const MAX_COMMENTARY_BYTES: usize = 64 << 10;

struct Parser<'a> {
    cursor: Cursor<'a>,
    tagged: Tagged,
    /// In a code fence, what is not one of our tags is an example.
    is_in_fence: bool,
    /// Reading a tag may look far ahead, so each one counts, even if it comes to nothing.
    actions: usize,
}

pub fn parse(text: &str) -> Result<Tagged, String> {
    let mut text = Cow::from(text.trim_start_matches('\u{feff}'));
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").into();
    }
    let mut rest = &*text;
    // A draft need not be well formed, so an error stands only if no reasoning ends after it.
    for _draft in 0..4 {
        let error = match parse_all(rest) {
            Ok(tagged) => return Ok(tagged),
            Err(error) => error,
        };
        rest = after_reasoning(rest).ok_or(error)?;
    }
    parse_all(rest)
}

/// The text after the first line that has nothing but the end of some reasoning.
fn after_reasoning(text: &str) -> Option<&str> {
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        offset += line.len();
        if reasoning::after_closer(line).is_some_and(|after| after.trim().is_empty()) {
            return Some(&text[offset..]);
        }
    }
    None
}

fn parse_all(text: &str) -> Result<Tagged, String> {
    let mut parser = Parser {
        cursor: Cursor::new(text),
        tagged: Tagged::default(),
        is_in_fence: false,
        actions: 0,
    };
    while let Some(line) = parser.cursor.next_line() {
        parser.take_line(line)?;
    }
    Ok(parser.tagged)
}

/// A whole line in backticks is still a tag.
fn unquoted(line: &str) -> &str {
    let inner = line
        .trim()
        .strip_prefix('`')
        .and_then(|inner| inner.strip_suffix('`'));
    inner.unwrap_or(line)
}

/// As some models write a call when their server has not taken it for one.
fn is_call_as_text(line: &str) -> bool {
    let is_json_call = line.starts_with(['{', '['])
        && line.contains("\"name\"")
        && (line.contains("\"arguments\"") || line.contains("\"parameters\""));
    is_json_call
        || ["[TOOL_CALLS]", "<|tool_call", "<|python_tag|>", "(called "]
            .iter()
            .any(|mark| line.starts_with(mark))
}

impl<'a> Parser<'a> {
    fn take_line(&mut self, line: &'a str) -> Result<(), String> {
        if let Some(closer) = reasoning::closer_for(line) {
            self.cursor.skip_past(closer);
            return Ok(());
        }
        let tag = Tag::at(unquoted(line)).filter(|tag| !tag.is_mention());
        if let Some(tag) = &tag
            && self.take_tag(tag)?
        {
            return Ok(());
        }
        if let Some(after) = reasoning::after_closer(line) {
            // All so far was a draft.
            self.tagged = Tagged::default();
            self.is_in_fence = false;
            self.cursor.give_back(after);
            return Ok(());
        }
        self.take_commentary(line, tag)
    }

    fn take_commentary(&mut self, line: &str, unknown_tag: Option<Tag>) -> Result<(), String> {
        let trimmed = line.trim();
        if matches!(trimmed, "</file>" | "</edit>") {
            return Err(format!(
                "{trimmed} closes nothing. Start each tag on its own line, and if a body holds \
                 that text, suffix the action's tags: <file:x path=\"...\"> ... </file:x>."
            ));
        }
        let lookalike = match unknown_tag {
            Some(tag) if !self.is_in_fence && trimmed.ends_with('>') => {
                Some(format!("<{}>", text::shorten(tag.name, 60)))
            }
            _ if is_call_as_text(trimmed) => Some("A tool call written as text".into()),
            _ => None,
        };
        self.tagged.lookalike = self.tagged.lookalike.take().or(lookalike);
        self.is_in_fence ^= is_fence(line);
        self.tagged.has_loose_code |= is_fence(line) || line.starts_with("@@ ");
        if self.tagged.commentary.len() < MAX_COMMENTARY_BYTES {
            let line = text::shorten(line, MAX_COMMENTARY_BYTES);
            self.tagged.commentary.extend([&line, "\n"]);
        }
        Ok(())
    }

    /// Says whether it is one of ours.
    fn take_tag(&mut self, tag: &Tag<'a>) -> Result<bool, String> {
        match tag.name {
            "file" => self.take_file(tag)?,
            "edit" => self.take_edit(tag)?,
            "delete" => self.change(Change::Delete(Delete {
                path: tag.required("path")?,
            })),
            "move" => self.change(Change::Move(Move {
                from: tag.required("from")?,
                to: tag.required("to")?,
            })),
            "read" => self.tagged.actions.push(Action::Read(Read {
                path: tag.required("path")?,
                lines: tag.optional("lines").map(Into::into),
                symbol: tag.optional("symbol"),
            })),
            "search" => self.tagged.actions.push(Action::Search(Search {
                pattern: tag.required("pattern")?,
                path: tag.optional("path"),
            })),
            "run" => self.take_run(tag)?,
            "ask" => self.take_ask(tag)?,
            "give_up" => {
                let reason = self.cursor.sentence(tag)?;
                self.tagged.actions.push(Action::GiveUp(GiveUp { reason }));
            }
            "summary" | "finish" => self.tagged.summary = Some(self.cursor.sentence(tag)?),
            "lesson" => self.tagged.lessons.push(self.cursor.sentence(tag)?),
            "probe" => self.tagged.probe = true,
            "continue" => self.tagged.goes_on = true,
            _ => return Ok(false),
        }
        self.count_action()?;
        Ok(true)
    }

    fn count_action(&mut self) -> Result<(), String> {
        self.actions += 1;
        if self.actions > MAX_ACTIONS {
            return Err(format!(
                "It has more than {MAX_ACTIONS} actions. Do the work in several replies, and end \
                 all but the last with <continue/>."
            ));
        }
        Ok(())
    }

    fn change(&mut self, change: Change) {
        self.tagged.actions.push(Action::Change(change));
    }

    fn take_file(&mut self, tag: &Tag<'a>) -> Result<(), String> {
        let path = tag.required("path")?;
        if tag.attribute("lines").is_some() {
            return Err(format!(
                "<file> replaces all of {path}, so it takes no lines. Use <edit> to change a part."
            ));
        }
        let content = self.cursor.body(tag, &path)?;
        self.change(Change::Write(Write { path, content }));
        Ok(())
    }

    fn take_edit(&mut self, tag: &Tag<'a>) -> Result<(), String> {
        let path = tag.required("path")?;
        let closer = tag.closer();
        let mut inside = self.cursor.ahead().take_while(|line| line.trim() != closer);
        if !inside.any(|line| line.contains("<old") || line.contains("<new")) {
            let content = self.cursor.body(tag, &path)?;
            self.change(Change::Unmarked(Write { path, content }));
            return Ok(());
        }

        let misshapen = format!(
            "The <edit> of {path} must hold <old> ... </old> and then <new> ... </new>, and end \
             with {closer}."
        );
        let mut old = None;
        let mut has_pair = false;
        while let Some(line) = self.cursor.next_line() {
            match (Tag::at(line), old.take()) {
                (Some(part), None) if part.name == "old" => {
                    old = Some(self.cursor.body(&part, &path)?)
                }
                (Some(part), Some(old)) if part.name == "new" => {
                    let new = self.cursor.body(&part, &path)?;
                    self.change(Change::Edit(Edit {
                        path: path.clone(),
                        old,
                        new,
                        is_lines: true,
                    }));
                    if has_pair {
                        self.count_action()?;
                    }
                    has_pair = true;
                }
                (None, None) if line.trim() == closer && has_pair => return Ok(()),
                (None, pending) if line.trim().is_empty() || is_fence(line) => old = pending,
                _ => break,
            }
        }
        Err(misshapen)
    }

    fn take_run(&mut self, tag: &Tag<'a>) -> Result<(), String> {
        let timeout = match tag.attribute("timeout").map(str::parse) {
            Some(Ok(seconds)) => Some(seconds),
            Some(Err(_)) => return Err("The timeout of <run> is a number of seconds.".into()),
            None => None,
        };
        let command = self.cursor.body(tag, "a command")?;
        if command.trim().is_empty() {
            return Err("<run> holds its command, as in <run>ls</run>.".into());
        }
        self.tagged
            .actions
            .push(Action::Run(Run { command, timeout }));
        Ok(())
    }

    fn take_ask(&mut self, tag: &Tag<'a>) -> Result<(), String> {
        let question = self.cursor.sentence(tag)?;
        let sensitive = tag
            .attribute("sensitive")
            .map(|value| !matches!(&*value.to_lowercase(), "false" | "no"));
        if !question.is_empty() {
            self.tagged.actions.push(Action::Ask(Ask {
                question,
                sensitive,
            }));
        }
        Ok(())
    }
}
