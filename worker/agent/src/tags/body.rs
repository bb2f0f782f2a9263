//! Walking a reply's lines, and taking the bodies of tags from them.

use agentloop_text as text;

use super::tag::Tag;

pub struct Cursor<'a> {
    lines: Vec<&'a str>,
    /// The index of the next line.
    next: usize,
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
            lines: text.lines().collect(),
            next: 0,
        }
    }

    pub fn next_line(&mut self) -> Option<&'a str> {
        let line = self.lines.get(self.next)?;
        self.next += 1;
        Some(line)
    }

    pub fn ahead(&self) -> &[&'a str] {
        &self.lines[self.next..]
    }

    /// Has the end of the line that was just taken come next, as if it were a line of its own.
    pub fn give_back(&mut self, rest_of_line: &'a str) {
        self.next -= 1;
        self.lines[self.next] = rest_of_line;
    }

    /// Goes on after the next `closer`, which may be on the line that was just taken.
    pub fn skip_past(&mut self, closer: &str) {
        self.next -= 1;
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
        let last = self.ahead()[end]
            .trim_end()
            .strip_suffix(&closer)
            .unwrap_or_default();

        let mut lines = Vec::new();
        if !first.trim().is_empty() {
            lines.push(first);
        }
        lines.extend(&self.ahead()[..end]);
        if !last.trim().is_empty() {
            lines.push(last);
        }
        self.next += end + 1;
        Ok(without_fence(&lines, path)
            .iter()
            .flat_map(|line| [line, "\n"])
            .collect())
    }

    /// The place, among the lines ahead, of the one that closes the tag. A closing tag that is
    /// indented, as in XML content, or that follows other text, ends the body only if no better one
    /// does before the next tag of this kind.
    fn find_closer(&self, tag: &Tag) -> Option<usize> {
        let closer = tag.closer();
        let tag_indentation = indentation(self.lines[self.next - 1]);
        let ahead = self.ahead();
        let is_same_kind = |line: &&str| {
            line.starts_with('<')
                && Tag::at(line)
                    .is_some_and(|next| next.name == tag.name && next.suffix == tag.suffix)
        };
        let reach = ahead.iter().position(is_same_kind).unwrap_or(ahead.len());
        let proper = ahead
            .iter()
            .position(|line| line.trim() == closer && indentation(line) <= tag_indentation);
        match proper {
            Some(end) if end < reach || !tag.suffix.is_empty() => Some(end),
            _ => ahead[..reach]
                .iter()
                .rposition(|line| line.trim_end().ends_with(&closer)),
        }
    }

    /// Text that may share its lines with its tags.
    pub fn sentence(&mut self, tag: &Tag<'a>) -> Result<String, String> {
        if tag.closes_itself() {
            return Ok(String::new());
        }
        let closer = tag.closer();
        let mut line = tag.trailing();
        let is_closed =
            line.contains(&closer) || self.ahead().iter().any(|line| line.contains(&closer));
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

/// Takes off a code fence around a whole body, except in a kind of file that has fences of its own.
fn without_fence<'a, 'b>(lines: &'a [&'b str], path: &str) -> &'a [&'b str] {
    let is_text = |line: &&str| !line.trim().is_empty();
    let (Some(first), Some(last)) = (
        lines.iter().position(is_text),
        lines.iter().rposition(is_text),
    ) else {
        return lines;
    };
    let is_wrapped = first < last
        && is_fence(lines[first])
        && lines[last].trim().trim_start_matches('`').is_empty();
    let is_prose = [".md", ".mdx", ".markdown", ".txt", ".rst"]
        .iter()
        .any(|ending| path.to_lowercase().ends_with(ending));
    let is_marked_as_prose = matches!(
        lines[first].trim().trim_start_matches('`'),
        "markdown" | "md"
    );
    if is_wrapped && (!is_prose || is_marked_as_prose) {
        &lines[first + 1..last]
    } else {
        lines
    }
}
