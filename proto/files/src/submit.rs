//! Freezing a spec's files where they are, and handing them to the coordinator.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Snapshot, Sources, SubmitJobRequest};
use agentloop_proto::{Error, ErrorKind, JobId, Result};
use agentloop_secrets::is_secret;
use agentloop_spec::{RelPath, Spec, locate, read_text, with_goal};
use agentloop_text as text;
use tokio::task::spawn_blocking;

use crate::freeze::{FrozenJob, freeze};
use crate::repo::base_branch::base_branch;
use crate::repo::branch::{pin_base, unpin_base};
use crate::repo::uncommitted::{Leave, commit_checkout, uncommitted_files};
use crate::snapshot::left_out::LeftOut;
use crate::snapshot::transfer::upload;

/// The spec that holds a project's defaults.
pub const PROJECT_SPEC: &str = "agentloop.json";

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
    /// A job, or empty.
    after: String,
    /// The base is the checkout as it stands.
    takes_uncommitted: bool,
}

/// What a person should know about a submit, beside its result.
pub type Notes = Vec<String>;

pub struct Submitted {
    pub job: JobId,
    pub notes: Notes,
}

pub struct Uploaded {
    pub sources: Sources,
    pub notes: Notes,
}

impl Submission {
    pub fn read(file: &Path) -> Result<Self> {
        Self::read_with_goal(file, None)
    }

    /// A goal that is given takes the place of the file's own.
    pub fn read_with_goal(file: &Path, goal: Option<&str>) -> Result<Self> {
        let spec_dir = match file.parent() {
            Some(folder) if folder != Path::new("") => disk::absolute(folder)?,
            _ => disk::absolute(Path::new("."))?,
        };
        let mut default_id = file.file_stem().unwrap_or_default().to_string_lossy();
        let name = file.display().to_string();
        let mut json = read_text(file)?;
        if let Some(goal) = goal {
            json = with_goal(&json, &name, goal)?;
            if file.ends_with(PROJECT_SPEC) {
                default_id = text::shorten(goal, 200);
            }
        }
        Self::new(json, &name, &default_id, spec_dir)
    }

    /// `name` is what errors call the spec.
    pub fn new(json: String, name: &str, default_id: &str, spec_dir: PathBuf) -> Result<Self> {
        let mut spec = Spec::parse(&json, name)?;
        spec.id.get_or_insert_with(|| default_id.into());
        for folder in spec.folders(&spec_dir) {
            if !folder.path.is_dir() {
                return Err(Error::bad_input(format!(
                    "{name}: {}: there is no folder {}. A relative path starts at {}",
                    folder.key,
                    folder.path.display(),
                    spec_dir.display()
                )));
            }
        }
        Ok(Self {
            json,
            name: name.into(),
            spec,
            spec_dir,
            own_folders: Vec::new(),
            is_trial: false,
            after: String::new(),
            takes_uncommitted: false,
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

    /// Starts from the checkout as it stands, whatever `base_ref` says.
    pub fn with_uncommitted(mut self) -> Result<Self> {
        if self.spec.repo.is_none() {
            return Err(Error::bad_input(format!(
                "--uncommitted is for a spec with \"repo\", and {} has none. \
                 A seed_dir is always taken as it stands",
                self.name
            )));
        }
        self.takes_uncommitted = true;
        Ok(self)
    }

    /// Reads the files in the way that an earlier job's were read.
    pub fn read_like(mut self, earlier: &Sources) -> Self {
        self.takes_uncommitted = earlier.repo.as_ref().is_some_and(|home| home.uncommitted);
        self
    }

    /// Starts from this commit, whatever `base_ref` says.
    pub fn at_commit(mut self, commit: &str) -> Self {
        if let Some(repo) = &mut self.spec.repo {
            repo.base_ref = Some(commit.into());
        }
        self
    }

    /// Starts from another job's result, once that has passed.
    pub fn after(mut self, job: &str) -> Self {
        self.after = job.into();
        self
    }

    /// The folders that the spec names.
    pub fn folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for folder in self.spec.folders(&self.spec_dir) {
            match disk::absolute(&folder.path) {
                Ok(path) => folders.push(path),
                Err(error) => tracing::warn!(%error, "passing over a folder of the spec"),
            }
        }
        folders
    }

    #[tracing::instrument(skip_all)]
    pub async fn submit(self, link: &Link, request_key: &str) -> Result<Submitted> {
        let spec_json = self.json.clone();
        let default_id = self.spec.id().to_owned();
        let after = self.after.clone();
        let Uploaded { sources, mut notes } = self.upload(link, request_key).await?;
        let request = SubmitJobRequest {
            spec_json,
            request_key: request_key.into(),
            default_id,
            sources: Some(sources),
            trial: None,
            after,
        };
        let call = || async { link.jobs().submit_job(request.clone()).await };
        let reply = link.persist(Link::BRIEFLY, call).await;
        if let Err(error) = &reply
            && error.kind != ErrorKind::Unavailable
            && let Some(home) = request.sources.and_then(|sources| sources.repo)
        {
            unpin_base(
                Path::new(&home.path),
                &JobId::derive(&request.default_id, request_key),
            )?;
        }
        let reply = reply?;
        notes.extend(reply.notes);
        Ok(Submitted {
            job: reply.job_id.try_into()?,
            notes,
        })
    }

    /// Does all of a submit but the last call.
    pub async fn upload(self, link: &Link, request_key: &str) -> Result<Uploaded> {
        let job = JobId::derive(self.spec.id(), request_key);
        let is_trial = self.is_trial;
        // `git status` is slow in a large repository, so it runs beside the rest.
        let unseen_work = self.spec.repo.is_some().then(|| {
            let submission = self.clone();
            spawn_blocking(move || submission.unseen_work())
        });
        let (frozen, mut notes) = spawn_blocking(move || self.freeze_now()).await??;
        for parcel in frozen.parcels {
            upload(link, &parcel.store, parcel.frozen).await?;
        }
        if !is_trial && let Some(home) = &frozen.sources.repo {
            pin_base(home, &job)?;
        }

        if !frozen.secrets_left_out.is_empty() {
            let files = text::list(frozen.secrets_left_out, 20);
            notes.push(format!("secret files stay at home: {files}"));
        }
        if !frozen.ignored.is_empty() {
            let files = text::list(frozen.ignored, 8);
            notes.push(format!("only the checks get git-ignored files: {files}"));
        }
        for pattern in frozen.idle_patterns {
            notes.push(format!(
                "{} in expose_to_checks matches no file. A glob starts at the project's top",
                text::quoted(pattern)
            ));
        }
        if let Some(looking) = unseen_work
            && let unseen_work = looking.await?
            && !unseen_work.is_empty()
        {
            notes.push(format!(
                "the job starts from a commit and will not see uncommitted work: {}. \
                 To include it, add --uncommitted",
                text::list(unseen_work, 8)
            ));
        }
        Ok(Uploaded {
            sources: frozen.sources,
            notes,
        })
    }

    /// Reads a job's files once more, and sends those whose snapshots the coordinator has freed.
    /// Its edits lie on the base, so that must be the same. The others are taken as they are now.
    pub async fn send_again(
        mut self,
        link: &Link,
        mut sources: Sources,
        freed: &[Snapshot],
    ) -> Result<Sources> {
        if let Some(home) = &sources.repo {
            self = self.at_commit(&home.base_commit);
        }
        let frozen =
            spawn_blocking(move || freeze(&self.spec, &self.spec_dir, &self.own_folders)).await??;
        if freed.contains(sources.base()?) && sources.base != frozen.sources.base {
            return Err(Error::refused("they have changed since it was submitted"));
        }
        let mut to_send = Vec::new();
        for (earlier, now) in [
            (&mut sources.base, frozen.sources.base),
            (&mut sources.holdout, frozen.sources.holdout),
            (&mut sources.exposed, frozen.sources.exposed),
        ] {
            if earlier.iter().any(|snapshot| freed.contains(snapshot)) {
                let now = now.ok_or_else(|| Error::refused("its exposed files are gone"))?;
                to_send.push(now.store.clone());
                *earlier = Some(now);
            }
        }
        for parcel in frozen.parcels {
            if to_send.contains(&parcel.store.to_string()) {
                upload(link, &parcel.store, parcel.frozen).await?;
            }
        }
        Ok(sources)
    }

    /// Freezes what a new job starts from.
    fn freeze_now(mut self) -> Result<(FrozenJob, Notes)> {
        let mut notes = Notes::new();
        let mut base_ref = None;
        if self.takes_uncommitted {
            notes = self.start_from_checkout()?;
        } else if let Some(repo) = &self.spec.repo {
            base_ref = repo.base_ref.as_deref();
        }
        let mut frozen = freeze(&self.spec, &self.spec_dir, &self.own_folders)?;
        if let Some(home) = &mut frozen.sources.repo {
            home.base_branch = base_branch(Path::new(&home.path), base_ref.unwrap_or("HEAD"))?;
            home.uncommitted = self.takes_uncommitted;
        }
        Ok((frozen, notes))
    }

    /// Makes a commit of the checkout, and takes that as the base.
    fn start_from_checkout(&mut self) -> Result<Notes> {
        let exposed = LeftOut::new(&self.spec);
        let mut no_work = self.own_folders.clone();
        no_work.push(self.spec_file());
        if let Some(holdout) = &self.spec.holdout {
            no_work.push(disk::absolute(&locate(&self.spec_dir, &holdout.dir))?);
        }
        let Some(repo) = &mut self.spec.repo else {
            return Ok(Notes::new());
        };
        let top = disk::absolute(&locate(&self.spec_dir, &repo.path))?;
        no_work.retain(|own| !top.starts_with(own));
        let checkout = commit_checkout(&top, |path: &RelPath| {
            if no_work.iter().any(|own| path.under(&top).starts_with(own)) {
                Some(Leave::NoWork)
            } else if is_secret(path) || exposed.is_exposed(path) {
                Some(Leave::Secret)
            } else {
                None
            }
        })?;
        repo.base_ref = Some(checkout.commit);
        let mut notes = Notes::new();
        if !checkout.taken.is_empty() {
            let files = text::list(checkout.taken, 8);
            notes.push(format!(
                "the branch starts with a commit of your work on: {files}"
            ));
        }
        if !checkout.left.is_empty() {
            let files = text::list(checkout.left, 8);
            notes.push(format!(
                "changes to secret files and inner repositories stay out: {files}"
            ));
        }
        Ok(notes)
    }

    fn spec_file(&self) -> PathBuf {
        let file_name = Path::new(&self.name).file_name().unwrap_or_default();
        self.spec_dir.join(file_name)
    }

    /// The repository's uncommitted files, but for the spec, which is no work that a job can miss.
    fn unseen_work(&self) -> Vec<String> {
        let (Some(repo), false) = (&self.spec.repo, self.takes_uncommitted) else {
            return Vec::new();
        };
        let spec_file = self.spec_file();
        let mut files = uncommitted_files(&locate(&self.spec_dir, &repo.path));
        files.retain(|file| !spec_file.ends_with(file));
        files
    }
}
