//! Taking a worker's checkpoints and log lines, without taking its word.

use std::sync::Arc;

use agentloop_files::snapshot::Tree;
use agentloop_proto::v1::{
    Edit, LogEventsRequest, Outcome, Progress, SaveCheckpointRequest, Status,
};
use agentloop_proto::{Error, Result};
use agentloop_rules::{PathRules, check_file_count};
use agentloop_spec::{RelPath, Spec};
use agentloop_text as text;

use crate::Core;
use crate::access::Caller;
use crate::state::Change;

/// The kinds of event that a worker may log. The others are the coordinator's own word.
const WORKER_EVENTS: [&str; 6] = ["SETUP", "CHECK", "CALL", "REPLY", "ROUND", "NOTE"];

pub struct JobRules {
    spec: Spec,
    paths: PathRules,
}

impl JobRules {
    fn check(&self, edits: &[Edit], progress: &Progress, outcome: Outcome) -> Result<()> {
        let refuse = |why: String| {
            Err(Error::bad_input(format!(
                "the coordinator refuses the checkpoint: {why}"
            )))
        };
        for edit in edits {
            let forbidden = match RelPath::portable(&edit.path) {
                Ok(path) if path.as_str() == edit.path => self
                    .paths
                    .check_change(&path, edit.content.as_deref())?
                    .map(|why| why.to_string()),
                Ok(_) => Some("it is not in its plain form".into()),
                Err(why) => Some(why),
            };
            if let Some(why) = forbidden {
                return refuse(format!(
                    "{} cannot be changed: {why}",
                    text::quoted(&edit.path)
                ));
            }
        }
        let all_passed = progress.checks.len() >= self.spec.checks.len()
            && progress.checks.iter().all(|check| check.passed);
        if outcome.is_delivered() && (!all_passed || progress.files_changed.is_empty()) {
            return refuse("a pass needs a change, and every check passed".into());
        }
        check_file_count(&self.spec, progress.files_changed.len()).map_or(Ok(()), refuse)
    }
}

impl Core {
    pub async fn save_checkpoint(
        &self,
        caller: &Caller,
        request: SaveCheckpointRequest,
    ) -> Result<()> {
        let (token, outcome) = (&request.lease_token, request.outcome());
        let mut checkpoint = request
            .checkpoint
            .ok_or_else(|| Error::bad_input("`checkpoint` is required"))?;
        let progress = checkpoint.progress.take().unwrap_or_default();
        let is_repeat = |status: Status, ended_as: Outcome| {
            status != Status::Running && outcome != Outcome::Unspecified && ended_as == outcome
        };
        let rules = match self.rules(caller, token).await {
            Ok(rules) => rules,
            Err(error) => {
                let job = self
                    .store
                    .read()
                    .await?
                    .job_leased_by(token, caller.id())
                    .await?;
                return if job.is_some_and(|job| is_repeat(job.status(), job.outcome())) {
                    Ok(())
                } else {
                    Err(error)
                };
            }
        };
        tokio::task::block_in_place(|| rules.check(&checkpoint.edits, &progress, outcome))?;
        let mut db = self.store.write().await?;
        let mut job = db.running_job(token, caller.id()).await?;
        db.save_checkpoint(
            job.seq,
            &checkpoint,
            &progress.files_changed,
            &request.lessons,
        )
        .await?;
        job.progress = progress;
        db.change(
            &mut job,
            if outcome == Outcome::Unspecified {
                Change::Checkpoint
            } else {
                Change::End(outcome)
            },
        )
        .await?;
        self.commit_changes(db, &[job]).await
    }

    /// Made once for each lease.
    async fn rules(&self, caller: &Caller, token: &str) -> Result<Arc<JobRules>> {
        let make = || async {
            let mut db = self.store.read().await?;
            let job = db.running_job(token, caller.id()).await?;
            let inputs = db.inputs(job.seq).await?;
            let (spec, base) = (
                inputs.spec()?,
                Tree::open(&self.config.root.stores(), inputs.sources.base()?)?,
            );
            let on_windows = self
                .fleet
                .worker(caller.id())
                .is_none_or(|seen| seen.info.os == "windows");
            Ok(Arc::new(JobRules {
                paths: PathRules::for_results(&spec, base, &inputs.sources.read_only, on_windows)?,
                spec,
            }))
        };
        self.fleet.rules(token).get_or_try_init(make).await.cloned()
    }

    pub async fn log_events(&self, caller: &Caller, request: LogEventsRequest) -> Result<()> {
        let mut db = self.store.write().await?;
        let job = db.running_job(&request.lease_token, caller.id()).await?;
        if self.fleet.take_batch(&request.lease_token, request.batch) {
            for event in request.events.iter().take(1000) {
                let kind = WORKER_EVENTS
                    .into_iter()
                    .find(|kind| *kind == event.kind)
                    .unwrap_or("NOTE");
                db.log_with_detail(
                    Some(job.seq),
                    kind,
                    &text::one_line(&event.message, 500),
                    &event.detail,
                )
                .await?;
            }
        }
        db.commit().await
    }
}
