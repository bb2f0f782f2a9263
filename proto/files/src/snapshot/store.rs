//! A folder of git packs. The coordinator and each worker keep one for every source folder or
//! repository.

use std::io::Write;
use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_proto::{Context, Error, Result, StoreKey};
use git2::{Indexer, Odb, OdbLookupFlags};

use crate::libgit2::{self, GitContext};
use crate::snapshot::object::{ObjectId, Objects};

const STAGING_PREFIX: &str = "incoming-";
pub(super) const PACKS: &str = "pack";
/// A whole folder of packs that is about to take the place of [`PACKS`].
pub(super) const NEXT_PACKS: &str = "next-pack";

pub struct Store {
    folder: PathBuf,
    odb: Odb<'static>,
}

impl Store {
    /// Opens the store `key` among those in `stores`, creating it if need be.
    pub fn open(stores: &Path, key: &StoreKey) -> Result<Self> {
        Self::open_folder(stores.join(key.as_str()))
    }

    pub(super) fn open_folder(folder: PathBuf) -> Result<Self> {
        libgit2::configure();
        let packs = folder.join(PACKS);
        let next_packs = folder.join(NEXT_PACKS);
        // A crash came between the two steps that put a merged pack in place.
        if !packs.exists() && next_packs.exists() {
            disk::rename(&next_packs, &packs).cannot("write", &packs)?;
        }
        disk::create_folder(&packs)?;
        let odb = Odb::new().git_cannot("open", &folder)?;
        let name = folder
            .to_str()
            .ok_or_else(|| Error::failed(format!("{} is not Unicode", folder.display())))?;
        odb.add_disk_alternate(name).git_cannot("open", &folder)?;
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
        Self::pack_files_in(&self.folder)
    }

    /// The same for a store that is not open, and may not exist.
    pub fn pack_files_in(folder: &Path) -> Vec<String> {
        let names = disk::names_in(&folder.join(PACKS));
        let packs = names.iter().filter_map(|name| name.strip_suffix(".idx"));
        packs
            .filter(|pack| names.binary_search(&format!("{pack}.pack")).is_ok())
            .flat_map(|pack| [format!("{pack}.pack"), format!("{pack}.idx")])
            .collect()
    }

    pub fn pack_file(&self, name: &str) -> PathBuf {
        self.folder.join(PACKS).join(name)
    }

    /// Checks a pack and adds it durably. Every object that it refers to must be in it or in the
    /// store.
    pub fn add_pack(&self, chunks: impl Iterator<Item = Result<Vec<u8>>>) -> Result<()> {
        let staging = self.staging()?;
        let mut indexer = Indexer::new(Some(&self.odb), staging.path(), 0o644, true)
            .git_cannot_write("store files in", &self.folder)?;
        for chunk in chunks {
            indexer
                .write_all(&chunk?)
                .cannot("store files in", &self.folder)
                .map_err(|error| disk::blame_if_nearly_full(error, &self.folder))?;
        }
        let pack = indexer
            .commit()
            .git_cannot_write("store files in", &self.folder)?;
        tracing::debug!(store = ?self.folder, pack, "adding a pack");
        let files = [format!("pack-{pack}.pack"), format!("pack-{pack}.idx")];
        self.adopt(staging.path(), &files)
    }

    /// Clears away what a crash left in the midst of a transfer. Call it only while none is under
    /// way.
    pub fn remove_abandoned_uploads(stores: &Path) {
        for key in disk::names_in(stores) {
            let store = stores.join(key);
            for name in disk::names_in(&store) {
                if name.starts_with(STAGING_PREFIX)
                    && let Err(error) = disk::remove(&store.join(name))
                {
                    tracing::warn!(%error, "an abandoned upload stays");
                }
            }
        }
    }

    /// A folder for files on their way in.
    pub(super) fn staging(&self) -> Result<tempfile::TempDir> {
        tempfile::Builder::new()
            .prefix(STAGING_PREFIX)
            .tempdir_in(&self.folder)
            .cannot("write in", &self.folder)
    }

    /// Moves files in, in order, each once it is on disk.
    ///
    /// A pack counts as present once its index is, so each pack must be named before its index. A
    /// crash in between then leaves a file that nothing reads.
    pub(super) fn adopt(&self, staging: &Path, names: &[String]) -> Result<()> {
        for name in names {
            let from = staging.join(name);
            let to = self.pack_file(name);
            // A pack is named after its content, and Windows cannot replace one that is mapped.
            if !to.exists() {
                disk::sync_file(&from)?;
                disk::rename(&from, &to).cannot("write", &to)?;
            }
        }
        // The folder of packs, the store and the folder of stores may all be new.
        for folder in self.folder.join(PACKS).ancestors().take(3) {
            disk::sync_folder(folder).cannot("write in", &self.folder)?;
        }
        self.odb
            .refresh()
            .git_cannot("read the frozen files in", &self.folder)
    }
}

impl Objects for Store {
    fn size(&self, id: ObjectId) -> Result<u64> {
        let header = self.odb.read_header(id.to_git());
        let (size, _kind) = header.git_cannot("read the frozen files in", &self.folder)?;
        Ok(size as u64)
    }

    fn lend(&self, id: ObjectId, borrower: &mut dyn FnMut(&[u8])) -> Result<()> {
        let object = self.odb.read(id.to_git());
        borrower(
            object
                .git_cannot("read the frozen files in", &self.folder)?
                .data(),
        );
        Ok(())
    }
}
