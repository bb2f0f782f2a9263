//! A leased job's frozen files, fetched from the coordinator.

use std::path::{Path, PathBuf};
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_exec::Host;
use agentloop_files::snapshot::{self, Store, Tree};
use agentloop_judge::HiddenFiles;
use agentloop_project::{Edits, edits_of};
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Snapshot, Sources};
use agentloop_proto::{Context, JobId, LeaseToken, Result, machine_name};
use agentloop_root::{JobFolder, Root};
use agentloop_spec::Spec;
use agentloop_workspace::{GitView, Materials, Shelf, Spares};

use crate::given::given_secrets;
use crate::{cache, known_bases};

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
        let given = given_secrets(spec, host, &exposed);
        let base = known_bases::open(tree, given, self.folder_of_shelf(root)?.as_deref())?;
        let objects = root.cache().join(&sources.base()?.store);
        cache::note_use(&objects);

        let mut private_folders: Vec<PathBuf> = vec![root.path().into(), root.shared().into()];
        if sources.machine == machine_name() {
            private_folders.extend(sources.private_dirs.iter().map(PathBuf::from));
        }
        let mut materials = Materials {
            base,
            exposed,
            read_only: sources.read_only.clone(),
            has_models_work: sources.has_models_work,
            git: None,
            spares: None,
            shelf: None,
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

    /// `None` if there is nothing to share, or nobody to share it with.
    pub fn shelf(&self, root: &Root, spec: &Spec, job: &JobId) -> Result<Option<Shelf>> {
        if spec.all_argvs().next().is_none() || spec.reuse_setup == Some(false) {
            return Ok(None);
        }
        Ok(self.folder_of_shelf(root)?.map(|folder| Shelf {
            folder,
            is_named_by_id: self.folder.path().ends_with(job.as_str()),
        }))
    }

    fn folder_of_shelf(&self, root: &Root) -> Result<Option<PathBuf>> {
        let has_others = !root.is_for_one_job() || root.shares_stores();
        let folder = root.shelves().join(&self.sources.base()?.store);
        Ok(has_others.then_some(folder))
    }

    async fn download(&self, snapshot: &Snapshot, stores: &Path) -> Result<Tree> {
        let store = Store::open(stores, &snapshot.store.parse()?)?;
        let download = || async {
            match snapshot::download(&self.link, self.token.as_str(), snapshot, &store).await {
                Err(error) if !error.is_disk_full => Err(error.into()),
                // Waiting for the coordinator would not make room here.
                done => Ok(tonic::Response::new(done)),
            }
        };
        let patience = Duration::from_secs(120);
        self.link.persist(patience, download).await??;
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
        let edits = edits_of(&self.download(snapshot, stores.path()).await?)?;
        // Dropping the folder would give up, without a word, on a pack that a scanner holds.
        disk::remove(stores.path())?;
        Ok(edits)
    }
}

#[async_trait::async_trait(?Send)]
impl HiddenFiles for Fetcher {
    async fn fetch(&self) -> Result<Edits> {
        self.download_to_memory(self.sources.holdout.as_ref()).await
    }
}
