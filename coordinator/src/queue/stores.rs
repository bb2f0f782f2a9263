//! The coordinator's stores of frozen files, and who is using each.
//!
//! A store is changed or removed only if nobody has opened it since the database was asked what it
//! must hold. So whoever makes a job need some files keeps their store open until the commit.

use std::collections::HashMap;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use agentloop_files::snapshot::{ObjectId, Objects, Store};
use agentloop_proto::v1::{Snapshot, Sources};
use agentloop_proto::{Result, StoreKey};

/// How long a snapshot that is being sent may take until a job names it.
pub const SUBMIT_TAKES: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Stores {
    pub folder: PathBuf,
    uses: Arc<Mutex<HashMap<StoreKey, Use>>>,
}

#[derive(Default)]
struct Use {
    open_now: u32,
    times_opened: u64,
    /// Trees that are being sent, and when that was last heard of.
    awaited: HashMap<String, Instant>,
}

/// Says that a store was not in use at some moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Quiet(u64);

pub struct OpenStore {
    store: Store,
    claim: Claim,
}

struct Claim {
    stores: Stores,
    key: StoreKey,
}

/// A job's stores, and those of its snapshots that are not in them.
pub struct OpenSources {
    pub freed: Vec<Snapshot>,
    _stores: Vec<OpenStore>,
}

impl Stores {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            uses: Arc::default(),
        }
    }

    fn uses(&self) -> MutexGuard<'_, HashMap<StoreKey, Use>> {
        self.uses.lock().expect("no thread panics with the lock")
    }

    pub fn open(&self, name: &str) -> Result<OpenStore> {
        let key: StoreKey = name.parse()?;
        let mut uses = self.uses();
        let used = uses.entry(key.clone()).or_default();
        used.open_now += 1;
        used.times_opened += 1;
        drop(uses);
        let claim = Claim {
            stores: self.clone(),
            key,
        };
        Ok(OpenStore {
            store: Store::open(&self.folder, &claim.key)?,
            claim,
        })
    }

    pub fn open_sources(&self, sources: &Sources) -> Result<OpenSources> {
        let mut freed = Vec::new();
        let mut stores = Vec::new();
        for snapshot in sources.snapshots() {
            let store = self.open(&snapshot.store)?;
            if !store.has(snapshot.tree.parse()?) {
                freed.push(snapshot.clone());
            }
            stores.push(store);
        }
        Ok(OpenSources {
            freed,
            _stores: stores,
        })
    }

    /// A submitter builds on what it is told the store has, so from now on nothing may leave it.
    pub fn await_tree(&self, store: &OpenStore, tree: ObjectId) {
        let mut uses = self.uses();
        let used = uses.entry(store.claim.key.clone()).or_default();
        used.awaited.insert(tree.to_string(), Instant::now());
    }

    /// Call it when these have been sent, and a job names them or never will.
    pub fn stop_awaiting(&self, sources: &Sources) {
        let mut uses = self.uses();
        for snapshot in sources.snapshots() {
            if let Ok(key) = snapshot.store.parse()
                && let Some(used) = uses.get_mut(&key)
            {
                used.awaited.remove(&snapshot.tree);
            }
        }
    }

    /// `None` while the store is in use.
    pub fn quiet(&self, key: &StoreKey) -> Option<Quiet> {
        self.uses().entry(key.clone()).or_default().quiet()
    }

    /// `None` if the store has been used since. Nobody can open it during `change`, which must
    /// therefore be quick.
    pub fn if_quiet<T>(
        &self,
        key: &StoreKey,
        since: Quiet,
        change: impl FnOnce() -> T,
    ) -> Option<T> {
        let mut uses = self.uses();
        (uses.get_mut(key)?.quiet()? == since).then(change)
    }
}

impl Use {
    fn quiet(&mut self) -> Option<Quiet> {
        self.awaited
            .retain(|_, heard| heard.elapsed() < SUBMIT_TAKES);
        (self.open_now == 0 && self.awaited.is_empty()).then_some(Quiet(self.times_opened))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(used) = self.stores.uses().get_mut(&self.key) {
            used.open_now -= 1;
        }
    }
}

impl Deref for OpenStore {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl Objects for OpenStore {
    fn size(&self, id: ObjectId) -> Result<u64> {
        self.store.size(id)
    }

    fn lend(&self, id: ObjectId, borrower: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.store.lend(id, borrower)
    }
}
