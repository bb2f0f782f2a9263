//! The checks that look at a file.

use agentloop_project::{Content, Project};
use agentloop_proto::Result;
use agentloop_rules::generated_folders;
use agentloop_spec::{CheckKind, Needle, RelPath};
use agentloop_workspace::Workspace;
use regex::bytes::RegexBuilder;

/// The files as a run of the checks finds them.
pub struct Files<'a> {
    pub workspace: &'a Workspace<'a>,
    pub project: &'a Project,
    /// An earlier check was a build or a program, whose files may be checked. What appears as a
    /// side effect of tests may not, since it is not delivered.
    pub follows_program: bool,
}

impl Files<'_> {
    /// Why a check of a file fails, if it does.
    pub fn fault(&self, kind: &CheckKind) -> Result<Option<String>> {
        Ok(match kind {
            CheckKind::Command(_) => None,
            CheckKind::FileExists(path) if self.exists(path) => None,
            CheckKind::FileExists(path) => Some(format!("{path} does not exist")),
            CheckKind::FileContains(path, needle) => match self.file(path)? {
                Some(content) if contains(&content, needle) => None,
                Some(_) => Some(format!("it is not so that {kind}")),
                None => Some(format!("{path} does not exist")),
            },
        })
    }

    fn is_side_effect(&self, path: &RelPath) -> bool {
        let is_built = self.follows_program || generated_folders(path).next().is_some();
        !is_built && !self.workspace.had(path)
    }

    fn exists(&self, path: &RelPath) -> bool {
        if self.is_side_effect(path) {
            return false;
        }
        match self.project.edits.get(path) {
            Some(edited) => edited.is_some(),
            None => self.workspace.has(path),
        }
    }

    /// A project file is judged as it would be delivered, whatever an earlier check did to it.
    fn file(&self, path: &RelPath) -> Result<Option<Content>> {
        if self.is_side_effect(path) {
            return Ok(None);
        }
        let is_as_in_base =
            self.project.base.has(path) && !self.workspace.is_changed_by_setup(path);
        if is_as_in_base || self.project.edits.contains_key(path) {
            return self.project.file(path);
        }
        Ok(self
            .workspace
            .read(path)
            .filter(|content| content.mode.is_file()))
    }
}

/// A binary file is searched as bytes.
fn contains(content: &Content, needle: &Needle) -> bool {
    match (content.text(), needle) {
        (Some(text), Needle::Text(wanted)) => text.contains(wanted),
        (Some(text), Needle::Regex(regex)) => regex.is_match(&text),
        (None, Needle::Text(wanted)) => matches_bytes(&regex::escape(wanted), &content.bytes),
        (None, Needle::Regex(regex)) => matches_bytes(regex.as_str(), &content.bytes),
    }
}

fn matches_bytes(pattern: &str, bytes: &[u8]) -> bool {
    let built = RegexBuilder::new(pattern).multi_line(true).build();
    built.is_ok_and(|regex| regex.is_match(bytes))
}
