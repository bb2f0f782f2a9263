//! Freezing a spec's files where they are, and handing them to the coordinator.

use std::path::{Path, PathBuf};

use crate::snapshot::{Freezer, Frozen, LeftOut, freeze_folder};
use crate::{repo, snapshot};
use agentloop_disk as disk;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Snapshot, Sources};
use agentloop_proto::{Error, ErrorKind, JobId, Result, StoreKey, machine_name, v1};
use agentloop_spec as spec;
use agentloop_spec::{Globs, Spec};
use agentloop_text as text;

/// A spec that has been read and whose folders exist.
#[derive(Clone)]
pub struct Submission {
    json: String,
    name: String,
    pub spec: Spec,
    spec_dir: PathBuf,
    /// AgentLoop's own folders, in case the spec's folder holds them.
    own_folders: Vec<PathBuf>,
    is_trial: bool,
}

/// What a person should know about a submit, beside its result.
pub type Notes = Vec<String>;

impl Submission {
    pub fn read(file: &Path) -> Result<Self> {
        let spec_dir = disk::absolute(
            file.parent()
                .filter(|folder| *folder != Path::new(""))
                .unwrap_or(Path::new(".")),
        )?;
        let default_id = file.file_stem().unwrap_or_default().to_string_lossy();
        Self::new(
            spec::read_text(file)?,
            &file.display().to_string(),
            &default_id,
            spec_dir,
        )
    }

    /// `name` is what errors call the spec.
    pub fn new(json: String, name: &str, default_id: &str, spec_dir: PathBuf) -> Result<Self> {
        let mut spec = Spec::parse(&json, name)?;
        spec.id.get_or_insert_with(|| default_id.into());
        if let Some((key, folder)) = spec
            .folders(&spec_dir)
            .into_iter()
            .find(|(_, folder)| !folder.is_dir())
        {
            return Err(Error::bad_input(format!(
                "{name}: {key}: there is no folder {}. A relative path starts at {}",
                folder.display(),
                spec_dir.display()
            )));
        }
        Ok(Self {
            json,
            name: name.into(),
            spec,
            spec_dir,
            own_folders: Vec::new(),
            is_trial: false,
        })
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn skipping(mut self, own_folder: &Path) -> Result<Self> {
        self.own_folders.push(disk::absolute(own_folder)?);
        Ok(self)
    }

    /// For a job that will get no branch, so that its repository need not be written to.
    pub fn into_trial(self) -> Self {
        Self {
            is_trial: true,
            ..self
        }
    }

    /// The folders that the spec names.
    pub fn folders(&self) -> Vec<PathBuf> {
        self.spec
            .folders(&self.spec_dir)
            .iter()
            .filter_map(|(_, folder)| disk::absolute(folder).ok())
            .collect()
    }

    #[tracing::instrument(skip_all)]
    pub async fn submit(self, link: &Link, request_key: &str) -> Result<(JobId, Notes)> {
        let (spec_json, default_id) = (self.json.clone(), self.spec.id().to_owned());
        let (sources, mut notes) = self.upload(link, request_key).await?;
        let request = v1::SubmitJobRequest {
            spec_json,
            request_key: request_key.into(),
            default_id,
            sources: Some(sources),
            trial: None,
        };
        let reply = link
            .persist(Link::BRIEFLY, || async {
                link.jobs().submit_job(request.clone()).await
            })
            .await?;
        notes.extend(reply.notes);
        Ok((reply.job_id.try_into()?, notes))
    }

    /// Does all of a submit but the last call.
    pub async fn upload(self, link: &Link, request_key: &str) -> Result<(Sources, Notes)> {
        let (job, is_trial) = (JobId::derive(self.spec.id(), request_key), self.is_trial);
        let spec_name = self
            .spec_dir
            .join(Path::new(&self.name).file_name().unwrap_or_default());
        let checkout = self
            .spec
            .repo
            .as_ref()
            .map(|repo| spec::locate(&self.spec_dir, &repo.path));
        let uncommitted =
            tokio::task::spawn_blocking(|| checkout.map(|path| repo::uncommitted_files(&path)));
        let Files {
            sources,
            snapshots,
            mut notes,
        } = tokio::task::spawn_blocking(move || self.freeze()).await??;
        for (store, frozen) in snapshots {
            snapshot::upload(link, &store, frozen).await?;
        }
        if let Some(home) = sources.repo.as_ref().filter(|_| !is_trial) {
            repo::pin_base(home, &job)?;
        }
        // The spec itself is no work that the job could miss.
        let others = uncommitted.await?.map(|files| {
            files
                .into_iter()
                .filter(|file| !spec_name.ends_with(file))
                .collect::<Vec<_>>()
        });
        if let Some(files) = others.filter(|files| !files.is_empty()) {
            notes.push(format!(
                "the job starts from a commit and will not see uncommitted work: {}",
                text::list(files, 8)
            ));
        }
        Ok((sources, notes))
    }

    fn freeze(&self) -> Result<Files> {
        let spec = &self.spec;
        let real = |written: &String| disk::absolute(&spec::locate(&self.spec_dir, written));
        let holdout_dir = spec
            .holdout
            .as_ref()
            .map(|holdout| real(&holdout.dir))
            .transpose()?;
        let top = spec
            .repo
            .as_ref()
            .map(|repo| &repo.path)
            .or(spec.seed_dir.as_ref())
            .map(real)
            .transpose()?;
        if top.is_some() && top == holdout_dir {
            return Err(Error::bad_input(
                "holdout.dir is the job's own folder, so nothing would be hidden. Give it its own",
            ));
        }
        let skip: Vec<_> = self
            .own_folders
            .iter()
            .chain(&holdout_dir)
            .cloned()
            .collect();
        let mut left_out = LeftOut::new(Globs::allowing(spec.expose_to_checks.as_ref()));
        let mut files = Files::new(&self.spec_dir, top.iter().chain(&holdout_dir));
        let base = match (&spec.repo, &top) {
            (Some(repo), Some(top)) => {
                let imported = repo::import(
                    top,
                    repo.base_ref.as_deref().unwrap_or("HEAD"),
                    &skip,
                    &mut left_out,
                )?;
                files
                    .sources
                    .private_dirs
                    .push(imported.git_dir.to_string_lossy().into());
                (files.sources.repo, files.sources.read_only) =
                    (Some(imported.home), imported.read_only);
                imported.frozen
            }
            (_, Some(top)) => freeze_folder(top, &skip, &mut left_out)
                .map_err(|error| error.with_kind(ErrorKind::BadInput))?,
            _ => Freezer::default().finish(),
        };
        // Workers get whole stores, so a job that hides a folder cannot share one with a job that shows it.
        files.sources.base = files.add(&format!("{top:?} without {holdout_dir:?}"), base);
        if let Some(folder) = &holdout_dir {
            let hidden = freeze_folder(folder, &self.own_folders, &mut left_out)?;
            files.sources.holdout = files.add(&format!("hidden {}", hidden.root), hidden);
        }
        if !left_out.exposed.is_empty() {
            let exposed = left_out.exposed.finish();
            files.sources.exposed = files.add(&format!("exposed {}", exposed.root), exposed);
        }
        if !left_out.paths.is_empty() {
            files.notes.push(format!(
                "secret files stay at home: {}",
                text::list(&left_out.paths, 20)
            ));
        }
        Ok(files)
    }
}

struct Files {
    sources: Sources,
    snapshots: Vec<(StoreKey, Frozen)>,
    notes: Notes,
}

impl Files {
    fn new<'a>(spec_dir: &Path, private_dirs: impl Iterator<Item = &'a PathBuf>) -> Self {
        let sources = Sources {
            machine: machine_name(),
            spec_dir: spec_dir.to_string_lossy().into(),
            private_dirs: private_dirs
                .map(|folder| folder.to_string_lossy().into())
                .collect(),
            ..Sources::default()
        };
        Self {
            sources,
            snapshots: Vec::new(),
            notes: Vec::new(),
        }
    }

    fn add(&mut self, store_name: &str, frozen: Frozen) -> Option<Snapshot> {
        let store = StoreKey::derive(&[&self.sources.machine, store_name]);
        let snapshot = Snapshot {
            store: store.to_string(),
            tree: frozen.root.to_string(),
        };
        self.snapshots.push((store, frozen));
        Some(snapshot)
    }
}
