//! The reply format, read line by line. An error is a sentence for the model.

use agentloop_text as text;

use super::{Ask, Change, FileChange, Lines, Lookup, Reply};

const ACTIONS: [&str; 9] = [
    "file", "edit", "delete", "read", "search", "probe", "ask", "give_up", "lesson",
];
const MAX_ACTIONS: usize = 1000;

/// An opening tag, such as `<file:a path="x">`.
struct Tag<'a> {
    name: &'a str,
    /// Empty, or a colon and a word.
    suffix: &'a str,
    /// The rest of its line.
    rest: &'a str,
}

impl<'a> Tag<'a> {
    fn at(line: &'a str, names: &[&str]) -> Option<Self> {
        let inner = line.trim().strip_prefix('<')?;
        let (word, rest) = inner.split_at(inner.find([' ', '\t', '>', '/']).unwrap_or(inner.len()));
        let (name, suffix) = word.split_at(word.find(':').unwrap_or(word.len()));
        names.contains(&name).then_some(Self { name, suffix, rest })
    }

    /// As in "<file> is the tag that I will use".
    fn is_mention(&self) -> bool {
        self.rest.starts_with("> ")
            && matches!(self.name, "file" | "edit" | "delete" | "read" | "search")
    }

    fn closer(&self) -> String {
        format!("</{}{}>", self.name, self.suffix)
    }

    /// Nothing is escaped, so a value runs to the quote that is followed by another attribute or the tag's end.
    fn attribute(&self, name: &str) -> Option<&'a str> {
        let named = self
            .rest
            .match_indices(name)
            .filter(|(at, _)| self.rest[..*at].ends_with([' ', '\t']));
        let value = named
            .filter_map(|(at, _)| self.rest[at + name.len()..].trim_start().strip_prefix('='))
            .next()?
            .trim_start();
        let Some(quote) = value
            .chars()
            .next()
            .filter(|first| matches!(first, '"' | '\''))
        else {
            return value
                .split([' ', '>'])
                .next()
                .map(|bare| bare.trim_end_matches('/'));
        };
        let is_end = |after: &str| {
            let next = after.trim_start();
            let is_attribute = after.starts_with(' ')
                && ["path=", "lines=", "sensitive="]
                    .iter()
                    .any(|key| next.starts_with(key));
            is_attribute
                || matches!(next, "" | "/>")
                || next.starts_with('>')
                    && (name != "pattern" || next == ">" || next.starts_with("></"))
        };
        let mut quotes = value[1..].match_indices(quote).map(|(at, _)| at + 1);
        quotes
            .clone()
            .find(|at| is_end(&value[at + 1..]))
            .or_else(|| quotes.next())
            .map(|end| &value[1..end])
    }

    fn required(&self, name: &str) -> Result<String, String> {
        let value = self.attribute(name).filter(|value| !value.is_empty());
        value
            .map(String::from)
            .ok_or_else(|| format!("<{0}> needs {name}, as in <{0} {name}=\"...\">.", self.name))
    }

    /// What follows the tag on its own line.
    fn trailing(&self) -> &'a str {
        let mut quote = None;
        let ends_tag = |c: char| {
            match (quote, c) {
                (None, '"' | '\'') => quote = Some(c),
                (Some(open), _) if open == c => quote = None,
                _ => {}
            }
            c == '>' && quote.is_none()
        };
        self.rest
            .split_once(ends_tag)
            .map_or("", |(_, after)| after)
    }
}

struct Parser<'a> {
    lines: Vec<&'a str>,
    at: usize,
    reply: Reply,
}

pub fn parse(text: &str) -> Result<Reply, String> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    // Reasoning models that are served plainly put their drafts first.
    let answer = text
        .trim_start()
        .strip_prefix("<think>")
        .and_then(|rest| rest.split_once("</think>"))
        .map_or(&*text, |(_, answer)| answer);
    let mut parser = Parser {
        lines: answer.lines().collect(),
        at: 0,
        reply: Reply::default(),
    };
    let mut actions = 0;
    while let Some(line) = parser.next_line() {
        let Some(tag) = Tag::at(unquoted(line), &ACTIONS).filter(|tag| !tag.is_mention()) else {
            if let Some(stray) = ["</file>", "</edit>"]
                .into_iter()
                .find(|closer| line.trim() == *closer)
            {
                return Err(format!(
                    "{stray} closes nothing. Start each tag on its own line, and if a body holds that text, suffix the \
                     action's tags: <file:x path=\"...\"> ... </file:x>."
                ));
            }
            parser.reply.has_loose_code |= is_fence(line);
            continue;
        };
        parser.action(&tag)?;
        actions += 1;
        if actions.max(parser.reply.changes.len()) > MAX_ACTIONS {
            return Err(format!("It has more than {MAX_ACTIONS} actions."));
        }
    }
    Ok(parser.reply)
}

/// A whole line in backticks is still a tag.
fn unquoted(line: &str) -> &str {
    line.trim()
        .strip_prefix('`')
        .and_then(|inner| inner.strip_suffix('`'))
        .unwrap_or(line)
}

fn is_fence(line: &str) -> bool {
    line.trim_start().starts_with("```")
}

impl<'a> Parser<'a> {
    fn next_line(&mut self) -> Option<&'a str> {
        self.at += 1;
        self.lines.get(self.at - 1).copied()
    }

    fn action(&mut self, tag: &Tag) -> Result<(), String> {
        match tag.name {
            "file" => {
                let path = tag.required("path")?;
                if tag.attribute("lines").is_some() {
                    return Err(format!(
                        "<file> replaces all of {path}, so it takes no lines. Use <edit> to change a part."
                    ));
                }
                let is_empty = tag.rest.trim_end().ends_with("/>") && tag.trailing().is_empty();
                let body = if is_empty {
                    String::new()
                } else {
                    self.body(tag, &path)?
                };
                self.reply.changes.push(FileChange {
                    path,
                    change: Change::Write(body),
                });
            }
            "edit" => self.edit(tag)?,
            "delete" => self.reply.changes.push(FileChange {
                path: tag.required("path")?,
                change: Change::Delete,
            }),
            "read" => {
                let lines = tag.attribute("lines").map(line_range).transpose()?;
                self.reply.lookups.push(Lookup::Read {
                    path: tag.required("path")?,
                    lines,
                });
            }
            "search" => self.reply.lookups.push(Lookup::Search {
                pattern: tag.required("pattern")?,
            }),
            "probe" => self.reply.probe = true,
            name => match (name, self.sentence(tag)?) {
                ("give_up", reason) => self.reply.give_up = Some(reason),
                (_, nothing) if nothing.is_empty() => {}
                ("ask", question) => {
                    let sensitive = tag
                        .attribute("sensitive")
                        .is_some_and(|value| !matches!(&*value.to_lowercase(), "false" | "no"));
                    self.reply.asks.push(Ask {
                        question,
                        sensitive,
                    });
                }
                (_, lesson) => self.reply.lessons.push(lesson),
            },
        }
        Ok(())
    }

    fn edit(&mut self, tag: &Tag) -> Result<(), String> {
        let (path, closer) = (tag.required("path")?, tag.closer());
        let misshapen = || {
            format!(
                "The <edit> of {path} must hold <old> ... </old> and then <new> ... </new>, and end with {closer}."
            )
        };
        let mut inside = self.lines[self.at..]
            .iter()
            .take_while(|line| line.trim() != closer);
        if !inside.any(|line| line.contains("<old") || line.contains("<new")) {
            let change = Change::Unmarked(self.body(tag, &path)?);
            self.reply.changes.push(FileChange { path, change });
            return Ok(());
        }
        let (mut old, mut pairs) = (None, 0);
        loop {
            let line = self.next_line().ok_or_else(misshapen)?;
            match (Tag::at(line, &["old", "new"]), old.take()) {
                (Some(part), None) if part.name == "old" => old = Some(self.body(&part, &path)?),
                (Some(part), Some(old)) if part.name == "new" => {
                    let new = if part.rest.trim() == "/>" {
                        String::new()
                    } else {
                        self.body(&part, &path)?
                    };
                    self.reply.changes.push(FileChange {
                        path: path.clone(),
                        change: Change::Replace { old, new },
                    });
                    pairs += 1;
                }
                (None, None) if line.trim() == closer && pairs > 0 => return Ok(()),
                (None, pending) if line.trim().is_empty() || is_fence(line) => old = pending,
                _ => return Err(misshapen()),
            }
        }
    }

    /// The lines up to the closing tag, each with its line end.
    fn body(&mut self, tag: &Tag, path: &str) -> Result<String, String> {
        let (closer, first) = (tag.closer(), tag.trailing());
        if let Some((only, after)) = first.split_once(&closer) {
            // Another tag may follow on the same line.
            self.at -= 1;
            let line = self.lines[self.at].trim_end();
            self.lines[self.at] = &line[line.len() - after.len()..];
            return Ok(if only.is_empty() {
                String::new()
            } else {
                format!("{only}\n")
            });
        }
        let indent = self.lines[self.at - 1].len() - self.lines[self.at - 1].trim_start().len();
        let rest = &self.lines[self.at..];
        // An indented closing tag, as in XML content, ends the body only when no better one does before the next action.
        let reach = rest
            .iter()
            .position(|line| {
                line.starts_with('<')
                    && Tag::at(line, &[tag.name]).is_some_and(|next| next.suffix == tag.suffix)
            })
            .unwrap_or(rest.len());
        let is_closer =
            |line: &&str| line.trim() == closer && line.len() - line.trim_start().len() <= indent;
        let is_loose_closer = |line: &&str| line.trim_end().ends_with(&closer);
        let end = match rest.iter().position(is_closer) {
            Some(end) if end < reach || !tag.suffix.is_empty() => end,
            _ => rest[..reach]
                .iter()
                .rposition(is_loose_closer)
                .ok_or_else(|| {
                    format!(
                        "<{}> for {path} is not closed. End it with {closer} on a line of its own.",
                        tag.name
                    )
                })?,
        };
        let last = rest[end]
            .trim_end()
            .strip_suffix(&closer)
            .unwrap_or_default();
        let is_text = |part: &&str| !part.trim().is_empty();
        let lines: Vec<_> = Some(first)
            .filter(is_text)
            .into_iter()
            .chain(rest[..end].iter().copied())
            .chain(Some(last).filter(is_text))
            .collect();
        self.at += end + 1;
        Ok(without_fence(&lines, path)
            .iter()
            .flat_map(|line| [line, "\n"])
            .collect())
    }

    /// Text that may share its lines with its tags.
    fn sentence(&mut self, tag: &Tag) -> Result<String, String> {
        if tag.rest.trim() == "/>" {
            return Ok(String::new());
        }
        let (closer, mut line, mut text) = (tag.closer(), tag.trailing(), String::new());
        if tag.name == "lesson"
            && !line.is_empty()
            && !self.lines[self.at - 1..]
                .iter()
                .any(|line| line.contains(&closer))
        {
            return Ok(line.trim().into());
        }
        while !line.contains(&closer) {
            text.extend([line, "\n"]);
            line = self
                .next_line()
                .ok_or_else(|| format!("<{}> is not closed with {closer}.", tag.name))?;
        }
        text += line.split(&closer).next().unwrap_or_default();
        Ok(text::shorten(text.trim(), 4000).into())
    }
}

/// Takes off a code fence around a whole body, except in a kind of file that has fences of its own.
fn without_fence<'a, 'b>(lines: &'a [&'b str], path: &str) -> &'a [&'b str] {
    let is_text = |line: &&str| !line.trim().is_empty();
    let (Some(first), Some(last)) = (
        lines.iter().position(is_text),
        lines.iter().rposition(is_text),
    ) else {
        return lines;
    };
    let is_prose = [".md", ".mdx", ".markdown", ".txt", ".rst"]
        .iter()
        .any(|ending| path.to_lowercase().ends_with(ending));
    let wraps = first < last
        && is_fence(lines[first])
        && lines[last].trim().trim_start_matches('`').is_empty();
    let wraps_prose = matches!(
        lines[first].trim().trim_start_matches('`'),
        "markdown" | "md"
    );
    if wraps && (!is_prose || wraps_prose) {
        &lines[first + 1..last]
    } else {
        lines
    }
}

fn line_range(written: &str) -> Result<Lines, String> {
    let (start, end) = written
        .split_once(['-', ':', ','])
        .unwrap_or((written, written));
    let number = |part: &str, default| {
        if part.trim().is_empty() {
            Ok(default)
        } else {
            part.trim().parse::<usize>()
        }
    };
    match (number(start, 1), number(end, usize::MAX)) {
        (Ok(start), Ok(end)) if start.max(1) <= end => Ok(start.max(1)..=end),
        _ => Err(format!(
            "lines={} is not a range such as \"1-80\".",
            text::quoted(text::shorten(written, 40))
        )),
    }
}
