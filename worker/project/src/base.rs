//! The frozen files that a job starts from.

use std::sync::Arc;

use agentloop_files::snapshot::{Manifest, Tree};
use agentloop_proto::Result;
use agentloop_spec::RelPath;

use crate::content::Content;
use crate::edits::Edits;

/// Cheap to clone.
#[derive(Clone)]
pub struct Base {
    pub tree: Tree,
    pub manifest: Arc<Manifest>,
}

impl Base {
    pub fn new(tree: Tree) -> Result<Self> {
        let manifest = Arc::new(tree.manifest()?);
        Ok(Self { tree, manifest })
    }

    /// A file, a link or an empty folder.
    pub fn content(&self, path: &RelPath) -> Result<Option<Content>> {
        let Some(entry) = self.manifest.get(path.as_str()) else {
            return Ok(None);
        };
        Ok(Some(Content {
            bytes: self.tree.read(entry.id)?.into(),
            mode: entry.mode,
        }))
    }

    pub fn has(&self, path: &RelPath) -> bool {
        self.manifest.get(path.as_str()).is_some()
    }

    /// All of it in memory, to be laid over other files.
    pub fn to_edits(&self) -> Result<Edits> {
        let mut edits = Edits::new();
        for (path, _) in self.manifest.entries() {
            edits.insert(path.clone(), self.content(path)?);
        }
        Ok(edits)
    }
}
