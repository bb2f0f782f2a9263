//! Reading one `.gitattributes`.

use agentloop_text as text;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Git's patterns have these inside brackets, and `git lfs track` writes the first for a space.
const CHARACTER_CLASSES: [(&str, &str); 9] = [
    ("[:space:]", " \t\r\n"),
    ("[:blank:]", " \t"),
    ("[:digit:]", "0-9"),
    ("[:xdigit:]", "0-9a-fA-F"),
    ("[:lower:]", "a-z"),
    ("[:upper:]", "A-Z"),
    ("[:alpha:]", "a-zA-Z"),
    ("[:alnum:]", "a-zA-Z0-9"),
    ("[:punct:]", ":-@!-/[-`{-~"),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum State {
    Set,
    Unset,
    Unspecified,
    Value(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Assignment {
    pub name: String,
    pub state: State,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Line {
    /// A pattern, or the name of a macro.
    pub subject: String,
    pub assignments: Vec<Assignment>,
}

#[derive(Default)]
pub(super) struct AttributesFile {
    pub macros: Vec<Line>,
    pub rules: Vec<Line>,
    /// One for each rule.
    patterns: GlobSet,
}

impl AttributesFile {
    /// Like git, it passes over each line that it cannot read.
    pub fn parse(bytes: &[u8]) -> Self {
        let mut file = Self::default();
        let Some(decoded) = text::decode(bytes) else {
            return file;
        };
        let mut patterns = GlobSetBuilder::new();
        for mut line in decoded.text.lines().filter_map(parse_line) {
            if let Some(name) = line.subject.strip_prefix("[attr]") {
                line.subject = name.into();
                file.macros.push(line);
            } else if let Some(glob) = as_glob(&line.subject) {
                patterns.add(glob);
                file.rules.push(line);
            }
        }
        match patterns.build() {
            Ok(patterns) => file.patterns = patterns,
            Err(error) => tracing::warn!(%error, "a .gitattributes is too large to use"),
        }
        file
    }

    /// The rules for a path that starts at this file's folder, the strongest first.
    pub fn rules_for(&self, path: &str) -> impl Iterator<Item = &Line> {
        let matching = self.patterns.matches(path).into_iter().rev();
        matching.map(|index| &self.rules[index])
    }
}

fn parse_line(line: &str) -> Option<Line> {
    let line = line.trim_ascii_start();
    if line.starts_with('#') {
        return None;
    }
    let (subject, rest) = match line.strip_prefix('"') {
        Some(quoted) => unquote(quoted)?,
        None => {
            let (subject, rest) = line.split_once([' ', '\t'])?;
            (subject.to_owned(), rest)
        }
    };
    let words = rest.split_ascii_whitespace();
    Some(Line {
        subject,
        assignments: words.map(parse_assignment).collect::<Option<_>>()?,
    })
}

fn parse_assignment(word: &str) -> Option<Assignment> {
    let (name, state) = if let Some(name) = word.strip_prefix('-') {
        (name, State::Unset)
    } else if let Some(name) = word.strip_prefix('!') {
        (name, State::Unspecified)
    } else if let Some((name, value)) = word.split_once('=') {
        (name, State::Value(value.into()))
    } else {
        (word, State::Set)
    };
    let name = name.split('=').next()?;
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    if name.is_empty() || !name.bytes().all(is_allowed) {
        return None;
    }
    let name = name.into();
    Some(Assignment { name, state })
}

/// Reads a string with C's escapes up to its closing quote. Returns it and what follows.
fn unquote(quoted: &str) -> Option<(String, &str)> {
    let mut bytes = Vec::new();
    let mut rest = quoted.as_bytes();
    loop {
        let (byte, after) = match rest {
            [b'"', after @ ..] => {
                let subject = text::decode(&bytes)?.text.into_owned();
                return Some((subject, &quoted[quoted.len() - after.len()..]));
            }
            [
                b'\\',
                high @ b'0'..=b'3',
                middle @ b'0'..=b'7',
                low @ b'0'..=b'7',
                after @ ..,
            ] => {
                let octal = (high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0');
                (octal, after)
            }
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
            [] => return None,
        };
        bytes.push(byte);
        rest = after;
    }
}

/// `None` for a pattern that git never matches against a file.
fn as_glob(pattern: &str) -> Option<globset::Glob> {
    if pattern.starts_with('!') || pattern.ends_with('/') {
        return None;
    }
    let mut glob = if pattern.contains('/') {
        pattern.strip_prefix('/').unwrap_or(pattern).to_owned()
    } else {
        format!("**/{pattern}")
    };
    // To git, braces are plain characters.
    for brace in ["{", "}"] {
        let escaped = format!("\\{brace}");
        glob = glob.replace(&escaped, brace).replace(brace, &escaped);
    }
    for (class, characters) in CHARACTER_CLASSES {
        glob = glob.replace(class, characters);
    }
    let mut builder = GlobBuilder::new(&glob);
    builder.literal_separator(true).backslash_escape(true);
    // The error is an unclosed bracket or the like.
    builder.build().ok()
}
