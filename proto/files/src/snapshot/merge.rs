//! Replacing a store's packs by one that holds only the trees that are still needed.
//!
//! The packs change places as a whole folder. Removed one by one, a crash could leave a tree
//! without its files, and a store that has a tree must have all that is under it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc;

use agentloop_disk as disk;
use agentloop_proto::{Context, Error, Result};
use tempfile::TempDir;

use crate::snapshot::object::{Mode, ObjectId, parse_listing, with_content};
use crate::snapshot::pack::{ObjectKind, Unfinished, write_pack};
use crate::snapshot::store::{NEXT_PACKS, PACKS, Store};

/// Some trees, and all that is under them.
pub struct Contents(HashMap<ObjectId, ObjectKind>);

/// A pack that is ready to take over. Dropping it removes it, or else the packs that it replaced.
pub struct Merged {
    store: PathBuf,
    staging: TempDir,
}

impl Contents {
    pub fn of(store: &Store, trees: &[ObjectId]) -> Result<Self> {
        let mut found = HashMap::new();
        let mut folders = trees.to_vec();
        while let Some(folder) = folders.pop() {
            if found.insert(folder, ObjectKind::Folder).is_some() {
                continue;
            }
            let children = with_content(store, folder, parse_listing)?
                .ok_or_else(|| Error::failed(format!("the frozen folder {folder} is damaged")))?;
            for (_, child) in children {
                if child.mode == Mode::Folder {
                    folders.push(child.id);
                } else {
                    found.insert(child.id, ObjectKind::File);
                }
            }
        }
        Ok(Self(found))
    }

    pub fn has(&self, id: ObjectId) -> bool {
        self.0.contains_key(&id)
    }
}

impl Merged {
    /// Writes the pack beside the store, which stays as it is.
    pub fn of(store: &Store, contents: Contents) -> Result<Self> {
        let staging = store.staging()?;
        let merged = Store::open_folder(staging.path().into())?;
        let wanted: Vec<_> = contents.0.into_iter().collect();
        let (sender, chunks) = mpsc::sync_channel(8);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let send = |chunk| sender.send(Ok(chunk)).map_err(|_| Unfinished::ReceiverGone);
                if let Err(Unfinished::Failed(error)) = write_pack(store, &wanted, send) {
                    // If the receiver is gone, it has an error of its own.
                    let _ = sender.send(Err(error));
                }
            });
            merged.add_pack(chunks.into_iter())
        })?;
        Ok(Self {
            store: store.folder().into(),
            staging,
        })
    }

    /// The store must not be open, and must have gained no pack since this was made.
    pub fn take_over(&self) -> Result<()> {
        let packs = self.store.join(PACKS);
        let next = self.store.join(NEXT_PACKS);
        disk::remove(&next)?;
        let swap = || {
            disk::rename(&self.staging.path().join(PACKS), &next)?;
            disk::sync_folder(&self.store)?;
            disk::rename(&packs, &self.staging.path().join(PACKS))?;
            disk::rename(&next, &packs)?;
            disk::sync_folder(&self.store)
        };
        swap().cannot("merge the packs in", &self.store)
    }
}

impl Drop for Merged {
    /// A temporary folder would give up, without a word, at the first file that is held.
    fn drop(&mut self) {
        if let Err(error) = disk::remove(self.staging.path()) {
            tracing::warn!(%error, "unwanted packs stay until the next start");
        }
    }
}

#[cfg(test)]
mod tests {
    use agentloop_proto::StoreKey;
    use agentloop_spec::RelPath;

    use super::*;
    use crate::snapshot::{Entry, Freezer, Origin};

    /// Adds a snapshot with a file for each text, and returns its tree.
    fn add(store: &Store, texts: &[&str]) -> ObjectId {
        let mut freezer = Freezer::default();
        let mut wanted = Vec::new();
        for (place, text) in texts.iter().enumerate() {
            let id = ObjectId::of_file(text.as_bytes());
            let path = RelPath::portable(&format!("folder/{place}")).unwrap();
            let entry = Entry {
                id,
                mode: Mode::File,
            };
            freezer.add(path, entry, Origin::Bytes(text.as_bytes().into()));
            wanted.push((id, ObjectKind::File));
        }
        let frozen = freezer.finish();
        wanted.extend(frozen.trees.keys().map(|id| (*id, ObjectKind::Folder)));
        wanted.retain(|(id, _)| !store.has(*id));
        let mut chunks = Vec::new();
        let keep = |chunk| {
            chunks.push(Ok(chunk));
            Ok(())
        };
        assert!(write_pack(&frozen, &wanted, keep).is_ok());
        store.add_pack(chunks.into_iter()).unwrap();
        frozen.root
    }

    #[test]
    fn a_merge_keeps_what_is_needed_also_if_it_is_cut_short() {
        let large = "many chunks ".repeat(100_000);
        for is_cut_short in [false, true] {
            let stores = tempfile::tempdir().unwrap();
            let key = StoreKey::derive(&["a"]);
            let store = Store::open(stores.path(), &key).unwrap();
            let old = add(&store, &[&large, "old"]);
            let new = add(&store, &[&large, "new"]);
            let merged = Merged::of(&store, Contents::of(&store, &[new]).unwrap()).unwrap();
            let folder = store.folder().to_owned();
            drop(store);

            merged.take_over().unwrap();
            if is_cut_short {
                disk::rename(&folder.join(PACKS), &folder.join(NEXT_PACKS)).unwrap();
            }
            drop(merged);
            let store = Store::open(stores.path(), &key).unwrap();
            assert_eq!(disk::names_in(&folder), [PACKS]);
            assert_eq!(store.pack_files().len(), 2);
            assert!(store.has(new) && !store.has(old) && !store.has(ObjectId::of_file(b"old")));
            let id = ObjectId::of_file(large.as_bytes());
            assert!(with_content(&store, id, |bytes| bytes == large.as_bytes()).unwrap());
        }
    }
}
