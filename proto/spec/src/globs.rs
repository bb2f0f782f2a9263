//! Lists of globs that read as in `.gitignore`.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{GlobList, RelPath};
use agentloop_text as text;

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

    /// Checks a pattern, and respells the forms that would otherwise match nothing in silence.
    pub(crate) fn tidy(written: &str) -> Result<String, String> {
        let (sign, pattern) = written
            .trim()
            .strip_prefix('!')
            .map_or(("", written.trim()), |rest| ("!", rest));
        let escapes_bracket = pattern.contains(r"\[") && pattern.contains(r"\]");
        let pattern = if escapes_bracket {
            pattern.into()
        } else {
            pattern.replace('\\', "/")
        };
        let pattern = match pattern.strip_prefix("./") {
            _ if matches!(&*pattern, "." | "./" | "/") => "**".into(),
            Some(anchored) => format!("/{anchored}"),
            None if pattern.starts_with('#') => format!("\\{pattern}"),
            None => pattern,
        };
        let leaves = pattern.split('/').any(|name| name == "..") || pattern.get(1..3) == Some(":/");
        if pattern.is_empty() || leaves || pattern.contains(char::is_control) {
            return Err(format!(
                "{written} can match nothing. A glob starts at the project's top, as in \"src/**\"",
                written = text::quoted(written)
            ));
        }
        let tidy = format!("{sign}{pattern}");
        build(std::slice::from_ref(&tidy), true).map_err(|error| {
            format!(
                "{written} is not a valid glob: {error}",
                written = text::quoted(written)
            )
        })?;
        Ok(tidy)
    }

    /// Whether the list names the file or a folder above it.
    pub fn matches(&self, path: &RelPath) -> bool {
        !self.0.is_empty()
            && self
                .0
                .matched_path_or_any_parents(format!("./{path}"), false)
                .is_ignore()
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
