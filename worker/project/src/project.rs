//! The base with some edits on top.

use agentloop_files::snapshot::{Mode, ObjectId, Tree};
use agentloop_proto::{MAX_EDIT_BYTES, Result, digest};
use agentloop_secrets::Given;
use agentloop_spec::RelPath;

use crate::base::Base;
use crate::content::Content;
use crate::edits::Edits;

/// No edited file can be larger.
pub const MAX_TEXT_BYTES: usize = MAX_EDIT_BYTES;

/// A clone shares the contents of the files, so it is how a change is tried out.
#[derive(Clone)]
pub struct Project {
    pub base: Base,
    /// Only the files that differ from the base.
    pub edits: Edits,
}

impl Project {
    pub fn new(base: Base) -> Self {
        Self {
            base,
            edits: Edits::new(),
        }
    }

    /// A project whose base is these paths with these texts.
    pub fn in_memory<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let tree = Tree::in_memory(files)?;
        Ok(Self::new(Base::new(tree, Given::default())?))
    }

    /// The base alone.
    pub fn unedited(&self) -> Self {
        Self::new(self.base.clone())
    }

    /// The project as a model may see it: the same files and lines, with masks for the secrets.
    pub fn masked(&self) -> Self {
        let mut edits = self.edits.clone();
        for (path, content) in &mut edits {
            if let Some(content) = content {
                *content = self.base.masking.mask_edit(path, content);
            }
        }
        Self {
            base: self.base.masked(),
            edits,
        }
    }

    /// Masks the secrets in any other text that is bound for a model, a log or a notice.
    pub fn hide_secrets(&self, text: &str) -> String {
        self.base.secrets().hide(text)
    }

    /// A regular file as it stands now.
    pub fn file(&self, path: &RelPath) -> Result<Option<Content>> {
        let content = match self.edits.get(path) {
            Some(edited) => edited.clone(),
            None => self.base.content(path)?,
        };
        Ok(content.filter(|content| content.mode.is_file()))
    }

    /// In bytes, without reading the file. 0 if there is none.
    pub fn size(&self, path: &RelPath) -> Result<usize> {
        match (self.edits.get(path), self.base.manifest.get(path.as_str())) {
            (Some(Some(edited)), _) => Ok(edited.bytes.len()),
            (None, Some(entry)) => Ok(self.base.tree.size(entry.id)? as usize),
            _ => Ok(0),
        }
    }

    /// `None` if there is no such file, or if it is binary or over [`MAX_TEXT_BYTES`].
    pub fn text(&self, path: &RelPath) -> Result<Option<String>> {
        if self.size(path)? > MAX_TEXT_BYTES {
            return Ok(None);
        }
        Ok(self.file(path)?.and_then(|content| content.text()))
    }

    /// The regular files as they stand now: those that are as in the base, then the edited ones.
    pub fn paths(&self) -> impl Iterator<Item = &RelPath> {
        let unedited = self
            .base
            .manifest
            .files()
            .filter(|path| !self.edits.contains_key(*path));
        let edited = self.edits.iter().filter(|(_, content)| content.is_some());
        unedited.chain(edited.map(|(path, _)| path))
    }

    /// A file that is back to how the base has it is no edit.
    pub fn set(&mut self, path: RelPath, content: Option<Content>) {
        let is_as_in_base = match (&content, self.base.manifest.get(path.as_str())) {
            (Some(content), Some(entry)) => {
                entry.mode == content.mode && entry.id == ObjectId::of_file(&content.bytes)
            }
            (None, None) => true,
            _ => false,
        };
        if is_as_in_base {
            self.edits.remove(&path);
        } else {
            self.edits.insert(path, content);
        }
    }

    /// Equal for equal files.
    pub fn fingerprint(&self) -> String {
        let mut listing = String::new();
        for (path, content) in &self.edits {
            let id = content
                .as_ref()
                .map(|content| ObjectId::of_file(&content.bytes).to_string());
            listing += &format!("{path}\0{id:?}\0");
            if content
                .as_ref()
                .is_some_and(|content| content.mode == Mode::Executable)
            {
                listing += "executable\0";
            }
        }
        digest(listing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_that_is_taken_back_leaves_no_trace() {
        let mut project = Project::in_memory([("a.py", "a\n")]).unwrap();
        let untouched = project.fingerprint();
        let old = RelPath::portable("a.py").unwrap();
        let new = RelPath::portable("b.py").unwrap();

        project.set(old.clone(), None);
        project.set(new.clone(), Some(Content::file("b\n")));
        assert_eq!(project.paths().collect::<Vec<_>>(), [&new]);
        assert_ne!(project.fingerprint(), untouched);

        project.set(old, Some(Content::file("a\n")));
        project.set(new, None);
        assert!(project.edits.is_empty());
        assert_eq!(project.fingerprint(), untouched);
    }
}
