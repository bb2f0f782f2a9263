//! A leased job's frozen files, fetched from the coordinator.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use agentloop_disk as disk;
use agentloop_files::snapshot;
use agentloop_files::snapshot::{Store, Tree};
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Snapshot, Sources};
use agentloop_proto::{Context, LeaseToken, Result, machine_name};
use agentloop_root::{JobFolder, Root};

use crate::workspace;
use crate::workspace::{GitView, Spares};
use agentloop_project::{Base, Edits};

const UNUSED_FOR: Duration = Duration::from_secs(14 * 86_400);

pub struct JobFiles {
    pub base: Base,
    pub exposed: Edits,
    pub read_only: Vec<String>,
    pub git: Option<GitView>,
    pub spares: Option<Spares>,
    /// Folders on this machine that checks must not read.
    pub private_folders: Vec<PathBuf>,
    source: Source,
    hidden: Option<Snapshot>,
}

struct Source {
    link: Link,
    token: LeaseToken,
    job_folder: PathBuf,
}

impl Source {
    async fn fetch(&self, snapshot: &Snapshot, stores: &Path) -> Result<Tree> {
        let store = Store::open(stores, &snapshot.store.parse()?)?;
        let download = || async {
            Ok(tonic::Response::new(
                snapshot::download(&self.link, self.token.as_str(), snapshot, &store).await?,
            ))
        };
        self.link
            .persist(Duration::from_secs(120), download)
            .await?;
        Tree::new(store, snapshot)
    }

    /// Into memory, leaving no copy on the disk.
    async fn fetch_briefly(&self, snapshot: Option<&Snapshot>) -> Result<Edits> {
        let Some(snapshot) = snapshot else {
            return Ok(Edits::new());
        };
        let stores = tempfile::Builder::new()
            .prefix(".fetching-")
            .tempdir_in(&self.job_folder)
            .cannot("write in", &self.job_folder)?;
        workspace::as_edits(self.fetch(snapshot, stores.path()).await?)
    }
}

impl JobFiles {
    pub async fn fetch(
        link: &Link,
        token: &LeaseToken,
        sources: &Sources,
        root: &Root,
        folder: &JobFolder,
    ) -> Result<Self> {
        disk::create_folder(folder.path())?;
        for abandoned in disk::names_in(folder.path())
            .iter()
            .filter(|name| name.starts_with(".fetching-"))
        {
            disk::remove(&folder.path().join(abandoned))?;
        }
        let source = Source {
            link: link.clone(),
            token: token.clone(),
            job_folder: folder.path().into(),
        };
        let base = Base::new(source.fetch(sources.base()?, &root.cache()).await?)?;
        let objects = root.cache().join(&sources.base()?.store);
        mark_used(&objects);
        let at_home = sources
            .private_dirs
            .iter()
            .filter(|_| sources.machine == machine_name())
            .map(PathBuf::from);
        Ok(Self {
            base,
            exposed: source.fetch_briefly(sources.exposed.as_ref()).await?,
            read_only: sources.read_only.clone(),
            spares: sources
                .repo
                .as_ref()
                .map(|_| Spares(objects.join("spares"))),
            git: sources.repo.as_ref().map(|_| GitView {
                git_dir: folder.scratch().join("git"),
                objects,
            }),
            private_folders: at_home
                .chain([root.path().into(), root.shared().into()])
                .collect(),
            hidden: sources.holdout.clone(),
            source,
        })
    }

    pub async fn fetch_hidden(&self) -> Result<Edits> {
        self.source.fetch_briefly(self.hidden.as_ref()).await
    }
}

fn mark_used(store: &Path) {
    let _ = File::create(store.join("used"));
}

/// Frees the copies that no job has needed for two weeks. They can be fetched again.
pub fn evict_unused(stores: &Path) {
    let age = |path: PathBuf| {
        SystemTime::now()
            .duration_since(path.metadata().ok()?.modified().ok()?)
            .ok()
    };
    for store in disk::names_in(stores).iter().map(|name| stores.join(name)) {
        if age(store.join("used"))
            .or_else(|| age(store.clone()))
            .is_some_and(|age| age > UNUSED_FOR)
        {
            let _ = disk::remove(&store);
        }
    }
}
