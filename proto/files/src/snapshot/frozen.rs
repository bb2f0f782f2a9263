//! A snapshot on the submitter's side: its trees in memory, and for each file where to read it
//! should it be needed.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agentloop_proto::{Context, Error, Result};
use agentloop_spec::RelPath;

use crate::libgit2::missing_object;
use crate::snapshot::object::{Entry, Mode, ObjectId, Objects, append_to_listing};

pub const MAX_FILES: usize = 2_000_000;

pub enum Origin {
    Bytes(Vec<u8>),
    File(PathBuf),
    Git(Arc<git2::Odb<'static>>, git2::Oid),
    /// Another snapshot has it under the same id.
    Shared(Arc<dyn Objects>),
}

struct Item {
    path: RelPath,
    entry: Entry,
}

impl Item {
    /// Git orders a folder as if its name ended in a slash.
    fn sort_key(&self) -> impl Iterator<Item = u8> {
        let ending = if self.entry.mode == Mode::Folder {
            "/"
        } else {
            ""
        };
        self.path.as_str().bytes().chain(ending.bytes())
    }

    /// The folder that leads to it from the folder which its first `prefix_len` bytes name.
    fn subfolder(&self, prefix_len: usize) -> Option<&str> {
        let (name, _) = self.path.as_str()[prefix_len..].split_once('/')?;
        Some(name)
    }
}

/// Gathers files in any order.
#[derive(Default)]
pub struct Freezer {
    items: Vec<Item>,
    origins: HashMap<ObjectId, Origin>,
}

pub struct Frozen {
    pub root: ObjectId,
    /// The listing of each folder.
    pub(super) trees: HashMap<ObjectId, Vec<u8>>,
    origins: HashMap<ObjectId, Origin>,
}

impl Freezer {
    pub fn add(&mut self, path: RelPath, entry: Entry, origin: Origin) {
        self.items.push(Item { path, entry });
        self.origins.entry(entry.id).or_insert(origin);
    }

    pub fn add_empty_folder(&mut self, path: RelPath) {
        let entry = Entry {
            id: ObjectId::of_folder(b""),
            mode: Mode::Folder,
        };
        self.items.push(Item { path, entry });
    }

    pub fn paths(&self) -> impl Iterator<Item = &RelPath> {
        self.items.iter().map(|item| &item.path)
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn finish(mut self) -> Frozen {
        // A commit's files come in order, and comparing whole paths is far quicker than by key.
        let is_in_order = self.items.is_sorted_by(|first, second| {
            first.path < second.path && first.entry.mode != Mode::Folder
        });
        if !is_in_order {
            self.items
                .sort_by(|first, second| first.sort_key().cmp(second.sort_key()));
        }
        let mut trees = HashMap::from([(ObjectId::of_folder(b""), Vec::new())]);
        let root = build_tree(&self.items, 0, &mut trees);
        Frozen {
            root,
            trees,
            origins: self.origins,
        }
    }
}

/// Adds the listings of a folder and of those in it to `trees`, and returns its id.
///
/// `items` are all that lies under the folder, whose path is their first `prefix_len` bytes. They
/// are in git's order, so those of one subfolder stand together.
fn build_tree(
    items: &[Item],
    prefix_len: usize,
    trees: &mut HashMap<ObjectId, Vec<u8>>,
) -> ObjectId {
    let share_a_subfolder = |first: &Item, second: &Item| {
        let subfolder = first.subfolder(prefix_len);
        subfolder.is_some() && subfolder == second.subfolder(prefix_len)
    };
    let mut listing = Vec::new();
    for group in items.chunk_by(share_a_subfolder) {
        let first = &group[0];
        match first.subfolder(prefix_len) {
            Some(name) => {
                let id = build_tree(group, prefix_len + name.len() + 1, trees);
                let mode = Mode::Folder;
                append_to_listing(&mut listing, name, Entry { id, mode });
            }
            None => append_to_listing(&mut listing, first.path.file_name(), first.entry),
        }
    }
    let id = ObjectId::of_folder(&listing);
    trees.insert(id, listing);
    id
}

impl Frozen {
    fn listing(&self, id: ObjectId) -> Result<&[u8]> {
        match self.trees.get(&id) {
            Some(listing) => Ok(listing),
            None => Err(Error::failed(format!("no object {id}"))),
        }
    }
}

impl Objects for Frozen {
    fn size(&self, id: ObjectId) -> Result<u64> {
        Ok(match self.origins.get(&id) {
            Some(Origin::Bytes(content)) => content.len() as u64,
            Some(Origin::Git(odb, oid)) => odb.read_header(*oid).map_err(missing_object)?.0 as u64,
            Some(Origin::Shared(objects)) => objects.size(id)?,
            Some(Origin::File(path)) => fs::metadata(path).cannot("read", path)?.len(),
            None => self.listing(id)?.len() as u64,
        })
    }

    fn lend(&self, id: ObjectId, borrower: &mut dyn FnMut(&[u8])) -> Result<()> {
        match self.origins.get(&id) {
            Some(Origin::Bytes(content)) => borrower(content),
            Some(Origin::Git(odb, oid)) => borrower(odb.read(*oid).map_err(missing_object)?.data()),
            Some(Origin::Shared(objects)) => objects.lend(id, borrower)?,
            Some(Origin::File(path)) => borrower(&read_unchanged(path, id)?),
            None => borrower(self.listing(id)?),
        }
        Ok(())
    }
}

fn read_unchanged(path: &Path, id: ObjectId) -> Result<Vec<u8>> {
    let content = fs::read(path).cannot("read", path)?;
    if ObjectId::of_file(&content) != id {
        return Err(Error::refused(format!(
            "{} changed while it was being read. Try again",
            path.display()
        )));
    }
    Ok(content)
}
