//! Reading a snapshot.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use agentloop_disk as disk;
use agentloop_proto::{Error, Result, v1};
use agentloop_spec::RelPath;
use rayon::prelude::*;

use crate::snapshot::frozen::{Freezer, Origin};
use crate::snapshot::manifest::Manifest;
use crate::snapshot::object::{Entry, Mode, ObjectId, Objects, parse_listing, with_content};

#[derive(Clone)]
pub struct Tree {
    objects: Arc<dyn Objects>,
    root: ObjectId,
}

/// From a regular file's bytes in a snapshot to those on disk.
type Convert<'a> = dyn for<'b> Fn(&RelPath, &'b [u8]) -> Cow<'b, [u8]> + Sync + 'a;

/// What stands at a path.
#[derive(Debug, PartialEq, Eq)]
pub enum Located {
    Found(Entry),
    Missing,
    /// A file or link stands where one of the path's folders would be.
    Blocked(String, Mode),
    /// The path, or one of its folders, exists with other letter case, spelled as given here.
    OtherCase(String),
}

impl Tree {
    pub fn new(store: impl Objects + 'static, snapshot: &v1::Snapshot) -> Result<Self> {
        Ok(Self {
            objects: Arc::new(store),
            root: snapshot.tree.parse()?,
        })
    }

    pub fn in_memory<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut freezer = Freezer::default();
        for (path, content) in files {
            let entry = Entry {
                id: ObjectId::of_file(content.as_bytes()),
                mode: Mode::File,
            };
            let path = RelPath::try_from(path.to_owned()).map_err(Error::bad_input)?;
            freezer.add(path, entry, Origin::Bytes(content.into()));
        }
        Ok(Self::of_frozen(freezer))
    }

    fn of_frozen(freezer: Freezer) -> Self {
        let frozen = freezer.finish();
        Self {
            root: frozen.root,
            objects: Arc::new(frozen),
        }
    }

    /// This tree, whose manifest is given, with other bytes in some files. The store is unchanged.
    pub fn with_contents(&self, manifest: &Manifest, new: BTreeMap<RelPath, Vec<u8>>) -> Self {
        let mut freezer = self.freezer_with(manifest, |path| !new.contains_key(path));
        for (path, bytes) in new {
            if let Some(entry) = manifest.get(path.as_str()) {
                let id = ObjectId::of_file(&bytes);
                freezer.add(path, Entry { id, ..entry }, Origin::Bytes(bytes));
            }
        }
        Self::of_frozen(freezer)
    }

    /// The start of another snapshot, with some entries of this tree, whose manifest is given.
    pub fn freezer_with(&self, manifest: &Manifest, is_kept: impl Fn(&RelPath) -> bool) -> Freezer {
        let mut freezer = Freezer::default();
        for (path, entry) in manifest.entries().iter().filter(|(path, _)| is_kept(path)) {
            if entry.mode == Mode::Folder {
                freezer.add_empty_folder(path.clone());
            } else {
                freezer.add(path.clone(), *entry, Origin::Shared(self.objects.clone()));
            }
        }
        freezer
    }

    /// Another tree in the same store.
    pub fn with_root(&self, root: ObjectId) -> Self {
        Self {
            objects: self.objects.clone(),
            root,
        }
    }

    pub fn id(&self) -> ObjectId {
        self.root
    }

    pub fn read(&self, id: ObjectId) -> Result<Vec<u8>> {
        self.with_content(id, <[u8]>::to_vec)
    }

    /// Reads an object without copying it. `look` must not read another.
    pub fn with_content<T>(&self, id: ObjectId, look: impl FnOnce(&[u8]) -> T) -> Result<T> {
        with_content(&*self.objects, id, look)
    }

    pub fn size(&self, id: ObjectId) -> Result<u64> {
        self.objects.size(id)
    }

    /// The entries of one folder.
    pub fn children(&self, folder: ObjectId) -> Result<Vec<(String, Entry)>> {
        self.with_content(folder, parse_listing)?
            .ok_or_else(|| Error::failed(format!("the frozen folder {folder} is damaged")))
    }

    /// The entry of a path, or of the top for an empty one.
    pub fn locate(&self, path: &str) -> Result<Located> {
        let mut here = Entry {
            id: self.root,
            mode: Mode::Folder,
        };
        let mut walked = String::new();
        for name in path.split('/').filter(|name| !name.is_empty()) {
            if here.mode != Mode::Folder {
                return Ok(Located::Blocked(
                    walked.trim_end_matches('/').into(),
                    here.mode,
                ));
            }
            let children = self.children(here.id)?;
            let Some((_, entry)) = children.iter().find(|(child, _)| child == name) else {
                let lower = name.to_lowercase();
                let twin = children
                    .iter()
                    .find(|(child, _)| child.to_lowercase() == lower);
                return Ok(match twin {
                    Some((child, _)) => Located::OtherCase(walked + child),
                    None => Located::Missing,
                });
            };
            here = *entry;
            walked = format!("{walked}{name}/");
        }
        Ok(Located::Found(here))
    }

    pub fn entry(&self, path: &str) -> Result<Option<Entry>> {
        match self.locate(path)? {
            Located::Found(entry) => Ok(Some(entry)),
            _ => Ok(None),
        }
    }

    /// The content of a regular file.
    pub fn file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.entry(path)? {
            Some(entry) if entry.mode.is_file() => Ok(Some(self.read(entry.id)?)),
            _ => Ok(None),
        }
    }

    pub fn manifest(&self) -> Result<Manifest> {
        let mut entries = Vec::new();
        self.collect(self.root, "", &mut entries)?;
        Ok(Manifest::new(entries))
    }

    fn collect(
        &self,
        folder: ObjectId,
        prefix: &str,
        entries: &mut Vec<(RelPath, Entry)>,
    ) -> Result<()> {
        for (name, entry) in self.children(folder)? {
            let path = RelPath::try_from([prefix, &name].concat()).map_err(Error::failed)?;
            let before = entries.len();
            if entry.mode == Mode::Folder {
                self.collect(entry.id, &format!("{path}/"), entries)?;
            }
            // A folder is listed only if nothing in it was.
            if entries.len() == before {
                entries.push((path, entry));
            }
        }
        Ok(())
    }

    /// Creates entries under `top`, where none of them exists yet and no link is in the way.
    pub fn write_out(&self, entries: &[(RelPath, Entry)], top: &Path) -> Result<()> {
        self.write_out_converted(entries, top, &|_, stored| stored.into())
    }

    pub fn write_out_converted(
        &self,
        entries: &[(RelPath, Entry)],
        top: &Path,
        convert: &Convert,
    ) -> Result<()> {
        if cfg!(windows)
            && let Some(why) = entries.iter().find_map(|(path, _)| path.windows_problem())
        {
            return Err(Error::refused(format!(
                "{why}. Rename it, or run the job on another system"
            )));
        }
        // One folder to a thread, because the kernel locks a folder while it adds a name.
        let folders: Vec<_> = entries
            .chunk_by(|(first, _), (second, _)| first.folder() == second.folder())
            .collect();
        disk::create_folder(top)?;
        let written = folders
            .par_iter()
            .try_for_each(|siblings| self.write_siblings(siblings, top, convert));
        if written.is_err()
            && cfg!(any(windows, target_os = "macos"))
            && let Some((one, other)) = case_twins(entries)
        {
            return Err(Error::refused(format!(
                "{one} and {other} differ only in letter case, so this disk cannot hold both. \
                 Rename one, or run the job on Linux"
            )));
        }
        written
    }

    fn write_siblings(
        &self,
        siblings: &[(RelPath, Entry)],
        top: &Path,
        convert: &Convert,
    ) -> Result<()> {
        let (first, _) = &siblings[0];
        disk::create_folder(first.under(top).parent().unwrap_or(top))?;
        for (path, entry) in siblings {
            self.with_content(entry.id, |stored| {
                let content = if entry.mode.is_file() {
                    convert(path, stored)
                } else {
                    Cow::from(stored)
                };
                entry.mode.create(&path.under(top), &content)
            })??;
        }
        Ok(())
    }
}

/// An entry, and another entry or a folder that has its name in another letter case.
fn case_twins(entries: &[(RelPath, Entry)]) -> Option<(&str, &str)> {
    let paths = || entries.iter().map(|(path, _)| path);
    let by_lower_case: HashMap<_, _> = paths()
        .map(|path| (path.as_str().to_lowercase(), path.as_str()))
        .collect();
    paths()
        .flat_map(|path| path.ancestors().chain([path.as_str()]))
        .find_map(|name| {
            let twin = *by_lower_case.get(&name.to_lowercase())?;
            (twin != name).then_some((name, twin))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_out(names: &[&str]) -> Result<()> {
        let tree = Tree::in_memory(names.iter().map(|name| (*name, "text")))?;
        let folder = tempfile::tempdir().unwrap();
        tree.write_out(tree.manifest()?.entries(), folder.path())
    }

    #[test]
    fn a_file_whose_own_name_looks_like_a_short_name_is_written() {
        write_out(&["old~1.txt"]).unwrap();
    }

    #[test]
    fn names_that_differ_only_in_case_are_written_or_named() {
        for (names, pair) in [
            (["a/NOTE", "a/note"], "a/NOTE and a/note differ"),
            (["Build", "build/x"], "build and Build differ"),
        ] {
            match write_out(&names) {
                Ok(()) if cfg!(windows) => panic!("{names:?} cannot both be there"),
                Ok(()) => {}
                Err(error) => assert!(error.message.starts_with(pair), "{error}"),
            }
        }
    }
}
