//! New jobs.

use std::path::{Component, Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::snapshot::Store;
use agentloop_files::submit::{Notes, Submission};
use agentloop_proto::v1::{RetryJobRequest, Sources, SubmitJobRequest, Trial};
use agentloop_proto::{Error, ErrorKind, JobId, Result, random_secret};
use agentloop_spec::Spec;

use crate::access::Caller;
use crate::store::{Inputs, JobSeq, Needs, NewJob};
use crate::{Core, Mode};

enum Lineage {
    New(Option<Trial>),
    /// It gets this job's answers.
    Retry(JobSeq),
}

fn key_or_random(key: String) -> String {
    if key.is_empty() { random_secret() } else { key }
}

impl Core {
    pub async fn submit(
        &self,
        caller: &Caller,
        request: SubmitJobRequest,
    ) -> Result<(JobId, Notes)> {
        let spec = Spec::parse(&request.spec_json, "spec_json")?;
        let spec_id = spec.id.clone().unwrap_or(request.default_id);
        let key = key_or_random(request.request_key);
        // Whoever sends sources says where they came from, and only the root's owner is believed.
        let home_is_here = request.sources.is_none() || caller.is_owner();
        let (sources, notes) = match request.sources {
            Some(sources) => (sources, Notes::new()),
            None => {
                self.refuse_unallowed_paths(&spec)?;
                self.read_files_here(&request.spec_json, &spec_id, PathBuf::new(), &key)
                    .await?
            }
        };
        self.enqueue(
            &key,
            Inputs {
                spec_id,
                spec_json: request.spec_json,
                sources,
                home_is_here,
                traceparent: String::new(),
            },
            notes,
            Lineage::New(request.trial),
        )
        .await
    }

    pub async fn retry(&self, caller: &Caller, request: RetryJobRequest) -> Result<(JobId, Notes)> {
        let earlier = self.settled_job(&request.job_id).await?;
        let mut inputs = self.store.read().await?.inputs(earlier.seq).await?;
        let key = key_or_random(request.request_key);
        let spec_dir = PathBuf::from(&inputs.sources.spec_dir);
        let is_readable = inputs.home_is_here
            && inputs
                .spec()?
                .folders(&spec_dir)
                .iter()
                .all(|folder| folder.path.is_dir());
        let mut notes = Notes::new();
        if let Some(sources) = request.sources {
            (inputs.sources, inputs.home_is_here) = (sources, caller.is_owner());
        } else if is_readable {
            (inputs.sources, notes) = self
                .read_files_here(&inputs.spec_json, &inputs.spec_id, spec_dir, &key)
                .await?;
        } else if let Some(home) = &inputs.sources.repo {
            let machine = &inputs.sources.machine;
            return Err(Error::refused(format!(
                "the repository must be read again. Run `retry` on {machine}, with it at {}",
                home.path
            )));
        } else {
            notes.push(
                "the spec's folders cannot be read from here, so the job starts from the files as first submitted"
                    .into(),
            );
        }
        self.enqueue(&key, inputs, notes, Lineage::Retry(earlier.seq))
            .await
    }

    async fn read_files_here(
        &self,
        json: &str,
        spec_id: &str,
        spec_dir: PathBuf,
        key: &str,
    ) -> Result<(Sources, Notes)> {
        let submission = Submission::new(json.into(), "spec_json", spec_id, spec_dir)?;
        let submission = submission.skipping(self.config.root.path())?;
        let uploaded = submission.upload(self.link(), key).await?;
        Ok((uploaded.sources, uploaded.notes))
    }

    fn refuse_unallowed_paths(&self, spec: &Spec) -> Result<()> {
        for agentloop_spec::NamedFolder { key, path: folder } in spec.folders(Path::new("")) {
            let is_plain = folder.is_absolute()
                && !folder.components().any(|part| part == Component::ParentDir);
            let real = disk::absolute(&folder)?;
            let is_allowed = self
                .config
                .allowed_paths
                .iter()
                .any(|top| disk::absolute(top).is_ok_and(|top| real.starts_with(top)));
            if !is_plain || !is_allowed || real.starts_with(self.config.root.path()) {
                let message = format!(
                    "{key}: {} is not an absolute path under one of `allowed_paths` in the coordinator's agentloop.toml. \
                     Add its folder there, or submit with `agentloop ctl`, which sends the files",
                    folder.display()
                );
                return Err(Error::new(ErrorKind::Forbidden, message));
            }
        }
        Ok(())
    }

    #[tracing::instrument(skip_all, fields(agentloop.job_id))]
    async fn enqueue(
        &self,
        key: &str,
        mut inputs: Inputs,
        mut notes: Notes,
        lineage: Lineage,
    ) -> Result<(JobId, Notes)> {
        let spec = inputs.spec()?;
        self.refuse_missing_files(&spec, &inputs.sources)?;
        let id = JobId::derive(spec.id(), key);
        tracing::Span::current().record("agentloop.job_id", id.as_str());
        inputs.traceparent = agentloop_proto::trace::current().unwrap_or_default();
        let is_queue = self.config.mode != Mode::OneJob;
        let mut limits = spec.limits();
        let clamps = if is_queue {
            self.config.ceilings.clamp(&mut limits)
        } else {
            Vec::new()
        };
        let mut db = self.store.write().await?;
        match db.job_named(id.as_str()).await? {
            Some(existing) if existing.request_key == key => return Ok((id, clamps)),
            Some(_) => {
                return Err(Error::refused(format!(
                    "the id {id} happens to be taken. Submit the spec again"
                )));
            }
            None => {}
        }
        // With one worker and no other to come, a missing Python is a failed setup and not a reason to wait.
        let needs = Needs::of(&spec, is_queue && spec.needs_python());
        let trial = if let Lineage::New(trial) = &lineage {
            trial.clone()
        } else {
            None
        };
        let strategy = match &trial {
            Some(trial) => {
                db.runs(Some(trial.run_id))
                    .await?
                    .pop()
                    .ok_or_else(|| Error::bad_input("`trial` names no run"))?
                    .strategy
            }
            None => db.current_strategy().await?,
        };
        let seq = db
            .insert_job(NewJob {
                id: &id,
                request_key: key,
                goal: &spec.goal,
                limits,
                needs,
                inputs: &inputs,
                strategy,
                trial,
            })
            .await?;
        db.log(Some(seq), "SUBMITTED", &notes.join("; ")).await?;
        for clamp in &clamps {
            db.log(Some(seq), "SPEC_CLAMPED", clamp).await?;
        }
        if let Lineage::Retry(earlier) = lineage {
            db.copy_questions(earlier, seq).await?;
        }
        db.commit().await?;
        self.fleet.wake();
        notes.extend(clamps);
        Ok((id, notes))
    }

    fn refuse_missing_files(&self, spec: &Spec, sources: &Sources) -> Result<()> {
        sources.base()?;
        if spec.repo.is_some() != sources.repo.is_some()
            || spec.holdout.is_some() != sources.holdout.is_some()
        {
            return Err(Error::bad_input(
                "`sources` do not fit the spec's repo and holdout",
            ));
        }
        for snapshot in sources.snapshots() {
            if !Store::open(&self.config.root.stores(), &snapshot.store.parse()?)?
                .has(snapshot.tree.parse()?)
            {
                return Err(Error::refused(format!(
                    "the tree {} has not been uploaded",
                    snapshot.tree
                )));
            }
        }
        Ok(())
    }
}
