//! The objects inside a spec. The doc comments here become the JSON Schema's descriptions.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::check::Check;
use crate::globs::GlobList;
use crate::image::ImageName;
use crate::service::Service;
use crate::values::{Amount, Argv, Count, Step};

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

/// After parsing, the keys that `Spec` also has are found there.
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
    pub(crate) writable: Option<GlobList>,
    /// Globs of the files that the model may not change. Beats `writable`.
    pub(crate) protected: Option<GlobList>,
    /// Globs of the files to show in the prompt. Default: the most relevant that fit.
    pub(crate) context: Option<GlobList>,
    /// Globs of secret files that commands need. The model still cannot read them.
    pub(crate) expose_to_checks: Option<GlobList>,
    /// Commands to run once, on the untouched files, with the network.
    pub(crate) setup: Option<Vec<Step>>,
    /// Whether jobs on one commit share a run of `setup`, and of the checks on the base, for up to
    /// a day. Default: true.
    pub(crate) reuse_setup: Option<bool>,
    /// Servers, such as a database, that run in the sandbox while a check or the model's command does.
    pub(crate) services: Option<Vec<Service>>,
    /// A container image that every command runs in, so that the worker needs no toolchain.
    pub(crate) image: Option<ImageName>,
    /// Formatters and generators to run before each round's checks. Their changes join the result.
    pub(crate) fix: Option<Vec<Step>>,
    /// Whether the model may run commands. Default: where the checks have a sandbox.
    pub(crate) shell: Option<bool>,
    /// A command to run when the model has changed the list of dependencies.
    pub(crate) refresh: Option<Refresh>,
    /// The most files that the whole job may change.
    pub(crate) max_files_changed: Option<Count>,
    /// Lets the model change tests that live inside source files, and lets tests go.
    pub(crate) allow_test_changes: Option<bool>,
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
    /// Model calls, the advisor's included. Default: 40.
    pub max_llm_calls: Option<Count>,
    /// Dollars. Default: no limit.
    pub max_cost_usd: Option<Amount>,
    /// Replies in a row that only repeat earlier files, or earlier calls and results. Default: 3.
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

/// How far commands are kept from the rest of the machine.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Isolation {
    /// In the operating system's sandbox.
    Sandbox,
    /// With the worker's own rights.
    Process,
}
