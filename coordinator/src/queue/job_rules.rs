//! What a checkpoint must satisfy. The worker applies the same rules, but its word is not taken.

use agentloop_files::snapshot::Tree;
use agentloop_proto::v1::{Edit, Outcome, Progress};
use agentloop_proto::{Error, Result};
use agentloop_rules::{PathRules, check_file_count};
use agentloop_spec::{RelPath, Spec};
use agentloop_text as text;

use crate::queue::stores::Stores;
use crate::store::inputs::Inputs;

pub struct JobRules {
    spec: Spec,
    paths: PathRules,
}

impl JobRules {
    pub fn new(inputs: &Inputs, stores: &Stores, on_windows: bool) -> Result<Self> {
        let spec = inputs.spec()?;
        let snapshot = inputs.sources.base()?;
        let base = Tree::new(stores.open(&snapshot.store)?, snapshot)?;
        let paths = PathRules::for_results(&spec, base, &inputs.sources.read_only, on_windows)?;
        Ok(Self { spec, paths })
    }

    pub fn check(&self, edits: &[Edit], progress: &Progress, outcome: Outcome) -> Result<()> {
        match self.objection(edits, progress, outcome)? {
            Some(why) => Err(Error::bad_input(format!(
                "the coordinator refuses the checkpoint: {why}"
            ))),
            None => Ok(()),
        }
    }

    pub fn objection(
        &self,
        edits: &[Edit],
        progress: &Progress,
        outcome: Outcome,
    ) -> Result<Option<String>> {
        // For a file that an earlier checkpoint changed, this takes the worker's word.
        let is_deleted = |path: &RelPath| {
            let is_written = edits
                .iter()
                .any(|edit| edit.path == path.as_str() && edit.content.is_some());
            !is_written
                && progress
                    .files_changed
                    .iter()
                    .any(|changed| changed == path.as_str())
        };
        for edit in edits {
            if let Some(why) = self.objection_to(edit, &is_deleted)? {
                let path = text::quoted(&edit.path);
                return Ok(Some(format!("{path} cannot be changed: {why}")));
            }
        }
        let all_ran = progress.checks.len() >= self.spec.checks.len();
        let all_passed = all_ran && progress.checks.iter().all(|check| check.passed);
        if outcome.is_delivered() && (!all_passed || progress.files_changed.is_empty()) {
            return Ok(Some("a pass needs a change, and every check passed".into()));
        }
        Ok(check_file_count(&self.spec, progress.files_changed.len()))
    }

    fn objection_to(
        &self,
        edit: &Edit,
        is_deleted: &dyn Fn(&RelPath) -> bool,
    ) -> Result<Option<String>> {
        let path = match RelPath::portable(&edit.path) {
            Ok(path) => path,
            Err(why) => return Ok(Some(why)),
        };
        if path.as_str() != edit.path {
            return Ok(Some("it is not in its plain form".into()));
        }
        let objection = self
            .paths
            .check_change(&path, edit.content.as_deref(), is_deleted)?;
        Ok(objection.map(|why| why.to_string()))
    }
}
