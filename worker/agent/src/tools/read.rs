//! `read`.

use std::ops::RangeInclusive;

use agentloop_find::{read_lines, read_symbol};
use agentloop_models::ToolSpec;
use agentloop_project::{MAX_TEXT_BYTES, Project};
use agentloop_rules::Forbidden;
use agentloop_spec::RelPath;
use agentloop_text as text;
use serde::Deserialize;
use serde_json::Value;

use super::desk::{Desk, ToolError, project_path};
use super::schema::Schema;

/// A larger file is answered with its outline, unless the model says which part it wants.
const UNASKED_BYTES: usize = 12_000;
const ASKED_BYTES: usize = 60_000;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub path: String,
    /// `"1-80"`. Models also write `[1, 80]`.
    pub lines: Option<Value>,
    pub symbol: Option<String>,
}

impl Read {
    pub fn spec() -> ToolSpec {
        Schema::new(
            "read",
            "A file, its lines (\"1-80\") or one definition (symbol)",
        )
        .needs(&["path"])
        .takes("lines", "string")
        .takes("symbol", "string")
        .spec()
    }

    pub fn perform(self, desk: &mut Desk) -> Result<String, ToolError> {
        desk.check_room()?;
        if matches!(self.path.as_str(), "" | "." | "./") {
            return Ok(listing(&desk.work.project, ""));
        }
        let path = project_path(&self.path)?;
        let Some(text) = text_of(desk, &path)? else {
            return what_is_there(&desk.work.project, &path);
        };
        let symbol = self.symbol.filter(|symbol| !symbol.trim().is_empty());
        let excerpt = match (symbol, line_range(self.lines)?) {
            (Some(symbol), _) => read_symbol(&path, &text, symbol.trim(), ASKED_BYTES)?,
            (None, Some(lines)) => read_lines(&path, &text, Some(lines), ASKED_BYTES),
            (None, None) => read_lines(&path, &text, None, UNASKED_BYTES),
        };
        if excerpt.is_whole && desk.work.memory.known_whole.insert(path.clone()) {
            desk.just_read.push(path);
        }
        Ok(excerpt.text)
    }
}

fn text_of(desk: &Desk, path: &RelPath) -> Result<Option<String>, ToolError> {
    if desk.brief.rules.is_secret(path) {
        return Err(format!("{path} was not read: {}.", Forbidden::Secret).into());
    }
    let project = desk.work.project.masked();
    if !project.edits.contains_key(path) && !project.base.has(path) {
        return Ok(desk.workshop.read_generated(path));
    }
    if project.size(path)? > MAX_TEXT_BYTES {
        return Err(format!("{path} is over 64 MiB, which is too large to read.").into());
    }
    let Some(content) = project.file(path)? else {
        return Ok(None);
    };
    let text = content
        .text()
        .ok_or_else(|| format!("{path} is a binary file."))?;
    Ok(Some(text))
}

/// For a path that is no file.
fn what_is_there(project: &Project, path: &RelPath) -> Result<String, ToolError> {
    if project.paths().any(|other| other.is_within(path.as_str())) {
        return Ok(listing(project, path.as_str()));
    }
    let namesakes = project
        .paths()
        .filter(|other| other.file_name().eq_ignore_ascii_case(path.file_name()));
    Err(match text::list(namesakes, 5).as_str() {
        "" => format!("There is no text file {path}, and links are not followed.").into(),
        others => format!("There is no file {path}, but there is {others}.").into(),
    })
}

fn listing(project: &Project, folder: &str) -> String {
    let inside = project.paths().filter(|path| path.is_within(folder));
    format!("It is a folder, with {}.", text::list(inside, 100))
}

fn line_range(given: Option<Value>) -> Result<Option<RangeInclusive<usize>>, String> {
    let written = match given {
        None => return Ok(None),
        Some(Value::String(written)) => written,
        Some(other) => other.to_string(),
    };
    let bare = written.trim_matches(['[', ']', ' ']);
    if bare.is_empty() {
        return Ok(None);
    }
    let (start, end) = bare.split_once(['-', ':', ',']).unwrap_or((bare, bare));
    let number = |part: &str, default| match part.trim() {
        "" => Ok(default),
        digits => digits.parse::<usize>(),
    };
    match (number(start, 1), number(end, usize::MAX)) {
        (Ok(start), Ok(end)) if start.max(1) <= end => Ok(Some(start.max(1)..=end)),
        _ => Err(format!(
            "lines={} is not a range such as \"1-80\".",
            text::quoted(text::shorten(&written, 40))
        )),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_range_is_read_in_the_forms_that_models_use() {
        for (given, range) in [
            (json!("3-9"), 3..=9),
            (json!([3, 9]), 3..=9),
            (json!("0:9"), 1..=9),
            (json!("3-"), 3..=usize::MAX),
            (json!(3), 3..=3),
        ] {
            assert_eq!(line_range(Some(given)), Ok(Some(range)));
        }
        assert!(
            line_range(Some(json!("9-1")))
                .unwrap_err()
                .contains("not a range")
        );
    }
}
