//! A worker's copies of frozen files. Any of them can be fetched again.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use agentloop_disk as disk;
use agentloop_files::snapshot::Store;
use agentloop_proto::StoreKey;
use agentloop_proto::v1::CachedStore;
use agentloop_root::Root;
use agentloop_workspace::{SHELF_BYTES, tidy_shelves};

pub const KEPT_UNUSED_FOR: Duration = Duration::from_secs(14 * 86_400);
/// In a store, a file whose time says when a job last needed it.
const USE_MARK: &str = "used";

pub struct Cached {
    pub name: String,
    pub folder: PathBuf,
    pub pack_files: Vec<String>,
    pub bytes: u64,
    pub used_at: SystemTime,
}

impl Cached {
    /// The latest used first.
    pub fn all_in(cache: &Path) -> Vec<Self> {
        let mut names = disk::names_in(cache);
        names.retain(|name| name.parse::<StoreKey>().is_ok());
        let mut all: Vec<_> = names
            .into_iter()
            .map(|name| Self::of(cache, name))
            .collect();
        all.sort_by_key(|store| std::cmp::Reverse(store.used_at));
        all
    }

    fn of(cache: &Path, name: String) -> Self {
        let folder = cache.join(&name);
        let marked = folder.join(USE_MARK).metadata();
        Self {
            name,
            pack_files: Store::pack_files_in(&folder),
            bytes: disk::Extent::of(&folder).bytes,
            used_at: marked
                .or_else(|_| folder.metadata())
                .and_then(|found| found.modified())
                .unwrap_or_else(|_| SystemTime::now()),
            folder,
        }
    }

    pub fn to_wire(&self) -> CachedStore {
        CachedStore {
            store: self.name.clone(),
            pack_files: self.pack_files.clone(),
        }
    }
}

pub fn note_use(store: &Path) {
    if let Err(error) = File::create(store.join(USE_MARK)) {
        tracing::warn!(%error, "these files may be freed, and fetched again, too soon");
    }
}

/// For the folder that all of `run`'s jobs share. Nothing says which of them are under way, so only
/// age decides.
pub fn evict_unused(root: &Root) {
    tidy_shelves(&root.shelves(), SHELF_BYTES);
    for store in Cached::all_in(&root.stores()) {
        if store.used_at.elapsed().unwrap_or_default() > KEPT_UNUSED_FOR
            && let Err(error) = disk::remove(&store.folder)
        {
            tracing::warn!(%error, "unused files stay until the next start");
        }
    }
}
