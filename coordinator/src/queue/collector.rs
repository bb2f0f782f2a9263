//! Freeing the frozen files that no job needs, and merging a store's packs.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use agentloop_disk::{self as disk, Extent};
use agentloop_files::snapshot::{Contents, Merged, ObjectId, Store};
use agentloop_proto::v1::Sources;
use agentloop_proto::{Context, Result, StoreKey};
use agentloop_root::Root;
use tokio::sync::{Mutex, Notify};
use tokio::task::block_in_place;

use crate::queue::stores::{Quiet, SUBMIT_TAKES, Stores};
use crate::store::database::Database;
use crate::store::inputs::NamedTree;

/// Each new commit adds a pack, and each lookup tries them all.
const MOST_PACKS: usize = 32;

#[derive(Clone)]
pub struct Collector {
    pub database: Database,
    pub stores: Stores,
    pub root: Root,
    /// Held for the work on one store.
    pub turn: Arc<Mutex<()>>,
    /// Rises whenever something is cleared that workers may have a copy of.
    pub clearings: Arc<AtomicU64>,
    /// Notified when there may be something to collect.
    pub wanted: Arc<Notify>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Only removes stores that no job needs at all.
    Quick,
    Thorough,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Collected {
    All,
    /// A store was in use, so its turn must come later.
    NotAll,
}

impl Collector {
    pub fn note_clearing(&self) {
        self.clearings.fetch_add(1, Ordering::Relaxed);
    }

    /// After a job was cleared.
    pub async fn collect_for(&self, sources: &Sources, effort: Effort) -> Result<()> {
        let mut snapshots: Vec<_> = sources.exposed.iter().collect();
        // Where stores are shared, jobs that this database does not know may need the others. Such
        // a job reads its exposed files again if it must.
        if !self.root.shares_stores() {
            snapshots = sources.snapshots().collect();
        }
        for snapshot in snapshots {
            self.collect(&snapshot.store.parse()?, effort).await?;
        }
        self.wanted.notify_one();
        Ok(())
    }

    /// One store's failure holds up no other. The first is returned.
    pub async fn collect_all(&self) -> Result<Collected> {
        let mut result = Ok(Collected::All);
        if self.root.shares_stores() {
            return result;
        }
        for name in disk::names_in(&self.stores.folder) {
            // Anything with another kind of name is not a store.
            let Ok(key) = name.parse() else { continue };
            match self.collect(&key, Effort::Thorough).await {
                Ok(Collected::All) => {}
                other => result = result.and(other),
            }
        }
        result
    }

    async fn collect(&self, key: &StoreKey, effort: Effort) -> Result<Collected> {
        let _turn = self.turn.lock().await;
        let quiet = self.stores.quiet(key);
        let trees = self.database.read().await?.trees_in(key).await?;
        let folder = self.stores.folder.join(key.as_str());
        let needed = trees.iter().filter(|tree| tree.is_needed).count();
        let packs = Store::pack_files_in(&folder).len() / 2;
        let may_merge = effort == Effort::Thorough && (needed < trees.len() || packs > MOST_PACKS);
        if !folder.exists() || (needed > 0 && !may_merge) {
            return Ok(Collected::All);
        }
        let Some(quiet) = quiet else {
            return Ok(Collected::NotAll);
        };
        block_in_place(|| {
            if needed > 0 {
                return self.merge(key, quiet, &trees);
            }
            // Its submit may have begun before this process did.
            let age = Extent::of(&folder).last_written.elapsed();
            if trees.is_empty() && age.unwrap_or_default() < SUBMIT_TAKES {
                return Ok(Collected::All);
            }
            self.remove(key, quiet)
        })
    }

    fn remove(&self, key: &StoreKey, quiet: Quiet) -> Result<Collected> {
        let folder = self.stores.folder.join(key.as_str());
        // A store must be whole or gone. What a crash leaves here goes with the next removal.
        let bin = self.stores.folder.join(".unwanted");
        disk::remove(&bin)?;
        let move_away = || fs::rename(&folder, &bin);
        let attempt = || self.stores.if_quiet(key, quiet, move_away).transpose();
        let moved = disk::patiently(&folder, attempt).cannot("remove", &folder)?;
        if moved.is_none() {
            return Ok(Collected::NotAll);
        }
        disk::remove(&bin)?;
        self.drop_copies(key)
    }

    fn merge(&self, key: &StoreKey, quiet: Quiet, trees: &[NamedTree]) -> Result<Collected> {
        let store = Store::open(&self.stores.folder, key)?;
        let mut needed = Vec::new();
        let mut unneeded = Vec::new();
        for tree in trees {
            let id: ObjectId = tree.tree.parse()?;
            if store.has(id) && tree.is_needed {
                needed.push(id);
            } else if store.has(id) {
                unneeded.push(id);
            }
        }
        let has_many_packs = store.pack_files().len() / 2 > MOST_PACKS;
        if unneeded.is_empty() && !has_many_packs {
            return Ok(Collected::All);
        }
        let contents = Contents::of(&store, &needed)?;
        // One job's whole base can be a folder in another's.
        if unneeded.iter().all(|tree| contents.has(*tree)) && !has_many_packs {
            return Ok(Collected::All);
        }
        if !disk::has_room_for(store.folder(), Extent::of(store.folder()).bytes) {
            return Ok(Collected::NotAll);
        }
        let merged = Merged::of(&store, contents)?;
        drop(store);
        let Some(swapped) = self.stores.if_quiet(key, quiet, || merged.take_over()) else {
            return Ok(Collected::NotAll);
        };
        swapped?;
        self.drop_copies(key)
    }

    /// Workers that run drop theirs when they hear of it. The root's own may not be running.
    fn drop_copies(&self, key: &StoreKey) -> Result<Collected> {
        tracing::debug!(store = %key, "freed frozen files");
        self.note_clearing();
        disk::remove(&self.root.shelves().join(key.as_str()))?;
        let copy = self.root.cache().join(key.as_str());
        if !self.root.is_for_one_job()
            && copy.exists()
            && let Some(_no_worker) = disk::Lock::try_take(&self.root.worker_lock())?
        {
            disk::remove(&copy)?;
        }
        Ok(Collected::All)
    }
}
