//! A snapshot on the submitter's side: its trees in memory, and for each file where to read it should it be needed.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Entry, Mode, ObjectId, Objects};
use agentloop_proto::{Context, Error, Result};
use agentloop_secrets::is_secret;
use agentloop_spec::{Globs, RelPath};

pub const MAX_FILE_BYTES: u64 = 1 << 30;

pub enum Origin {
    Bytes(Vec<u8>),
    File(PathBuf),
    Git(Arc<git2::Odb<'static>>, git2::Oid),
}

/// Gathers files in any order.
#[derive(Default)]
pub struct Freezer {
    entries: Vec<(RelPath, Entry)>,
    origins: HashMap<ObjectId, Origin>,
}

pub struct Frozen {
    pub root: ObjectId,
    pub(super) trees: HashMap<ObjectId, Vec<u8>>,
    origins: HashMap<ObjectId, Origin>,
}

/// What becomes of secret files: those that `expose` names are frozen apart, and the rest are only listed.
pub struct LeftOut {
    pub expose: Globs,
    pub exposed: Freezer,
    pub paths: Vec<RelPath>,
}

impl LeftOut {
    pub fn new(expose: Globs) -> Self {
        Self {
            expose,
            exposed: Freezer::default(),
            paths: Vec::new(),
        }
    }

    /// The freezer that takes this file, if any does.
    pub fn route<'a>(
        &'a mut self,
        path: &RelPath,
        base: &'a mut Freezer,
    ) -> Option<&'a mut Freezer> {
        if !is_secret(path) {
            Some(base)
        } else if self.expose.matches(path)
            && !path.names().any(|name| name.eq_ignore_ascii_case(".git"))
        {
            Some(&mut self.exposed)
        } else {
            self.paths.push(path.clone());
            None
        }
    }
}

impl Freezer {
    pub fn add(&mut self, path: RelPath, entry: Entry, origin: Origin) {
        self.entries.push((path, entry));
        self.origins.entry(entry.id).or_insert(origin);
    }

    pub fn add_empty_folder(&mut self, path: RelPath) {
        self.entries.push((
            path,
            Entry {
                id: ObjectId::of("tree", b""),
                mode: Mode::Folder,
            },
        ));
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn finish(mut self) -> Frozen {
        // Git orders a folder as if its name ended in a slash.
        fn key((path, entry): &(RelPath, Entry)) -> impl Iterator<Item = u8> {
            path.as_str()
                .bytes()
                .chain((entry.mode == Mode::Folder).then_some(b'/'))
        }
        if !self
            .entries
            .is_sorted_by(|a, b| a.0 < b.0 && a.1.mode != Mode::Folder)
        {
            self.entries.sort_by(|a, b| key(a).cmp(key(b)));
        }
        let mut trees = HashMap::from([(ObjectId::of("tree", b""), Vec::new())]);
        let root = build_tree(&self.entries, 0, &mut trees);
        Frozen {
            root,
            trees,
            origins: self.origins,
        }
    }
}

/// `entries` share their first `depth` bytes, which name the folder.
fn build_tree(
    entries: &[(RelPath, Entry)],
    depth: usize,
    trees: &mut HashMap<ObjectId, Vec<u8>>,
) -> ObjectId {
    fn subfolder(path: &RelPath, depth: usize) -> Option<&str> {
        path.as_str()[depth..].split_once('/').map(|(name, _)| name)
    }
    let mut raw = Vec::new();
    for group in entries.chunk_by(|a, b| {
        subfolder(&a.0, depth).is_some_and(|name| Some(name) == subfolder(&b.0, depth))
    }) {
        let (path, entry) = &group[0];
        let (name, entry) = match subfolder(path, depth) {
            Some(name) => (
                name,
                Entry {
                    id: build_tree(group, depth + name.len() + 1, trees),
                    mode: Mode::Folder,
                },
            ),
            None => (path.file_name(), *entry),
        };
        for part in [
            entry.mode.octal().as_bytes(),
            b" ",
            name.as_bytes(),
            b"\0",
            &entry.id.0,
        ] {
            raw.extend_from_slice(part);
        }
    }
    let id = ObjectId::of("tree", &raw);
    trees.insert(id, raw);
    id
}

impl Objects for Frozen {
    fn read(&self, id: ObjectId) -> Result<Vec<u8>> {
        match self.origins.get(&id) {
            None => self.trees.read(id),
            Some(Origin::Bytes(content)) => Ok(content.clone()),
            Some(Origin::Git(odb, oid)) => Ok(odb
                .read(*oid)
                .map_err(crate::repo::missing_object)?
                .data()
                .to_vec()),
            Some(Origin::File(path)) => match fs::read(path).cannot("read", path)? {
                content if ObjectId::of_file(&content) == id => Ok(content),
                _ => Err(Error::refused(format!(
                    "{} changed while it was being read. Try again",
                    path.display()
                ))),
            },
        }
    }
}
