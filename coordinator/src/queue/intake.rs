//! New jobs. A job's id follows from its request's key, so a repeated request adds nothing.

use std::path::{Component, Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::submit::{Notes, Submission};
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Relation, RetryJobRequest, Sources, Status, SubmitJobRequest, Trial};
use agentloop_proto::{Error, ErrorKind, EventKind, JobId, Result, random_secret, trace};
use agentloop_root::Root;
use agentloop_spec::{NamedFolder, Spec};

use crate::mode::Mode;
use crate::needs::Needs;
use crate::policy::Ceilings;
use crate::queue::access::Caller;
use crate::queue::fleet::Fleet;
use crate::queue::stores::{OpenSources, Stores};
use crate::store::database::{Database, Transaction};
use crate::store::inputs::Inputs;
use crate::store::job_row::JobRow;
use crate::store::jobs::NewJob;
use crate::store::links::NewLink;

const MAX_KEY_BYTES: usize = 1000;

#[derive(Clone)]
pub struct Intake {
    pub database: Database,
    pub fleet: Fleet,
    pub root: Root,
    pub stores: Stores,
    pub mode: Mode,
    pub ceilings: Ceilings,
    /// The folders that a spec sent as plain JSON may name.
    pub allowed_paths: Vec<PathBuf>,
    /// A client of this same coordinator, so that files found here go the way that all files go.
    pub own_link: Link,
}

pub struct Accepted {
    pub id: JobId,
    pub notes: Notes,
}

/// A job on its way into the queue.
pub(super) struct Draft {
    pub request_key: String,
    pub inputs: Inputs,
    pub notes: Notes,
    trial: Option<Trial>,
    pub link: Option<NewLink>,
}

impl Draft {
    pub fn new(mut request_key: String, inputs: Inputs) -> Self {
        if request_key.is_empty() {
            request_key = random_secret();
        }
        Self {
            request_key,
            inputs,
            notes: Notes::new(),
            trial: None,
            link: None,
        }
    }

    pub fn follow(&mut self, earlier: &JobRow, relation: Relation) {
        self.link = Some(NewLink {
            earlier: earlier.seq,
            relation,
            wish: None,
            edits: Vec::new(),
        });
    }

    /// Whoever sends sources says where they came from, and only the root's owner is believed.
    pub fn take_sources_from(&mut self, caller: &Caller, sources: Sources) {
        self.inputs.sources = sources;
        self.inputs.home_is_here = caller.is_owner();
    }
}

impl Intake {
    pub async fn submit(&self, caller: &Caller, request: SubmitJobRequest) -> Result<Accepted> {
        let spec = Spec::parse(&request.spec_json, "spec_json")?;
        let inputs = Inputs {
            spec_id: spec.id.clone().unwrap_or(request.default_id),
            spec_json: request.spec_json,
            ..Inputs::default()
        };
        let mut draft = Draft::new(request.request_key, inputs);
        draft.trial = request.trial;
        let mut awaited = None;
        if !request.after.is_empty() {
            let job = self.job_to_wait_for(&request.after).await?;
            draft.follow(&job, Relation::After);
            awaited = Some(job);
        }
        if let Some(sources) = request.sources {
            draft.take_sources_from(caller, sources);
        } else {
            self.refuse_unallowed_paths(&spec)?;
            self.read_files_here(&mut draft, PathBuf::new()).await?;
        }
        if let Some(awaited) = awaited {
            let earlier = self.database.read().await?.inputs(awaited.seq).await?;
            if project_of(&earlier.sources) != project_of(&draft.inputs.sources) {
                return Err(Error::bad_input(format!(
                    "{} works on other files than this spec, so its result cannot be the base",
                    awaited.id
                )));
            }
        }
        self.enqueue(draft).await
    }

    async fn job_to_wait_for(&self, job_id: &str) -> Result<JobRow> {
        let mut db = self.database.read().await?;
        let named = db.find_job(job_id).await?;
        let job = db.latest_on_branch(named).await?;
        let never_passes = matches!(job.status(), Status::Failed | Status::Cancelled);
        if never_passes || job.is_discarded() {
            let standing = if never_passes {
                job.status().name()
            } else {
                "discarded"
            };
            return Err(Error::refused(format!(
                "{} is {standing}, so a job after it would wait for ever. \
                 `revise` or `retry` it, and name the new job",
                job.id
            )));
        }
        Ok(job)
    }

    pub async fn retry(
        &self,
        caller: &Caller,
        earlier: &JobRow,
        request: RetryJobRequest,
    ) -> Result<Accepted> {
        let inputs = self.database.read().await?.inputs(earlier.seq).await?;
        let spec_dir = PathBuf::from(&inputs.sources.spec_dir);
        let mut draft = Draft::new(request.request_key, inputs);
        draft.follow(earlier, Relation::Retry);
        if let Some(sources) = request.sources {
            draft.take_sources_from(caller, sources);
        } else if are_folders_here(&draft.inputs, &spec_dir)? {
            self.read_files_here(&mut draft, spec_dir).await?;
        } else if let Some(home) = &draft.inputs.sources.repo {
            return Err(Error::refused(format!(
                "the repository must be read again. Run `retry` on {}, with it at {}",
                draft.inputs.sources.machine, home.path
            )));
        } else if !self
            .stores
            .open_sources(&draft.inputs.sources)?
            .freed
            .is_empty()
        {
            return Err(Error::refused(format!(
                "the job's files were freed when it was discarded or pruned. \
                 Run `retry` on {}, with the spec's folders in place",
                draft.inputs.sources.machine
            )));
        } else {
            let note = "the spec's folders cannot be read from here, \
                        so the job starts from the files as first submitted";
            draft.notes.push(note.into());
        }
        self.enqueue(draft).await
    }

    pub(super) async fn read_files_here(&self, draft: &mut Draft, spec_dir: PathBuf) -> Result<()> {
        let json = draft.inputs.spec_json.clone();
        let submission = Submission::new(json, "spec_json", &draft.inputs.spec_id, spec_dir)?;
        let submission = submission
            .skipping(self.root.path())?
            .read_like(&draft.inputs.sources);
        let uploaded = submission
            .upload(&self.own_link, &draft.request_key)
            .await?;
        draft.inputs.sources = uploaded.sources;
        draft.inputs.home_is_here = true;
        draft.notes = uploaded.notes;
        Ok(())
    }

    fn refuse_unallowed_paths(&self, spec: &Spec) -> Result<()> {
        for NamedFolder { key, path } in spec.folders(Path::new("")) {
            if !self.is_allowed(&path)? {
                let message = format!(
                    "{key}: {} is not an absolute path under one of `allowed_paths` in the \
                     coordinator's agentloop.toml. Add its folder there, or submit with \
                     `agentloop ctl`, which sends the files",
                    path.display()
                );
                return Err(Error::new(ErrorKind::Forbidden, message));
            }
        }
        Ok(())
    }

    fn is_allowed(&self, folder: &Path) -> Result<bool> {
        let climbs = folder.components().any(|part| part == Component::ParentDir);
        let real = disk::absolute(folder)?;
        if !folder.is_absolute() || climbs || real.starts_with(self.root.path()) {
            return Ok(false);
        }
        for allowed in &self.allowed_paths {
            match disk::absolute(allowed) {
                Ok(allowed) if real.starts_with(&allowed) => return Ok(true),
                Ok(_) => {}
                Err(error) => tracing::warn!(%error, "skipping one of `allowed_paths`"),
            }
        }
        Ok(false)
    }

    #[tracing::instrument(skip_all, fields(agentloop.job_id))]
    pub(super) async fn enqueue(&self, mut draft: Draft) -> Result<Accepted> {
        if draft.request_key.len() > MAX_KEY_BYTES || draft.inputs.spec_id.len() > MAX_KEY_BYTES {
            return Err(Error::bad_input(
                "`request_key` and the spec's id may each have 1,000 bytes",
            ));
        }
        let spec = draft.inputs.spec()?;
        let _files = self.open_files(&spec, &draft.inputs.sources)?;
        let id = JobId::derive(spec.id(), &draft.request_key);
        tracing::Span::current().record("agentloop.job_id", id.as_str());
        draft.inputs.traceparent = trace::current().unwrap_or_default();

        let mut db = self.database.write_in_group().await?;
        let added = self.add(&mut db, id, &spec, draft).await;
        let accepted = db.conclude(added).await?;
        tracing::debug!(job = %accepted.id, "queued a job");
        self.fleet.wake();
        Ok(accepted)
    }

    async fn add(
        &self,
        db: &mut Transaction,
        id: JobId,
        spec: &Spec,
        mut draft: Draft,
    ) -> Result<Accepted> {
        let mut limits = spec.limits();
        let mut needs = Needs::of(spec);
        let mut clamps = Vec::new();
        if self.mode == Mode::OneJob {
            // No other worker will come, so a missing Python is a failed setup and not a wait.
            needs.python = false;
        } else {
            clamps = self.ceilings.clamp(&mut limits);
        }

        if let Some(existing) = db.job_named(&id).await? {
            if existing.request_key == draft.request_key {
                return Ok(Accepted { id, notes: clamps });
            }
            let message = format!("the id {id} happens to be taken. Submit the spec again");
            return Err(Error::refused(message));
        }
        if let Some(wish) = draft.link.as_ref().and_then(|link| link.wish.as_ref())
            && let Some(existing) = db.job_for_wish(wish).await?
        {
            let note = format!(
                "this was asked for before, and that job is {}. For anything more, `revise` it",
                existing.status().name()
            );
            return Ok(Accepted {
                id: existing.id,
                notes: vec![note],
            });
        }
        if let Some(link) = draft.link.as_ref().filter(|it| it.relation.carries_edits())
            && let Some(other) = db.unfinished_sequel(link.earlier).await?
        {
            draft.notes.push(format!(
                "{other} goes on from the same job and has not ended, so the two results will be \
                 on separate branches. For both on one, cancel this job and revise that one later"
            ));
        }
        let is_trial = draft.trial.is_some();
        let job = NewJob {
            id: &id,
            request_key: &draft.request_key,
            goal: &spec.goal,
            limits,
            needs,
            inputs: &draft.inputs,
            strategy: strategy_for(db, draft.trial.as_ref()).await?,
            trial: draft.trial,
        };
        let seq = db.insert_job(job).await?;
        db.log(Some(seq), EventKind::Submitted, &draft.notes.join("; "))
            .await?;
        for clamp in &clamps {
            db.log(Some(seq), EventKind::SpecClamped, clamp).await?;
        }
        // A clean rebase needs no model, and a benchmark repeats its goals itself.
        let mut is_spread_now = !is_trial;
        if let Some(link) = draft.link {
            is_spread_now &= link.relation != Relation::Rebase;
            is_spread_now &= !db.link(seq, &id, link).await?;
        }
        if is_spread_now {
            db.spread(seq, spec.attempts()).await?;
        }

        let mut notes = draft.notes;
        notes.extend(clamps);
        Ok(Accepted { id, notes })
    }

    /// While they are open, they are not freed.
    fn open_files(&self, spec: &Spec, sources: &Sources) -> Result<OpenSources> {
        sources.base()?;
        let fits_repo = spec.repo.is_some() == sources.repo.is_some();
        let fits_holdout = spec.holdout.is_some() == sources.holdout.is_some();
        if !fits_repo || !fits_holdout {
            return Err(Error::bad_input(
                "`sources` do not fit the spec's repo and holdout",
            ));
        }
        let open = self.stores.open_sources(sources)?;
        self.stores.stop_awaiting(sources);
        match open.freed.first() {
            Some(missing) => Err(Error::refused(format!(
                "the tree {} has not been uploaded",
                missing.tree
            ))),
            None => Ok(open),
        }
    }
}

/// Equal for jobs on one repository, or on one seed folder.
fn project_of(sources: &Sources) -> (&str, Option<&String>, bool) {
    let top = sources.private_dirs.first();
    (&sources.machine, top, sources.repo.is_some())
}

pub(super) fn are_folders_here(inputs: &Inputs, spec_dir: &Path) -> Result<bool> {
    if !inputs.home_is_here {
        return Ok(false);
    }
    let folders = inputs.spec()?.folders(spec_dir);
    Ok(folders.iter().all(|folder| folder.path.is_dir()))
}

/// A benchmark's job has its run's strategy, and any other job the current one.
async fn strategy_for(db: &mut Transaction, trial: Option<&Trial>) -> Result<u32> {
    let Some(trial) = trial else {
        return db.current_strategy().await;
    };
    match db.run(trial.run_id).await? {
        Some(run) => Ok(run.strategy),
        None => Err(Error::bad_input("`trial` names no run")),
    }
}
