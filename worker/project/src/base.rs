//! The frozen files that a job starts from.

use std::sync::Arc;

use agentloop_files::snapshot::{Manifest, Tree};
use agentloop_proto::Result;
use agentloop_secrets::{Given, Secrets};
use agentloop_spec::RelPath;

use crate::content::Content;
use crate::edits::Edits;
use crate::masking::Masking;

/// Cheap to clone.
#[derive(Clone)]
pub struct Base {
    pub tree: Tree,
    pub manifest: Arc<Manifest>,
    pub(crate) masking: Arc<Masking>,
}

impl Base {
    /// Reads the files for their secrets. `given` are those that the job has from elsewhere.
    pub fn new(tree: Tree, given: Given) -> Result<Self> {
        Self::reading(tree, given, None)
    }

    /// Reads only `suspects`, if given: the [`Self::masked_files`] of a base of the same tree and secrets.
    pub fn reading(tree: Tree, given: Given, suspects: Option<&[RelPath]>) -> Result<Self> {
        let manifest = Arc::new(tree.manifest()?);
        let masking = Arc::new(Masking::of(&tree, &manifest, given, suspects)?);
        Ok(Self {
            tree,
            manifest,
            masking,
        })
    }

    /// A file, a link or an empty folder.
    pub fn content(&self, path: &RelPath) -> Result<Option<Content>> {
        let Some(entry) = self.manifest.get(path.as_str()) else {
            return Ok(None);
        };
        Ok(Some(Content::of_entry(&self.tree, entry)?))
    }

    pub fn has(&self, path: &RelPath) -> bool {
        self.manifest.get(path.as_str()).is_some()
    }

    pub fn secrets(&self) -> &Arc<Secrets> {
        &self.masking.secrets
    }

    /// The files that hold secrets, with masks in their place.
    pub fn masked_files(&self) -> &Edits {
        &self.masking.files
    }

    pub(crate) fn masked(&self) -> Self {
        Self {
            tree: self.masking.tree.clone(),
            manifest: self.masking.manifest.clone(),
            masking: self.masking.clone(),
        }
    }
}
