//! A project, with a note of which of its edits are not the model's own.

use std::collections::BTreeMap;

use agentloop_files::snapshot::ObjectId;
use agentloop_project::{Content, Project};
use agentloop_spec::RelPath;
use serde::{Deserialize, Serialize};

#[derive(Clone)]
pub struct Draft {
    pub project: Project,
    pub generated: Generated,
}

/// A generator that ran again over its own output would pile a second migration on an abandoned
/// first. So what `fix` and `refresh` made is taken back before they next run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Generated {
    pub(crate) by_fix: Made,
    pub(crate) by_refresh: Made,
}

/// Files that the model had not touched, each with the id of what a command made of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Made(BTreeMap<RelPath, Option<String>>);

fn id_of(content: &Option<Content>) -> Option<String> {
    let content = content.as_ref()?;
    Some(ObjectId::of_file(&content.bytes).to_string())
}

impl Made {
    pub fn between(before: &Project, after: &Project) -> Self {
        let new = after
            .edits
            .iter()
            .filter(|(path, _)| !before.edits.contains_key(*path));
        Self(
            new.map(|(path, content)| (path.clone(), id_of(content)))
                .collect(),
        )
    }

    /// A file that the model has changed since is the model's, and stays.
    pub fn take_back(&mut self, project: &mut Project) {
        for (path, made) in std::mem::take(&mut self.0) {
            if project
                .edits
                .get(&path)
                .is_some_and(|now| id_of(now) == made)
            {
                project.edits.remove(&path);
            }
        }
    }
}
