//! What a workspace is given. None of it changes during a job.

use std::path::PathBuf;

use agentloop_exec::Host;
use agentloop_journal::{Log, Records};
use agentloop_project::{Base, Edits, Project};
use agentloop_proto::{EventKind, Result};
use agentloop_root::JobFolder;
use agentloop_rules::PathRules;
use agentloop_spec::Spec;

use crate::git::GitView;
use crate::reuse::Shelf;
use crate::spare::Spares;

/// The files that a workspace is made from.
pub struct Materials {
    pub base: Base,
    /// Secret files that checks need.
    pub exposed: Edits,
    /// Submodules and LFS files.
    pub read_only: Vec<String>,
    /// The base is another job's result, which no person has committed.
    pub has_models_work: bool,
    /// For a repo job.
    pub git: Option<GitView>,
    pub spares: Option<Spares>,
    /// Unless this job is to share nothing with others.
    pub shelf: Option<Shelf>,
    /// Folders on this machine that commands must not read.
    pub private_folders: Vec<PathBuf>,
}

impl Materials {
    /// With no edits.
    pub fn project(&self) -> Project {
        Project::new(self.base.clone())
    }
}

#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub spec: &'a Spec,
    pub rules: &'a PathRules,
    pub materials: &'a Materials,
    pub folder: &'a JobFolder,
    pub host: &'a Host,
    pub log: &'a dyn Log,
    pub records: &'a Records,
}

impl Setting<'_> {
    /// Keeps what a command that is no check has printed. `heading` says which, and how it ended.
    pub fn write_down(&self, heading: &str, output: &str) -> Result<()> {
        let message = heading.trim_end_matches(':').into();
        self.log
            .log_with_detail(EventKind::Output, message, String::new(), output);
        self.records.output(heading, output)
    }
}
