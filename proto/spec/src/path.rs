//! Paths inside a workspace.

use std::borrow::Borrow;
use std::fmt;
use std::path::{Path, PathBuf};

use agentloop_text as text;
use serde::{Deserialize, Serialize};

const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// A relative path with `/` between its names, none of which is empty, `.` or `..`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RelPath(Box<str>);

impl RelPath {
    /// A path as a person or a model writes it. It must be valid on every OS.
    pub fn portable(text: &str) -> Result<Self, String> {
        let slashed = text.replace('\\', "/");
        let names: Vec<_> = slashed
            .split('/')
            .filter(|name| !matches!(*name, "" | "."))
            .collect();
        let is_at_home = slashed == "~/" || matches!(names[..], ["~", _, ..]);
        if slashed.starts_with('/') || is_at_home || slashed.get(1..3) == Some(":/") {
            return Err("it is absolute; give a path relative to the project".into());
        }
        let path = Self::try_from(names.join("/"))?;
        if path.0.len() > MAX_PATH_BYTES || path.names().any(|name| name.len() > MAX_NAME_BYTES) {
            return Err("it is too long".into());
        }
        let short_name = path.names().find(|name| is_short_name(name));
        match path.windows_problem().or(short_name.map(invalid_name)) {
            Some(problem) => Err(problem),
            None => Ok(path),
        }
    }

    /// Why Windows cannot have a file at this path.
    pub fn windows_problem(&self) -> Option<String> {
        let name = self.names().find(|name| !valid_on_windows(name));
        name.map(invalid_name)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn names(&self) -> std::str::Split<'_, char> {
        self.0.split('/')
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// The file's name up to its first dot.
    pub fn stem(&self) -> &str {
        self.file_name()
            .split('.')
            .find(|part| !part.is_empty())
            .unwrap_or_default()
    }

    pub fn extension(&self) -> &str {
        self.file_name()
            .rsplit_once('.')
            .map_or("", |(_, extension)| extension)
    }

    /// The folder that holds it; empty at the top.
    pub fn folder(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// The folders above it, outermost first, without the top.
    pub fn ancestors(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.match_indices('/').map(|(at, _)| &self.0[..at])
    }

    /// Whether it is `other` or lies under it.
    pub fn is_within(&self, other: &str) -> bool {
        match self.0.strip_prefix(other) {
            Some(rest) => other.is_empty() || rest.is_empty() || rest.starts_with('/'),
            None => false,
        }
    }

    /// Follows `relative`, which may hold `..`, from `folder`. `None` if that names no file inside
    /// the project.
    pub fn resolve(folder: &str, relative: &str) -> Option<Self> {
        let mut names = Vec::new();
        for name in folder.split('/').chain(relative.split(['/', '\\'])) {
            match name {
                "" | "." => {}
                ".." => {
                    names.pop()?;
                }
                name => names.push(name),
            }
        }
        Self::try_from(names.join("/")).ok()
    }

    pub fn under(&self, top: &Path) -> PathBuf {
        let mut path = top.to_owned();
        path.extend(self.names());
        path
    }
}

fn invalid_name(name: &str) -> String {
    format!("the name {} is invalid on Windows", text::quoted(name))
}

fn before_first_dot(name: &str) -> &str {
    name.split('.').next().unwrap_or(name).trim_end()
}

/// A name such as GIT~1 may be a file's own, but on Windows it may also lead to another file.
fn is_short_name(name: &str) -> bool {
    let stem = before_first_dot(name);
    let number = stem.rsplit_once('~').map(|(_, number)| number);
    stem.len() <= 8 && number.is_some_and(|number| number.parse::<u32>().is_ok())
}

fn valid_on_windows(name: &str) -> bool {
    let stem = before_first_dot(name).to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    let is_device = matches!(&*stem, "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$")
        || port
            .is_some_and(|number| number.chars().count() == 1 && "123456789¹²³".contains(number));
    let has_bad_character = name.contains(|c: char| c.is_control() || r#"<>:"|?*\"#.contains(c));
    !(is_device || has_bad_character || name.ends_with(['.', ' ']))
}

/// A path as it already exists in someone's files.
impl TryFrom<String> for RelPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text
            .split('/')
            .find(|name| matches!(*name, "" | "." | "..") || name.contains('\0'))
        {
            Some("..") => Err("it has \"..\" in it; paths stay inside the project".into()),
            Some(_) => Err("it names no file".into()),
            None => Ok(Self(text.into())),
        }
    }
}

impl Borrow<str> for RelPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Component;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn paths_that_escape_or_break_on_windows_are_refused() {
        let bad = [
            "",
            ".",
            "../x",
            "a/../../x",
            "/etc/x",
            r"C:\x",
            r"\\host\x",
            "~/x",
            "./~/x",
            "nul",
            "a/COM1.txt",
            "x.py:s",
        ];
        for text in bad
            .into_iter()
            .chain(["a./b", "a /b", "a?", "GIT~1/config", "a\nb", "c:x"])
        {
            assert!(RelPath::portable(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn ordinary_spellings_are_tidied() {
        for (text, tidy) in [
            ("./a//b.py", "a/b.py"),
            (r"ราคา\my file.py", "ราคา/my file.py"),
            ("com10", "com10"),
        ] {
            assert_eq!(RelPath::portable(text).unwrap().as_str(), tidy);
        }
    }

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn an_accepted_path_stays_inside_and_is_stable(
            text in r"([./\\: ~]|\.\.|nul|[a-cก]){0,12}",
        ) {
            if let Ok(path) = RelPath::portable(&text) {
                let placed = path.under(Path::new("top"));
                prop_assert!(placed.components().all(|part| matches!(part, Component::Normal(_))));
                let again = RelPath::portable(path.as_str());
                prop_assert_eq!(again, Ok(path));
            }
        }
    }
}
