//! Reading a snapshot.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::{Entry, Freezer, Mode, ObjectId, Objects, Origin, Store};
use agentloop_disk as disk;
use agentloop_proto::{Error, Result, v1};
use agentloop_spec::RelPath;

#[derive(Clone)]
pub struct Tree {
    objects: Arc<dyn Objects>,
    root: ObjectId,
}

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
    pub fn new(store: Store, snapshot: &v1::Snapshot) -> Result<Self> {
        Ok(Self {
            objects: Arc::new(store),
            root: snapshot.tree.parse()?,
        })
    }

    pub fn open(stores: &Path, snapshot: &v1::Snapshot) -> Result<Self> {
        Self::new(Store::open(stores, &snapshot.store.parse()?)?, snapshot)
    }

    pub fn in_memory<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut freezer = Freezer::default();
        for (path, content) in files {
            let entry = Entry {
                id: ObjectId::of_file(content.as_bytes()),
                mode: Mode::File,
            };
            freezer.add(
                path.to_owned().try_into().map_err(Error::bad_input)?,
                entry,
                Origin::Bytes(content.into()),
            );
        }
        let frozen = freezer.finish();
        Ok(Self {
            root: frozen.root,
            objects: Arc::new(frozen),
        })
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
        self.objects.read(id)
    }

    /// The entries of one folder.
    pub fn children(&self, folder: ObjectId) -> Result<Vec<(String, Entry)>> {
        parse(&self.read(folder)?)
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
                return Ok(twin.map_or(Located::Missing, |(child, _)| {
                    Located::OtherCase(walked + child)
                }));
            };
            here = *entry;
            walked = format!("{walked}{name}/");
        }
        Ok(Located::Found(here))
    }

    pub fn entry(&self, path: &str) -> Result<Option<Entry>> {
        Ok(if let Located::Found(entry) = self.locate(path)? {
            Some(entry)
        } else {
            None
        })
    }

    /// The content of a regular file.
    pub fn file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.entry(path)?
            .filter(|entry| entry.mode.is_file())
            .map(|entry| self.read(entry.id))
            .transpose()
    }

    pub fn manifest(&self) -> Result<Manifest> {
        let mut entries = Vec::new();
        self.collect(self.root, "", &mut entries)?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Manifest(entries))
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
            if entries.len() == before {
                entries.push((path, entry));
            }
        }
        Ok(())
    }

    /// Creates entries under `top`, where none of them exists yet and no link is in the way.
    pub fn write_out(&self, entries: &[(RelPath, Entry)], top: &Path) -> Result<()> {
        if let Some(why) = entries
            .iter()
            .filter(|_| cfg!(windows))
            .find_map(|(path, _)| path.windows_problem())
        {
            return Err(Error::refused(format!(
                "{why}. Rename it, or run the job on another system"
            )));
        }
        // One folder to a thread, because the kernel locks a folder while it adds a name.
        let folders: Vec<_> = entries
            .chunk_by(|a, b| a.0.folder() == b.0.folder())
            .collect();
        disk::create_folder(top)?;
        folders.par_iter().try_for_each(|siblings| {
            disk::create_folder(siblings[0].0.under(top).parent().unwrap_or(top))?;
            siblings.iter().try_for_each(|(path, entry)| {
                entry.mode.create(&path.under(top), &self.read(entry.id)?)
            })
        })
    }
}

/// A git tree is a run of `mode name\0id`.
pub(super) fn parse(mut raw: &[u8]) -> Option<Vec<(String, Entry)>> {
    let mut children = Vec::new();
    while !raw.is_empty() {
        let (head, rest) = raw.split_at(raw.iter().position(|byte| *byte == 0)?);
        let (octal, name) = str::from_utf8(head)
            .ok()?
            .split_once(' ')
            .filter(|(_, name)| !name.contains('/'))?;
        let mode = [Mode::File, Mode::Executable, Mode::Link, Mode::Folder]
            .into_iter()
            .find(|m| m.octal() == octal)?;
        let (id, rest) = rest[1..].split_first_chunk()?;
        children.push((
            name.to_owned(),
            Entry {
                id: ObjectId(*id),
                mode,
            },
        ));
        raw = rest;
    }
    Some(children)
}

/// Every entry of a snapshot, in order of path.
#[derive(Debug, Clone, Default)]
pub struct Manifest(Vec<(RelPath, Entry)>);

impl Manifest {
    pub fn entries(&self) -> &[(RelPath, Entry)] {
        &self.0
    }

    pub fn get(&self, path: &str) -> Option<Entry> {
        self.find(path).map(|(_, entry)| *entry)
    }

    pub fn find(&self, path: &str) -> Option<&(RelPath, Entry)> {
        self.0
            .binary_search_by(|(known, _)| known.as_str().cmp(path))
            .ok()
            .map(|index| &self.0[index])
    }

    /// The regular files.
    pub fn files(&self) -> impl Iterator<Item = &RelPath> {
        self.0
            .iter()
            .filter(|(_, entry)| entry.mode.is_file())
            .map(|(path, _)| path)
    }
}
