//! Lists of globs that read as in `.gitignore`.

use agentloop_text as text;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::path::RelPath;

/// Patterns that read as in `.gitignore`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
#[schemars(inline)]
pub struct GlobList(Vec<String>);

impl TryFrom<Vec<String>> for GlobList {
    type Error = String;

    fn try_from(written: Vec<String>) -> Result<Self, String> {
        let patterns = written.iter().map(|pattern| tidy(pattern));
        Ok(Self(patterns.collect::<Result<_, _>>()?))
    }
}

impl GlobList {
    pub fn patterns(&self) -> &[String] {
        &self.0
    }
}

/// Patterns that are ready to be matched.
#[derive(Debug, Clone)]
pub struct Globs(
    /// One, unless the list is too long to be compiled at once.
    Vec<Gitignore>,
);

impl Globs {
    /// Ignores letter case on every OS, so that no spelling gets past it.
    pub fn forbidding(patterns: &[String]) -> Self {
        Self::new(patterns, true)
    }

    /// Ignores letter case on Windows.
    pub fn allowing(list: Option<&GlobList>) -> Self {
        Self::new(list.map_or(&[], GlobList::patterns), cfg!(windows))
    }

    pub fn new(patterns: &[String], ignore_case: bool) -> Self {
        let built = build(patterns, ignore_case);
        if built.is_ok() || patterns.len() == 1 {
            return Self(vec![
                built.expect("each pattern is checked when it is read"),
            ]);
        }
        let (first, second) = patterns.split_at(patterns.len() / 2);
        Self(
            [first, second]
                .map(|half| Self::new(half, ignore_case).0)
                .concat(),
        )
    }

    /// Whether the list names the file or a folder above it.
    pub fn matches(&self, path: &RelPath) -> bool {
        if self.0.iter().all(Gitignore::is_empty) {
            return false;
        }
        // The nearest place that any pattern names decides, and there the last pattern.
        let folders = path
            .ancestors()
            .rev()
            .chain([""])
            .map(|folder| (folder, true));
        for (place, is_folder) in [(path.as_str(), false)].into_iter().chain(folders) {
            for part in self.0.iter().rev() {
                let found = part.matched(format!("./{place}"), is_folder);
                if !found.is_none() {
                    return found.is_ignore();
                }
            }
        }
        false
    }
}

/// Checks a pattern, and gives it as it is to be matched.
fn tidy(written: &str) -> Result<String, String> {
    let shown = text::quoted(written);
    let trimmed = written.trim();
    let sign = if trimmed.starts_with('!') { "!" } else { "" };
    let pattern = respell(&trimmed[sign.len()..]);
    let leaves_project =
        pattern.split('/').any(|name| name == "..") || pattern.get(1..3) == Some(":/");
    if pattern.is_empty() || leaves_project || pattern.contains(char::is_control) {
        return Err(format!(
            "{shown} can match nothing. A glob starts at the project's top, as in \"src/**\""
        ));
    }
    let pattern = format!("{sign}{pattern}");
    match build(std::slice::from_ref(&pattern), true) {
        Ok(_) => Ok(pattern),
        Err(error) => Err(format!("{shown} is not a valid glob: {error}")),
    }
}

/// Rewrites the forms that would otherwise match nothing in silence.
fn respell(pattern: &str) -> String {
    let escapes_brackets = pattern.contains(r"\[") && pattern.contains(r"\]");
    let pattern = if escapes_brackets {
        pattern.into()
    } else {
        pattern.replace('\\', "/")
    };
    if matches!(pattern.as_str(), "." | "./" | "/") {
        "**".into()
    } else if let Some(from_top) = pattern.strip_prefix("./") {
        format!("/{from_top}")
    } else if pattern.starts_with('#') {
        format!("\\{pattern}")
    } else {
        pattern
    }
}

fn build(patterns: &[String], ignore_case: bool) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(".");
    builder
        .case_insensitive(ignore_case)?
        .allow_unclosed_class(false);
    for pattern in patterns {
        builder.add_line(None, pattern)?;
    }
    builder.build()
}
