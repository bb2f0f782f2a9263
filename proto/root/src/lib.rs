//! Where things are in a root folder.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_proto::v1::Status;
use agentloop_proto::{JobId, Result};

#[derive(Debug, Clone)]
pub struct Root {
    path: PathBuf,
    /// For `agentloop run`, whose folder is that of its one job.
    single_job: bool,
    /// The job of the `run` that made this root. Any later ones have their folders below.
    run_job: Option<JobId>,
    shared: PathBuf,
    stores: PathBuf,
}

impl Root {
    pub fn new(path: &Path) -> Result<Self> {
        let path = disk::absolute(path)?;
        let mut root = Self {
            shared: path.clone(),
            stores: path.join("state").join("objects"),
            path,
            single_job: false,
            run_job: None,
        };
        // Whatever keeps it from being read will show when the root itself is used.
        if let Ok(elsewhere) = std::fs::read_to_string(root.stores_pointer()) {
            root.stores = elsewhere.into();
        }
        if let Ok(mark) = std::fs::read_to_string(root.run_mark())
            && let Some((job, shared)) = mark.split_once('\n')
        {
            root.run_job = Some(job.parse()?);
            root.shared = shared.into();
        }
        Ok(root)
    }

    /// Makes this the job's own folder, also for whoever opens it as a root later.
    pub fn marked_as_run_of(self, job: &JobId) -> Result<Self> {
        disk::create_private_folder(&self.state())?;
        let mark = format!("{job}\n{}", self.shared.to_string_lossy());
        disk::replace(&self.run_mark(), mark)?;
        Ok(Self {
            run_job: Some(job.clone()),
            ..self
        })
    }

    fn run_mark(&self) -> PathBuf {
        self.state().join("run")
    }

    pub fn is_folder_of_run(&self) -> bool {
        self.run_job.is_some()
    }

    /// `shared` is where settings and lessons are kept from one run to the next.
    pub fn for_one_job(path: &Path, shared: &Path) -> Result<Self> {
        Ok(Self {
            single_job: true,
            shared: disk::absolute(shared)?,
            ..Self::new(path)?
        })
    }

    /// Keeps frozen files in the shared folder too, so that the next run on the same repository
    /// finds them.
    pub fn sharing_stores(self) -> Result<Self> {
        let stores = self.shared.join("objects");
        disk::create_private_folder(&stores)?;
        disk::create_private_folder(&self.state())?;
        disk::replace(&self.stores_pointer(), stores.to_string_lossy().as_bytes())?;
        Ok(Self { stores, ..self })
    }

    /// Lets `ctl` find the frozen files of a run.
    fn stores_pointer(&self) -> PathBuf {
        self.state().join("objects.path")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn shared(&self) -> &Path {
        &self.shared
    }

    pub fn is_for_one_job(&self) -> bool {
        self.single_job
    }

    pub fn job(&self, job: &JobId) -> JobFolder {
        let is_at_top = match &self.run_job {
            Some(own) => own == job,
            None => self.single_job,
        };
        if is_at_top {
            JobFolder(self.path.clone())
        } else {
            JobFolder(self.sandboxes().join(job.as_str()))
        }
    }

    pub fn sandboxes(&self) -> PathBuf {
        self.path.join("sandboxes")
    }

    pub fn inbox(&self) -> PathBuf {
        self.path.join("inbox")
    }

    /// A folder for each file that is on its way from the inbox into the queue.
    pub fn claims(&self) -> PathBuf {
        self.state().join("intake")
    }

    pub fn ingested(&self) -> PathBuf {
        self.path.join("ingested")
    }

    /// `done`, `failed` or `needs_human`.
    pub fn results(&self, status: Status) -> PathBuf {
        self.path.join(status.name())
    }

    pub fn settings(&self) -> PathBuf {
        let own = self.path.join("agentloop.toml");
        if own.exists() {
            own
        } else {
            self.shared.join("agentloop.toml")
        }
    }

    pub fn stop_file(&self) -> PathBuf {
        self.path.join("STOP")
    }

    pub fn state(&self) -> PathBuf {
        self.path.join("state")
    }

    pub fn database(&self) -> PathBuf {
        self.state().join("agentloop.db")
    }

    /// The coordinator's frozen files.
    pub fn stores(&self) -> PathBuf {
        self.stores.clone()
    }

    /// Whether other roots keep their frozen files in the same folder.
    pub fn shares_stores(&self) -> bool {
        !self.stores.starts_with(self.state())
    }

    /// The worker's copies of them, which it can fetch again.
    pub fn cache(&self) -> PathBuf {
        if self.single_job {
            self.stores()
        } else {
            self.state().join("cache")
        }
    }

    /// What jobs share of their setup and their base's checks: a folder for each store.
    pub fn shelves(&self) -> PathBuf {
        self.cache().with_file_name("prepared")
    }

    /// What jobs have left, until the worker gets to removing it.
    pub fn trash(&self) -> PathBuf {
        self.state().join("trash")
    }

    pub fn address_file(&self) -> PathBuf {
        self.state().join("address")
    }

    pub fn operator_token(&self) -> PathBuf {
        self.state().join("operator.token")
    }

    /// A remote worker's own connect string.
    pub fn credential(&self) -> PathBuf {
        self.state().join("credential")
    }

    pub fn status_file(&self) -> PathBuf {
        self.state().join("status.json")
    }

    pub fn crash_log(&self) -> PathBuf {
        self.state().join("crash.log")
    }

    pub fn worker_lock(&self) -> PathBuf {
        self.state().join("worker.lock")
    }

    /// Held by whichever process has the database open.
    pub fn coordinator_lock(&self) -> PathBuf {
        self.state().join("coordinator.lock")
    }
}

#[derive(Debug, Clone)]
pub struct JobFolder(PathBuf);

impl JobFolder {
    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn workspace(&self) -> PathBuf {
        self.0.join("workspace")
    }

    /// What commands need beside the workspace: temporary files, git's data and package caches.
    pub fn scratch(&self) -> PathBuf {
        self.0.join(".scratch")
    }

    pub fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    pub fn questions(&self) -> PathBuf {
        self.0.join("pending_questions.json")
    }

    pub fn stop_file(&self) -> PathBuf {
        self.0.join("STOP")
    }

    /// Says whether there was a workspace.
    pub fn remove_workspace(&self) -> Result<bool> {
        let existed = self.workspace().symlink_metadata().is_ok();
        disk::remove(&self.workspace())?;
        disk::remove(&self.scratch())?;
        Ok(existed)
    }
}
