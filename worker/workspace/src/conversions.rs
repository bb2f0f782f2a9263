//! Between a project's files, which are as a commit has them, and their bytes in a checkout.

use std::path::Path;

use agentloop_files::attributes::{Attributes, is_attributes_file};
use agentloop_files::snapshot::Entry;
use agentloop_project::{Base, Content, Edits};
use agentloop_proto::Result;
use agentloop_spec::RelPath;

/// The default converts nothing, as is right for a seed folder.
#[derive(Clone, Default)]
pub struct Conversions {
    is_for_repo: bool,
    of_base: Attributes,
    /// The edited `.gitattributes`, and the attributes with them.
    edited_files: Edits,
    current: Attributes,
}

impl Conversions {
    /// For a repo job. A folder has no attributes, and takes the default.
    pub fn new(base: &Base, read_only: &[String]) -> Result<Self> {
        let of_base = Attributes::of_snapshot(&base.tree, &base.manifest, read_only)?;
        Ok(Self {
            is_for_repo: true,
            current: of_base.clone(),
            edited_files: Edits::new(),
            of_base,
        })
    }

    /// Takes up the `.gitattributes` among the edits. Returns the files that it must write again.
    pub fn follow(&mut self, base: &Base, edits: &Edits) -> Vec<RelPath> {
        let mut edited_files = edits.clone();
        edited_files.retain(|path, _| self.is_for_repo && is_attributes_file(path));
        if edited_files == self.edited_files {
            return Vec::new();
        }
        let earlier = std::mem::replace(&mut self.current, self.of_base.clone());
        for (path, content) in &edited_files {
            let bytes = content.as_ref().map_or(&[][..], |content| &content.bytes);
            self.current.set(path.folder(), bytes);
        }
        self.edited_files = edited_files;
        let files = base.manifest.files().chain(edits.keys());
        files
            .filter(|path| earlier.conversion(path) != self.current.conversion(path))
            .cloned()
            .collect()
    }

    pub fn converts(&self, path: &RelPath) -> bool {
        !self.current.conversion(path).changes_nothing()
    }

    /// Creates entries of the base under `top`, as a checkout of the base has them.
    pub fn write_out(&self, base: &Base, entries: &[(RelPath, Entry)], top: &Path) -> Result<()> {
        base.tree
            .write_out_converted(entries, top, &|path, stored| {
                self.of_base.conversion(path).check_out(stored)
            })
    }

    /// A file as a checkout of the job's commit would have it.
    pub fn check_out(&self, base: &Base, edits: &Edits, path: &RelPath) -> Result<Option<Content>> {
        let content = match edits.get(path) {
            Some(edited) => edited.clone(),
            None => base.content(path)?,
        };
        let conversion = self.current.conversion(path);
        let mut content = match content {
            Some(content) if content.mode.is_file() && !conversion.changes_nothing() => content,
            unconverted => return Ok(unconverted),
        };
        if edits.contains_key(path) || conversion != self.of_base.conversion(path) {
            let committed = base.content(path)?.map(|content| content.bytes);
            content.bytes = conversion
                .store(&content.bytes, committed.as_deref())
                .into();
        }
        content.bytes = conversion.check_out(&content.bytes).into();
        Ok(Some(content))
    }

    /// A file that a command wrote, as `git add` would store it.
    pub fn add(&self, base: &Base, path: &RelPath, mut content: Content) -> Result<Content> {
        let conversion = self.current.conversion(path);
        if content.mode.is_file() && !conversion.changes_nothing() {
            let committed = base.content(path)?.map(|content| content.bytes);
            content.bytes = conversion.add(&content.bytes, committed.as_deref()).into();
        }
        Ok(content)
    }
}
