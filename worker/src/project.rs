//! The files as the model knows them: the frozen base with the accepted edits on top. Nothing here touches the disk,
//! so no link and nothing that a check did can show through.

use std::{collections::BTreeMap, sync::Arc};

use agentloop_proto::{
    Error, RelPath, Result, digest,
    snapshot::{Manifest, Mode, ObjectId, Tree},
    v1,
};

use crate::edits::Document;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Content {
    pub bytes: Arc<[u8]>,
    pub mode: Mode,
}

impl Content {
    /// Empty for a missing or binary file.
    pub fn text_of(content: Option<Self>) -> String {
        content.and_then(|content| Document::read(&content.bytes)).map(|document| document.text()).unwrap_or_default()
    }
}

/// Files that differ from the base. `None` is a deleted file.
pub type Edits = BTreeMap<RelPath, Option<Content>>;

#[derive(Clone)]
pub struct Base {
    pub tree: Tree,
    pub manifest: Arc<Manifest>,
}

impl Base {
    pub fn new(tree: Tree) -> Result<Self> {
        Ok(Self { manifest: Arc::new(tree.manifest()?), tree })
    }

    pub fn content(&self, path: &RelPath) -> Result<Option<Content>> {
        let read = |entry: agentloop_proto::snapshot::Entry| {
            Ok(Content { bytes: self.tree.read(entry.id)?.into(), mode: entry.mode })
        };
        self.manifest.get(path.as_str()).map(read).transpose()
    }

    pub fn has(&self, path: &RelPath) -> bool {
        self.manifest.get(path.as_str()).is_some()
    }
}

#[derive(Clone)]
pub struct Project {
    pub base: Base,
    pub edits: Edits,
}

impl Project {
    pub fn new(base: Base) -> Self {
        Self { base, edits: Edits::new() }
    }

    /// A regular file as it stands now.
    pub fn file(&self, path: &RelPath) -> Result<Option<Content>> {
        let content = self.edits.get(path).cloned().map_or_else(|| self.base.content(path), Ok)?;
        Ok(content.filter(|content| content.mode.is_file()))
    }

    /// The regular files as they stand now.
    pub fn paths(&self) -> impl Iterator<Item = &RelPath> {
        let edited = self.edits.iter().filter(|(_, content)| content.is_some()).map(|(path, _)| path);
        self.base.manifest.files().filter(|path| !self.edits.contains_key(*path)).chain(edited)
    }

    /// A file that is back to how the base has it is no edit.
    pub fn set(&mut self, path: RelPath, content: Option<Content>) {
        let now = content.as_ref().map(|content| ObjectId::of_file(&content.bytes));
        if now == self.base.manifest.get(path.as_str()).map(|entry| entry.id) {
            self.edits.remove(&path);
        } else {
            self.edits.insert(path, content);
        }
    }

    /// Equal for equal trees.
    pub fn fingerprint(&self) -> String {
        let line = |(path, content): (&RelPath, &Option<Content>)| {
            format!("{path}\0{:?}\0", content.as_ref().map(|content| ObjectId::of_file(&content.bytes).to_string()))
        };
        digest(self.edits.iter().map(line).collect::<String>())
    }
}

/// The paths at which two sets of edits differ.
pub fn differences<'a>(ours: &'a Edits, theirs: &'a Edits) -> impl Iterator<Item = &'a RelPath> {
    let only_theirs = theirs.keys().filter(|path| !ours.contains_key(*path));
    ours.iter().filter(|(path, content)| theirs.get(*path) != Some(content)).map(|(path, _)| path).chain(only_theirs)
}

pub fn edit_to_wire(path: &RelPath, content: Option<&Content>) -> v1::Edit {
    let executable = content.is_some_and(|content| content.mode == Mode::Executable);
    v1::Edit { path: path.to_string(), content: content.map(|content| content.bytes.to_vec()), executable }
}

pub fn edit_from_wire(edit: v1::Edit) -> Result<(RelPath, Option<Content>)> {
    let content = edit.content.map(|bytes| Content { bytes: bytes.into(), mode: Mode::of_file(edit.executable) });
    Ok((RelPath::portable(&edit.path).map_err(Error::failed)?, content))
}
