//! The spec's top level. The doc comments on its keys become the JSON Schema's descriptions.

use std::path::{Path, PathBuf};

use agentloop_proto::v1::Limits;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::check::Check;
use crate::check_kind::CommandCheck;
use crate::globs::GlobList;
use crate::image::ImageName;
use crate::sections::{Benchmark, Holdout, Isolation, Refresh, Repo, Requires, Stop};
use crate::service::Service;
use crate::values::{Amount, Argv, Count, Step};

/// A job for AgentLoop: a model edits a private copy of the files until the checks pass.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with \"goal\" and \"checks\""
)]
pub struct Spec {
    /// Where editors find this schema.
    #[serde(rename = "$schema")]
    pub schema: Option<String>,
    /// The start of the job's id. Default: the name of the spec file.
    pub id: Option<String>,
    /// What must be true afterwards. Required, unless `--goal` gives it.
    #[serde(default)]
    pub goal: String,
    /// Rules that the model is given as written.
    #[serde(default)]
    pub constraints: Vec<String>,
    /// All must pass.
    #[schemars(length(min = 1))]
    pub checks: Vec<Check>,
    /// When to give up.
    #[serde(default)]
    pub stop: Stop,
    /// A git repository to start from. The result is a branch in it.
    pub repo: Option<Repo>,
    /// A folder to start from. It is copied, never changed.
    pub seed_dir: Option<String>,
    /// Globs of the files that the model may change. Default: all.
    pub writable: Option<GlobList>,
    /// Globs of the files that the model may not change. Beats `writable`.
    pub protected: Option<GlobList>,
    /// Globs of the files to show in the prompt. Default: the most relevant that fit.
    pub context: Option<GlobList>,
    /// Globs of secret files that commands need. The model still cannot read them.
    pub expose_to_checks: Option<GlobList>,
    /// A container image that every command runs in, so that the worker needs no toolchain.
    pub image: Option<ImageName>,
    /// Commands to run once, on the untouched files, with the network.
    pub setup: Option<Vec<Step>>,
    /// Whether jobs on one commit share a run of `setup`, and of the checks on the base, for up to
    /// a day. Default: true.
    pub reuse_setup: Option<bool>,
    /// Servers, such as a database, that run in the sandbox while a check or the model's command does.
    pub services: Option<Vec<Service>>,
    /// Formatters and generators to run before each round's checks. Their changes join the result.
    pub fix: Option<Vec<Step>>,
    /// Whether the model may run commands. Default: where the checks have a sandbox.
    pub shell: Option<bool>,
    /// A command to run when the model has changed the list of dependencies.
    pub refresh: Option<Refresh>,
    /// The most files that the whole job may change.
    pub max_files_changed: Option<Count>,
    /// Lets the model change tests that live inside source files, and lets tests go.
    pub allow_test_changes: Option<bool>,
    /// Demands a new test that fails without the change.
    #[serde(default)]
    pub require_new_test: bool,
    /// Has the advisor read a passing change against the goal. It can only object.
    #[serde(default)]
    pub review: bool,
    /// How many tries run side by side, up to 16. They share the calls and dollars, and the first
    /// pass is the result. Default: 1.
    pub attempts: Option<Count>,
    /// Ends the job at no cost if the checks pass on the base.
    #[serde(default)]
    pub only_if_failing: bool,
    /// Which workers may take the job.
    #[serde(default)]
    pub requires: Requires,
    /// Checks that the model never sees, run once the others pass.
    pub holdout: Option<Holdout>,
    /// Read only by `bench` and `evolve`.
    #[serde(default)]
    pub benchmark: Benchmark,
}

/// A folder that a spec names.
pub struct NamedFolder {
    /// Such as `repo.path`.
    pub key: &'static str,
    pub path: PathBuf,
}

/// The same, as the spec spells it.
pub(crate) struct WrittenFolder<'a> {
    pub key: &'static str,
    pub text: &'a str,
}

impl Spec {
    pub fn json_schema() -> serde_json::Value {
        schemars::generate::SchemaSettings::draft07()
            .into_generator()
            .into_root_schema_for::<Self>()
            .to_value()
    }

    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    pub fn limits(&self) -> Limits {
        let stop = &self.stop;
        Limits {
            max_rounds: stop.max_rounds.map_or(10, Count::get),
            max_seconds: stop.max_seconds.map_or(1800.0, Amount::get),
            max_llm_calls: stop.max_llm_calls.map_or(40, Count::get),
            max_cost_usd: stop.max_cost_usd.map(Amount::get),
            max_stalled_rounds: stop.max_stalled_rounds.map_or(3, Count::get),
        }
    }

    pub fn attempts(&self) -> u32 {
        self.attempts.map_or(1, Count::get)
    }

    pub fn setup(&self) -> &[Step] {
        self.setup.as_deref().unwrap_or_default()
    }

    pub fn services(&self) -> &[Service] {
        self.services.as_deref().unwrap_or_default()
    }

    /// Whether a check that has no network is to reach services.
    pub fn needs_private_loopback(&self) -> bool {
        let mut checks = self.commands().chain(self.hidden_commands());
        // A container always has one.
        self.image.is_none() && !self.services().is_empty() && checks.any(|check| !check.network)
    }

    pub fn fix(&self) -> &[Step] {
        self.fix.as_deref().unwrap_or_default()
    }

    /// The command checks that the model sees.
    pub fn commands(&self) -> impl Iterator<Item = &CommandCheck> {
        self.checks.iter().filter_map(Check::command)
    }

    /// The command checks of the holdout.
    pub fn hidden_commands(&self) -> impl Iterator<Item = &CommandCheck> {
        let checks = self.holdout.iter().flat_map(|holdout| &holdout.checks);
        checks.filter_map(Check::command)
    }

    /// Every command that the job may run.
    pub fn all_argvs(&self) -> impl Iterator<Item = &Argv> {
        let checks = self.commands().chain(self.hidden_commands());
        let steps = self.setup().iter().chain(self.fix()).map(|step| &step.argv);
        let refresh = self.refresh.iter().map(|refresh| &refresh.argv);
        let services = self.services().iter().map(|service| &service.argv);
        let checks = checks.map(|check| &check.argv);
        checks.chain(steps).chain(refresh).chain(services)
    }

    /// Whether the worker must have a sandbox of its own. A container is one.
    pub fn needs_sandbox(&self) -> bool {
        self.image.is_none() && self.requires.isolation == Some(Isolation::Sandbox)
    }

    pub fn needs_python(&self) -> bool {
        self.image.is_none() && self.all_argvs().any(|argv| argv.program() == "python")
    }

    pub(crate) fn written_folders(&self) -> Vec<WrittenFolder<'_>> {
        let mut folders = Vec::new();
        let mut add = |key, text| folders.push(WrittenFolder { key, text });
        if let Some(seed_dir) = &self.seed_dir {
            add("seed_dir", seed_dir.as_str());
        }
        if let Some(repo) = &self.repo {
            add("repo.path", &repo.path);
        }
        if let Some(holdout) = &self.holdout {
            add("holdout.dir", &holdout.dir);
        }
        folders
    }

    pub fn folders(&self, spec_dir: &Path) -> Vec<NamedFolder> {
        self.written_folders()
            .into_iter()
            .map(|folder| NamedFolder {
                key: folder.key,
                path: locate(spec_dir, folder.text),
            })
            .collect()
    }
}

/// A path from a spec, whichever slashes it was written with.
pub fn locate(spec_dir: &Path, written: &str) -> PathBuf {
    spec_dir.join(written.replace('\\', std::path::MAIN_SEPARATOR_STR))
}
