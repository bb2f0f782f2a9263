//! Turns serde's errors into messages that show the place and suggest the fix.
//!
//! serde tells its errors apart only in words, so those are read here. They only choose a wording:
//! an error that is not recognised is shown as it came.

use agentloop_text as text;
use serde::de::DeserializeOwned;
use unicode_width::UnicodeWidthStr;

/// Reads JSON that a person wrote. An error starts with `:line:column`, to follow the file's name.
pub fn parse_json<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    let mut reader = serde_json::Deserializer::from_str(json);
    let value = serde_path_to_error::deserialize(&mut reader)
        .map_err(|error| explain(json, &error.path().to_string(), error.inner()))?;
    reader.end().map_err(|error| explain(json, ".", &error))?;
    Ok(value)
}

/// `place` is the path of keys that leads to the error.
fn explain(json: &str, place: &str, error: &serde_json::Error) -> String {
    let full = error.to_string();
    let said = full
        .rsplit_once(" at line ")
        .map_or(&*full, |(said, _)| said);
    let line = json
        .lines()
        .nth(error.line().saturating_sub(1))
        .unwrap_or_default();
    let fault_at = line.floor_char_boundary(error.column().saturating_sub(1));
    let (before, after) = line.split_at(fault_at);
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
    format!(
        ":{}:{}: {}{}\n{}",
        error.line(),
        before.chars().count() + 1,
        text::shorten(&place, 200),
        text::shorten(&cause, 600),
        excerpt(before, after),
    )
}

/// The line around a fault, with a caret under it.
fn excerpt(before: &str, after: &str) -> String {
    let start = before.ceil_char_boundary(before.len().saturating_sub(80));
    let before = before[start..].replace('\t', " ");
    let after = text::shorten(after, 60);
    let indent = " ".repeat(before.width());
    format!("  | {before}{after}\n  | {indent}^")
}

fn unknown(what: &str, given: &str, known: &[&str]) -> String {
    let fix = match text::closest(given, known.iter().copied()) {
        Some(meant) => format!("Did you mean {}?", text::quoted(meant)),
        None => format!("Use one of: {}", known.join(", ")),
    };
    format!("unknown {what} {}. {fix}", text::quoted(given))
}

fn reword(said: &str) -> String {
    // serde puts each name between backticks: first the one at fault, then those that it knows.
    let names: Vec<_> = said.split('`').skip(1).step_by(2).collect();
    match said.split_once(" `").map(|(start, _)| start) {
        Some("unknown field") => unknown("key", names[0], &names[1..]),
        Some("unknown variant") => unknown("value", names[0], &names[1..]),
        Some("missing field") => format!("the key {} is required. Add it", text::quoted(names[0])),
        Some("duplicate field") => {
            format!(
                "the key {} is given twice. Keep one",
                text::quoted(names[0])
            )
        }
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
    if said.contains("invalid escape") {
        return r". Write a backslash as \\, or use / in paths";
    }
    if said.contains("trailing comma") {
        return ". Remove the comma before this";
    }
    if said.contains("control character") {
        return r". Close the text with a quote; write a line break in it as \n";
    }
    if said.contains("EOF") {
        return ". The file ends early: a quote or bracket is not closed";
    }
    if said.contains("recursion limit") {
        return ". It is nested more than 128 deep";
    }
    match rest_of_line.chars().next() {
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
