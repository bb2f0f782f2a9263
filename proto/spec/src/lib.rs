//! The spec: a goal, checks and limits. The doc comments here become the JSON Schema's descriptions.

mod check;
mod diagnostic;
mod globs;
mod parse;
mod path;
mod values;

use std::path::{Path, PathBuf};

pub use check::{Check, CheckKind, CommandCheck, Needle};
pub use diagnostic::parse_json;
pub use parse::{MAX_SPEC_BYTES, read_text};
use schemars::JsonSchema;
use serde::Deserialize;
pub use values::{Amount, Argv, Count, GlobList, Step};

use agentloop_proto::v1::Limits;
pub use globs::Globs;
pub use path::RelPath;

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
    /// What must be true afterwards.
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
    /// Commands to run once, on the untouched files, with the network.
    pub setup: Option<Vec<Step>>,
    /// A command to run when the model has changed the list of dependencies.
    pub refresh: Option<Refresh>,
    /// The most files that the whole job may change.
    pub max_files_changed: Option<Count>,
    /// Lets the model change tests that live inside source files, and lower the number of tests.
    pub allow_test_changes: Option<bool>,
    /// Which workers may take the job.
    #[serde(default)]
    pub requires: Requires,
    /// Checks that the model never sees, run once the others pass.
    pub holdout: Option<Holdout>,
    /// Read only by `bench` and `evolve`.
    #[serde(default)]
    pub benchmark: Benchmark,
}

/// A goal's place in a suite.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an object such as {\"split\": \"held_out\"}"
)]
pub struct Benchmark {
    /// Default: decided by a hash of the file's name.
    pub split: Option<Split>,
    /// False if the goal cannot be met honestly, so that giving up is the right result.
    pub solvable: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Train,
    HeldOut,
}

/// After parsing, the keys that [`Spec`] also has are found there.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an object such as {\"path\": \"../shop\"}"
)]
#[schemars(description = "A git repository, and the rules for its files.")]
pub struct Repo {
    /// The repository's folder.
    pub path: String,
    /// The branch, tag or commit to start from. Default: HEAD.
    pub base_ref: Option<String>,
    /// The message of the delivered commit. Default: made from the goal.
    pub commit_message: Option<String>,
    /// Globs of the files that the model may change. Default: all.
    writable: Option<GlobList>,
    /// Globs of the files that the model may not change. Beats `writable`.
    protected: Option<GlobList>,
    /// Globs of the files to show in the prompt. Default: the most relevant that fit.
    context: Option<GlobList>,
    /// Globs of secret files that commands need. The model still cannot read them.
    expose_to_checks: Option<GlobList>,
    /// Commands to run once, on the untouched files, with the network.
    setup: Option<Vec<Step>>,
    /// A command to run when the model has changed the list of dependencies.
    refresh: Option<Refresh>,
    /// The most files that the whole job may change.
    max_files_changed: Option<Count>,
    /// Lets the model change tests that live inside source files, and lower the number of tests.
    allow_test_changes: Option<bool>,
}

/// Limits of one job.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an object such as {\"max_rounds\": 10}"
)]
pub struct Stop {
    /// Default: 10.
    pub max_rounds: Option<Count>,
    /// Active time; it cuts a hung call or check short. Default: 1800.
    pub max_seconds: Option<Amount>,
    /// Model calls, the advisor's included. Default: 20.
    pub max_llm_calls: Option<Count>,
    /// Dollars. Default: no limit.
    pub max_cost_usd: Option<Amount>,
    /// Rounds in a row that only repeat an earlier state of the files or a refused reply. Default: 3.
    pub max_stalled_rounds: Option<Count>,
}

/// Updates dependencies, in the sandbox but with the network.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with \"when\" and \"argv\""
)]
pub struct Refresh {
    /// Globs of the files whose change calls for it.
    pub when: GlobList,
    pub argv: Argv,
    /// Globs of the files that it writes and that belong to the result, such as a lock file.
    #[serde(default)]
    pub deliver: GlobList,
    /// Seconds. Default: 900.
    pub timeout: Option<Amount>,
}

/// What a worker must offer.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an object such as {\"os\": \"windows\"}"
)]
pub struct Requires {
    pub os: Option<Os>,
    /// It must have been started with each of these as `--label`.
    #[serde(default)]
    pub labels: Vec<String>,
    /// The least isolation that its checks may have.
    pub isolation: Option<Isolation>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Os {
    Linux,
    Macos,
    Windows,
}

/// Hidden checks.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with \"dir\" and \"checks\""
)]
pub struct Holdout {
    /// A folder whose files are laid over the workspace while these checks run.
    pub dir: String,
    #[schemars(length(min = 1))]
    pub checks: Vec<Check>,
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
            max_llm_calls: stop.max_llm_calls.map_or(20, Count::get),
            max_cost_usd: stop.max_cost_usd.map(Amount::get),
            max_stalled_rounds: stop.max_stalled_rounds.map_or(3, Count::get),
        }
    }

    pub fn setup(&self) -> &[Step] {
        self.setup.as_deref().unwrap_or_default()
    }

    /// The command checks that the model sees.
    pub fn commands(&self) -> impl Iterator<Item = &CommandCheck> {
        self.checks.iter().filter_map(Check::command)
    }

    /// Every command that the job may run.
    pub fn all_argvs(&self) -> impl Iterator<Item = &Argv> {
        let hidden = self
            .holdout
            .iter()
            .flat_map(|holdout| &holdout.checks)
            .filter_map(Check::command);
        let checks = self.commands().chain(hidden).map(|command| &command.argv);
        checks
            .chain(self.setup().iter().map(|step| &step.argv))
            .chain(self.refresh.iter().map(|it| &it.argv))
    }

    pub fn needs_python(&self) -> bool {
        self.all_argvs().any(|argv| argv.program() == "python")
    }

    /// The folders that the spec names, as written, each with its key.
    fn written_folders(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let named = [
            ("seed_dir", self.seed_dir.as_ref()),
            ("repo.path", self.repo.as_ref().map(|repo| &repo.path)),
            (
                "holdout.dir",
                self.holdout.as_ref().map(|holdout| &holdout.dir),
            ),
        ];
        named
            .into_iter()
            .filter_map(|(key, folder)| Some((key, folder?)))
    }

    /// The folders that the spec names, each with its key.
    pub fn folders(&self, spec_dir: &Path) -> Vec<(&'static str, PathBuf)> {
        self.written_folders()
            .map(|(key, folder)| (key, locate(spec_dir, folder)))
            .collect()
    }
}

/// A path from a spec, whichever slashes it was written with.
pub fn locate(spec_dir: &Path, written: &str) -> PathBuf {
    spec_dir.join(written.replace('\\', std::path::MAIN_SEPARATOR_STR))
}

/// How far commands are kept from the rest of the machine.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    serde::Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Isolation {
    /// In the operating system's sandbox.
    Sandbox,
    /// With the worker's own rights.
    Process,
}
