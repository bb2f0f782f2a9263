//! A folder of git packs. The coordinator and each worker keep one for every source folder or repository.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Once;

use git2::{Indexer, Odb, OdbLookupFlags};

use super::ObjectId;
use agentloop_disk as disk;
use agentloop_proto::{Context, Error, Result, StoreKey};

/// Somewhere that objects can be read from.
pub trait Objects: Send + Sync {
    fn read(&self, id: ObjectId) -> Result<Vec<u8>>;
}

impl Objects for HashMap<ObjectId, Vec<u8>> {
    fn read(&self, id: ObjectId) -> Result<Vec<u8>> {
        self.get(&id)
            .cloned()
            .ok_or_else(|| Error::failed(format!("no object {id}")))
    }
}

pub struct Store {
    folder: PathBuf,
    odb: Odb<'static>,
}

impl Store {
    /// Opens the store `key` among those in `stores`, creating it if need be.
    pub fn open(stores: &Path, key: &StoreKey) -> Result<Self> {
        skip_rehashing();
        let folder = stores.join(key.as_str());
        disk::create_folder(&folder.join("pack"))?;
        let odb = Odb::new()?;
        let name = folder
            .to_str()
            .ok_or_else(|| Error::failed(format!("{} is not Unicode", folder.display())))?;
        odb.add_disk_alternate(name)?;
        Ok(Self { folder, odb })
    }

    /// What git calls an objects folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn has(&self, id: ObjectId) -> bool {
        self.odb.exists_ext(id.to_git(), OdbLookupFlags::NO_REFRESH)
    }

    /// The files of the complete packs, each pack before its index.
    pub fn pack_files(&self) -> Vec<String> {
        let names = disk::names_in(&self.folder.join("pack"));
        let packs = names.iter().filter_map(|name| name.strip_suffix(".idx"));
        packs
            .flat_map(|pack| [format!("{pack}.pack"), format!("{pack}.idx")])
            .collect()
    }

    pub fn pack_file(&self, name: &str) -> PathBuf {
        self.folder.join("pack").join(name)
    }

    /// Checks a pack and adds it durably. Every object that it refers to must be in it or in the store.
    pub fn add_pack(&self, chunks: impl Iterator<Item = Result<Vec<u8>>>) -> Result<()> {
        let staging = self.staging()?;
        let mut indexer = Indexer::new(Some(&self.odb), staging.path(), 0o644, true)?;
        for chunk in chunks {
            indexer
                .write_all(&chunk?)
                .cannot("store files in", &self.folder)?;
        }
        let pack = indexer.commit().cannot("store files in", &self.folder)?;
        self.adopt(
            staging.path(),
            &[format!("pack-{pack}.pack"), format!("pack-{pack}.idx")],
        )
    }

    /// Clears away what a crash left in the midst of a transfer. Call it only while none is under way.
    pub fn remove_abandoned_uploads(stores: &Path) {
        for store in disk::names_in(stores).iter().map(|name| stores.join(name)) {
            for name in disk::names_in(&store)
                .iter()
                .filter(|name| name.starts_with("incoming-"))
            {
                let _ = disk::remove(&store.join(name));
            }
        }
    }

    /// A folder for files on their way in.
    pub(super) fn staging(&self) -> Result<tempfile::TempDir> {
        tempfile::Builder::new()
            .prefix("incoming-")
            .tempdir_in(&self.folder)
            .cannot("write in", &self.folder)
    }

    /// Moves files in, in order, each once it is on disk.
    pub(super) fn adopt(&self, staging: &Path, names: &[String]) -> Result<()> {
        for name in names {
            let (from, to) = (staging.join(name), self.pack_file(name));
            // A pack is named after its content, and Windows cannot replace one that is mapped.
            if !to.exists() {
                disk::sync_file(&from)?;
                fs::rename(&from, &to).cannot("write", &to)?;
            }
        }
        let folders = self.folder.join("pack");
        folders
            .ancestors()
            .take(3)
            .try_for_each(disk::sync_folder)
            .cannot("write in", &self.folder)?;
        Ok(self.odb.refresh()?)
    }
}

impl Objects for Store {
    fn read(&self, id: ObjectId) -> Result<Vec<u8>> {
        let object = self
            .odb
            .read(id.to_git())
            .map_err(|error| error.message().to_owned());
        Ok(object
            .cannot("read the frozen files in", &self.folder)?
            .data()
            .to_vec())
    }
}

/// Objects are hashed when a pack comes in and carry zlib's checksum, so hashing at each read only costs time.
#[allow(unsafe_code)]
pub(crate) fn skip_rehashing() {
    static ONCE: Once = Once::new();
    // SAFETY: this sets one flag, and each path that reads objects passes through here first.
    ONCE.call_once(|| unsafe { git2::opts::strict_hash_verification(false) });
}
