//! Kinds of files and of changes. The facts are in `kinds.toml`, which explains each key.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_rules::manifests::{self, Leaf};
use agentloop_spec::{Globs, RelPath};
use serde::Deserialize;

use crate::pattern::pattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kinds {
    source: Files,
    prose: Files,
    lock_files: Files,
    expected: Files,
    pub settings: Vec<Rule>,
    pub switches: Vec<Switch>,
    pub dependencies: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(from = "Vec<String>")]
struct Files(Globs);

impl From<Vec<String>> for Files {
    fn from(patterns: Vec<String>) -> Self {
        Self(Globs::forbidding(&patterns))
    }
}

/// Some changes to some files.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    files: Files,
    #[serde(default)]
    keys: Vec<String>,
    #[serde(default)]
    all_but: Vec<String>,
    #[serde(default)]
    lists: Vec<String>,
    removes: Option<String>,
    adds: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    pub does: String,
    pub pattern: String,
    pub with: Option<String>,
    /// It names a variable, so it counts in a string too, and is fine in a test.
    #[serde(default)]
    pub is_about_environment: bool,
}

pub static KINDS: LazyLock<Kinds> =
    LazyLock::new(|| toml::from_str(include_str!("kinds.toml")).expect("kinds.toml is valid"));

pub fn is_source(path: &RelPath) -> bool {
    KINDS.source.0.matches(path)
}

pub fn is_prose(path: &RelPath) -> bool {
    KINDS.prose.0.matches(path) && !is_source(path)
}

pub fn is_lock_file(path: &RelPath) -> bool {
    KINDS.lock_files.0.matches(path)
}

pub fn is_named_as_expected(path: &RelPath) -> bool {
    KINDS.expected.0.matches(path) && !is_source(path)
}

/// What an edit has done to a file, as far as a rule is concerned.
#[derive(Default)]
pub struct Difference {
    pub gone: Vec<Leaf>,
    pub come: Vec<Leaf>,
}

impl Rule {
    pub fn is_about(&self, path: &RelPath) -> bool {
        self.files.0.matches(path)
    }

    /// `None` if the edit to this file is not of the rule's kind.
    pub fn difference(
        &'static self,
        project: &Project,
        path: &RelPath,
    ) -> Result<Option<Difference>> {
        if !self.is_about(path) {
            return Ok(None);
        }
        let before = project.unedited().text(path)?;
        let after = project.text(path)?;
        let old = self.leaves(path, before.as_deref());
        let new = self.leaves(path, after.as_deref());
        let mut difference = Difference {
            gone: old.difference(&new).cloned().collect(),
            come: new.difference(&old).cloned().collect(),
        };
        let is_listed = |leaf: &Leaf| leaf.is_under(&self.lists);
        difference
            .gone
            .retain(|leaf| is_listed(leaf) || self.covers(leaf, &self.removes));
        difference.come.retain(|leaf| {
            (is_listed(leaf) && leaf.value.starts_with('!')) || self.covers(leaf, &self.adds)
        });
        if difference.gone.is_empty() && difference.come.is_empty() {
            return Ok(None);
        }
        Ok(Some(difference))
    }

    fn has_keys(&self) -> bool {
        !self.keys.is_empty() || !self.all_but.is_empty()
    }

    /// The values of a manifest, or else the lines of a file.
    fn leaves(&self, path: &RelPath, text: Option<&str>) -> BTreeSet<Leaf> {
        let Some(text) = text else {
            return BTreeSet::new();
        };
        if self.has_keys() {
            // One that does not parse sets nothing.
            return manifests::leaves(path, text).unwrap_or_default();
        }
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        lines.map(Leaf::line).collect()
    }

    fn covers(&self, leaf: &Leaf, line_pattern: &'static Option<String>) -> bool {
        if let Some(source) = line_pattern {
            pattern(source).is_match(&leaf.value)
        } else if !self.all_but.is_empty() {
            !leaf.is_under(&self.all_but)
        } else if !self.keys.is_empty() {
            leaf.is_under(&self.keys)
        } else {
            true
        }
    }
}
