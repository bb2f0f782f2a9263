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
pub struct Globs(Gitignore);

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
        Self(build(patterns, ignore_case).expect("patterns are checked when they are read"))
    }

    /// Whether the list names the file or a folder above it.
    pub fn matches(&self, path: &RelPath) -> bool {
        if self.0.is_empty() {
            return false;
        }
        self.0
            .matched_path_or_any_parents(format!("./{path}"), false)
            .is_ignore()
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
