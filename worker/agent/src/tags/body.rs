//! Walking a reply's lines, and taking the bodies of tags from them.

use std::str::Lines;

use agentloop_text as text;

use super::tag::Tag;

pub struct Cursor<'a> {
    /// The line that was taken last.
    current: &'a str,
    given_back: Option<&'a str>,
    rest: Lines<'a>,
}

pub fn is_fence(line: &str) -> bool {
    line.trim_start().starts_with("```")
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            current: "",
            given_back: None,
            rest: text.lines(),
        }
    }

    pub fn next_line(&mut self) -> Option<&'a str> {
        self.current = self.given_back.take().or_else(|| self.rest.next())?;
        Some(self.current)
    }

    pub fn ahead(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.given_back.into_iter().chain(self.rest.clone())
    }

    /// Has the end of the line that was just taken come next, as if it were a line of its own.
    pub fn give_back(&mut self, rest_of_line: &'a str) {
        self.given_back = Some(rest_of_line);
    }

    /// Goes on after the next `closer`, which may be on the line that was just taken.
    pub fn skip_past(&mut self, closer: &str) {
        self.give_back(self.current);
        while let Some(line) = self.next_line() {
            if let Some((_, after)) = line.split_once(closer) {
                return self.give_back(after);
            }
        }
    }

    /// The lines up to the closing tag, each with its line end. `path` is what they are for.
    pub fn body(&mut self, tag: &Tag<'a>, path: &str) -> Result<String, String> {
        if tag.closes_itself() {
            return Ok(String::new());
        }
        let closer = tag.closer();
        let first = tag.trailing();
        if let Some((only, after)) = first.split_once(&closer) {
            // Another tag may follow on the same line.
            self.give_back(after);
            return Ok(if only.is_empty() {
                String::new()
            } else {
                format!("{only}\n")
            });
        }
        let Some(end) = self.find_closer(tag) else {
            return Err(format!(
                "<{}> for {path} is not closed. End it with {closer} on a line of its own.",
                tag.name
            ));
        };
        let mut body = String::new();
        if !first.trim().is_empty() {
            body.extend([first, "\n"]);
        }
        for _ in 0..end {
            body.extend([self.next_line().unwrap_or_default(), "\n"]);
        }
        let closing = self.next_line().unwrap_or_default().trim_end();
        let last = closing.strip_suffix(&closer).unwrap_or_default();
        if !last.trim().is_empty() {
            body.extend([last, "\n"]);
        }
        Ok(inside_fence(&body, path).map(String::from).unwrap_or(body))
    }

    /// The place, among the lines ahead, of the one that closes the tag. A closing tag that is
    /// indented, as in XML content, or that follows other text, ends the body only if no better one
    /// does before the next tag of this kind.
    fn find_closer(&self, tag: &Tag) -> Option<usize> {
        let closer = tag.closer();
        let tag_indentation = indentation(self.current);
        let is_same_kind = |line: &str| {
            line.starts_with('<')
                && Tag::at(line)
                    .is_some_and(|next| next.name == tag.name && next.suffix == tag.suffix)
        };
        let mut second_best = None;
        let mut is_in_reach = true;
        for (place, line) in self.ahead().enumerate() {
            if line.trim() == closer && indentation(line) <= tag_indentation {
                return Some(place);
            }
            is_in_reach &= !is_same_kind(line);
            if is_in_reach && line.trim_end().ends_with(&closer) {
                second_best = Some(place);
            }
            // Only a suffix makes a closing tag sure enough to look further for.
            if !is_in_reach && tag.suffix.is_empty() {
                break;
            }
        }
        second_best
    }

    /// Text that may share its lines with its tags.
    pub fn sentence(&mut self, tag: &Tag<'a>) -> Result<String, String> {
        if tag.closes_itself() {
            return Ok(String::new());
        }
        let closer = tag.closer();
        let mut line = tag.trailing();
        let is_closed = line.contains(&closer) || self.ahead().any(|line| line.contains(&closer));
        // A remark that is left open is no reason to refuse the work before it.
        if !is_closed && !line.is_empty() && matches!(tag.name, "lesson" | "summary") {
            return Ok(line.trim().into());
        }
        let mut sentence = String::new();
        loop {
            if let Some((last, after)) = line.split_once(&closer) {
                self.give_back(after);
                return Ok(text::shorten((sentence + last).trim(), 4000).into());
            }
            sentence.extend([line, "\n"]);
            line = self
                .next_line()
                .ok_or_else(|| format!("<{}> is not closed with {closer}.", tag.name))?;
        }
    }
}

/// What is in a code fence around a whole body, except in a kind of file that has fences of its own.
fn inside_fence<'a>(body: &'a str, path: &str) -> Option<&'a str> {
    let (first, rest) = body.trim().split_once('\n')?;
    let (inside, last) = rest.split_at(rest.rfind('\n').map_or(0, |end| end + 1));
    let is_wrapped = is_fence(first) && last.trim().trim_start_matches('`').is_empty();
    let is_prose = [".md", ".mdx", ".markdown", ".txt", ".rst"]
        .iter()
        .any(|ending| path.to_lowercase().ends_with(ending));
    let is_marked_as_prose = matches!(first.trim().trim_start_matches('`'), "markdown" | "md");
    (is_wrapped && (!is_prose || is_marked_as_prose)).then_some(inside)
}
