//! A leased job's frozen files, fetched from the coordinator.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_exec::Host;
use agentloop_files::snapshot::{self, Store, Tree};
use agentloop_judge::HiddenFiles;
use agentloop_project::{Base, Edits, edits_of};
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Snapshot, Sources};
use agentloop_proto::{Context, LeaseToken, Result, machine_name};
use agentloop_root::{JobFolder, Root};
use agentloop_spec::Spec;
use agentloop_workspace::{GitView, Materials, Spares};

use crate::given::given_secrets;

const KEPT_UNUSED_FOR: Duration = Duration::from_secs(14 * 86_400);
/// In a store, a file whose time says when a job last needed it.
const USE_MARK: &str = "used";
const BRIEF_COPY: &str = ".fetching-";

pub struct Fetcher {
    pub link: Link,
    pub token: LeaseToken,
    pub sources: Sources,
    pub folder: JobFolder,
}

impl Fetcher {
    pub async fn materials(&self, root: &Root, spec: &Spec, host: &Host) -> Result<Materials> {
        let sources = &self.sources;
        disk::create_folder(self.folder.path())?;
        for name in disk::names_in(self.folder.path()) {
            if name.starts_with(BRIEF_COPY) {
                disk::remove(&self.folder.path().join(name))?;
            }
        }
        let tree = self.download(sources.base()?, &root.cache()).await?;
        let exposed = self.download_to_memory(sources.exposed.as_ref()).await?;
        let base = Base::new(tree, given_secrets(spec, host, &exposed))?;
        let objects = root.cache().join(&sources.base()?.store);
        if let Err(error) = File::create(objects.join(USE_MARK)) {
            tracing::warn!(%error, "these files may be freed, and fetched again, too soon");
        }

        let mut private_folders: Vec<PathBuf> = vec![root.path().into(), root.shared().into()];
        if sources.machine == machine_name() {
            private_folders.extend(sources.private_dirs.iter().map(PathBuf::from));
        }
        let mut materials = Materials {
            base,
            exposed,
            read_only: sources.read_only.clone(),
            git: None,
            spares: None,
            private_folders,
        };
        if sources.repo.is_some() {
            materials.spares = Some(Spares {
                folder: objects.join("spares"),
            });
            materials.git = Some(GitView {
                git_dir: self.folder.scratch().join("git"),
                objects,
            });
        }
        Ok(materials)
    }

    async fn download(&self, snapshot: &Snapshot, stores: &Path) -> Result<Tree> {
        let store = Store::open(stores, &snapshot.store.parse()?)?;
        let download = || async {
            snapshot::download(&self.link, self.token.as_str(), snapshot, &store).await?;
            Ok(tonic::Response::new(()))
        };
        self.link
            .persist(Duration::from_secs(120), download)
            .await?;
        Tree::new(store, snapshot)
    }

    /// It leaves no copy on the disk.
    async fn download_to_memory(&self, snapshot: Option<&Snapshot>) -> Result<Edits> {
        let Some(snapshot) = snapshot else {
            return Ok(Edits::new());
        };
        let folder = self.folder.path();
        let stores = tempfile::Builder::new()
            .prefix(BRIEF_COPY)
            .tempdir_in(folder);
        let stores = stores.cannot("write in", folder)?;
        let files = self.download(snapshot, stores.path()).await?;
        edits_of(&files)
    }
}

#[async_trait::async_trait(?Send)]
impl HiddenFiles for Fetcher {
    async fn fetch(&self) -> Result<Edits> {
        self.download_to_memory(self.sources.holdout.as_ref()).await
    }
}

/// Frees the copies that no job has needed for two weeks. They can be fetched again.
pub fn evict_unused(stores: &Path) {
    for name in disk::names_in(stores) {
        let store = stores.join(name);
        let unused_for = age(&store.join(USE_MARK)).or_else(|| age(&store));
        if unused_for > Some(KEPT_UNUSED_FOR)
            && let Err(error) = disk::remove(&store)
        {
            tracing::warn!(%error, "unused files stay until the next start");
        }
    }
}

/// `None` if it is missing, or from the future.
fn age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}
