//! Turns serde's errors into messages that show the place and suggest the fix.

use serde::de::DeserializeOwned;
use unicode_width::UnicodeWidthStr;

use agentloop_text as text;

/// Reads JSON that a person wrote. An error starts with `:line:column`, to follow the file's name.
pub fn parse_json<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    let mut reader = serde_json::Deserializer::from_str(json);
    let value = serde_path_to_error::deserialize(&mut reader)
        .map_err(|error| explain(json, &error.path().to_string(), error.inner()))?;
    reader.end().map_err(|error| explain(json, ".", &error))?;
    Ok(value)
}

fn explain(json: &str, place: &str, error: &serde_json::Error) -> String {
    let full = error.to_string();
    let said = full
        .rsplit_once(" at line ")
        .map_or(&*full, |(said, _)| said);
    let line = json
        .lines()
        .nth(error.line().saturating_sub(1))
        .unwrap_or_default();
    let (before, after) = line.split_at(line.floor_char_boundary(error.column().saturating_sub(1)));
    let cause = if error.is_data() {
        reword(said)
    } else {
        format!("not valid JSON: {said}{}", syntax_hint(said, after))
    };
    let place = if matches!(place, "." | "?") || !error.is_data() {
        String::new()
    } else {
        format!("{place}: ")
    };
    let column = before.chars().count() + 1;
    let before =
        before[before.ceil_char_boundary(before.len().saturating_sub(80))..].replace('\t', " ");
    format!(
        ":{}:{column}: {}{}\n  | {before}{}\n  | {}^",
        error.line(),
        text::shorten(&place, 200),
        text::shorten(&cause, 600),
        text::shorten(after, 60),
        " ".repeat(before.width()),
    )
}

fn reword(said: &str) -> String {
    let quoted: Vec<_> = said.split('`').skip(1).step_by(2).collect();
    let unknown = |what: &str| {
        let known = &quoted[1..];
        match text::closest(quoted[0], known.iter().copied()) {
            Some(meant) => format!(
                "unknown {what} {}. Did you mean {meant}?",
                text::quoted(quoted[0]),
                meant = text::quoted(meant)
            ),
            None => format!(
                "unknown {what} {}. Use one of: {}",
                text::quoted(quoted[0]),
                known.join(", ")
            ),
        }
    };
    match said.split_once(" `").map(|(start, _)| start) {
        Some("unknown field") => unknown("key"),
        Some("unknown variant") => unknown("value"),
        Some("missing field") => format!("the key {} is required. Add it", text::quoted(quoted[0])),
        Some("duplicate field") => format!(
            "the key {} is given twice. Keep one",
            text::quoted(quoted[0])
        ),
        _ => said
            .replace("invalid type: sequence", "found a list")
            .replace("invalid type: map", "found an object")
            .replace("invalid type:", "found")
            .replace("expected a sequence", "expected a list in [ ]")
            .replace("expected a map", "expected an object in { }")
            .replace("expected a string", "expected text in double quotes")
            .replace("expected a boolean", "expected true or false")
            .replace("expected i32", "expected a whole number"),
    }
}

fn syntax_hint(said: &str, rest_of_line: &str) -> &'static str {
    match rest_of_line.chars().next() {
        _ if said.contains("invalid escape") => r". Write a backslash as \\, or use / in paths",
        _ if said.contains("trailing comma") => ". Remove the comma before this",
        _ if said.contains("control character") => {
            r". Close the text with a quote; write a line break in it as \n"
        }
        _ if said.contains("EOF") => ". The file ends early: a quote or bracket is not closed",
        _ if said.contains("recursion limit") => ". It is nested more than 128 deep",
        Some('\'' | '“' | '”' | '‘' | '’') => ". Use plain double quotes (\")",
        Some('/' | '#') => ". JSON has no comments",
        Some('T' | 'F' | 'N') => {
            ". Write true, false and null in lower case, and text in double quotes"
        }
        Some(c) if c.is_whitespace() || c == '\u{200b}' || c == '\u{feff}' => {
            ". Retype the invisible character here"
        }
        _ if said.contains("expected `,`") => ". A comma may be missing before this",
        _ => "",
    }
}
