//! A checkout and its commands together, and what checks need of them.

use std::collections::BTreeSet;
use std::path::Path;

use agentloop_disk as disk;
use agentloop_exec::{Finished, Plan, Sandbox};
use agentloop_project::{Content, Edits, Project};
use agentloop_proto::{EventKind, Result};
use agentloop_spec::RelPath;

use crate::build_cache::BuildCache;
use crate::changes::Disturbance;
use crate::checkout::Checkout;
use crate::commands::{Commands, Invocation};
use crate::conversions::Conversions;
use crate::extras::Extras;
use crate::footprint::Footprint;
use crate::git::GitView;
use crate::materials::Setting;
use crate::reuse::{Entry, Errand};
use crate::scan::Key;
use crate::spare::WORTH_REUSING_FILES;

/// Fewer are looked at in less time than it takes to stop watching them.
const WORTH_WATCHING_FILES: usize = 2000;
const MAX_GENERATED_FILE_BYTES: u64 = 4 << 20;

pub struct Workspace<'a> {
    pub(crate) setting: Setting<'a>,
    pub(crate) checkout: Checkout,
    pub(crate) commands: Commands<'a>,
    build_cache: BuildCache,
    /// What the base's checks left.
    pub(crate) base_output: BTreeSet<Key>,
    /// Files of setup's that commands have changed, and that had no copy.
    pub(crate) troubled: BTreeSet<Key>,
    pub(crate) packages: Packages,
    /// Set while what a `refresh` did is in place.
    pub refreshed: Option<Refreshed>,
    pub footprint: Footprint,
    /// Whether `run` or `fix` has been at work since the last reset.
    pub(crate) was_free_to_write: bool,
    pub(crate) copying: Option<Copying>,
}

/// What setup made is on its way to a shelf, or from one.
pub(crate) enum Copying {
    Out(Errand<()>),
    In(Errand<Footprint>, Entry),
}

/// What is installed.
#[derive(PartialEq, Eq)]
pub(crate) enum Packages {
    OfSetup,
    /// With the fingerprint of the edits that called for `refresh`.
    For(String),
    /// A `refresh` has failed.
    Broken,
}

/// What a `refresh` did, beside what it delivers.
pub struct Refreshed {
    /// Files of the project that it changed, and that were put back.
    pub undelivered: Vec<RelPath>,
    /// The names of what it removed of setup's files and folders.
    pub removed: BTreeSet<String>,
}

impl<'a> Workspace<'a> {
    /// Writes the project's files.
    pub fn create(setting: Setting<'a>) -> Result<Self> {
        disk::remove(&setting.folder.scratch())?;
        disk::create_folder(&setting.folder.scratch())?;
        let checkout = new_checkout(setting)?;
        let commands = Commands::new(setting)?;
        Ok(Self {
            setting,
            checkout,
            build_cache: BuildCache::new(commands.scratch.build_cache.clone()),
            commands,
            base_output: BTreeSet::new(),
            troubled: BTreeSet::new(),
            packages: Packages::OfSetup,
            refreshed: None,
            footprint: Footprint::default(),
            was_free_to_write: false,
            copying: None,
        })
    }

    /// Makes the project's files those of the base with these edits. Leftovers stay.
    pub fn show(&mut self, edits: &Edits) -> Result<()> {
        self.checkout.show(edits)
    }

    /// Call it between [`Self::show`] and a run of checks.
    pub fn watch(&mut self) {
        if is_worth_watching(self.setting, self.sandbox()) {
            self.checkout.watch();
        }
    }

    /// Follow a run of checks with [`Self::undo_checks`].
    pub async fn run_check(
        &self,
        invocation: Invocation<'_>,
        listener: agentloop_exec::Listener,
    ) -> Result<Finished> {
        self.commands.run_heard(invocation, Some(listener)).await
    }

    /// The `PATH` that checks get.
    pub fn path_of_checks(&self) -> Option<String> {
        self.commands.path()
    }

    /// Masks what a check has said, as its output is masked.
    pub fn clean_output(&self, said: &str) -> String {
        self.commands.mask.clean_output(said)
    }

    /// Puts back the project's files, and notes all else that the checks did as leftovers.
    pub fn undo_checks(&mut self) -> Result<Disturbance> {
        self.checkout.undo_checks()
    }

    /// If a check was stopped for what it wrote, gives the disk that room back at once.
    pub async fn clear_overflow(&mut self, edits: &Edits) -> Result<()> {
        if self.commands.has_overflowed.get() {
            self.undo_checks()?;
            self.clear_leftovers().await?;
            self.show(edits)?;
        }
        Ok(())
    }

    /// Call it after the base's checks, so that what they built outlasts [`Self::reset`].
    pub fn keep_base_output(&mut self) -> Result<()> {
        self.base_output = self.checkout.keep_build_output()?;
        self.build_cache.keep();
        Ok(())
    }

    /// The paths of all that the base's checks left. `None` if some of it is kept, since a job that
    /// lacked that would build everything in each round.
    pub fn base_output(&self) -> Option<Vec<String>> {
        let mut keys = self.base_output.iter();
        if self.build_cache.keeps_anything() || keys.any(|key| self.checkout.is_built(key)) {
            return None;
        }
        let keys = self.base_output.iter();
        Some(keys.map(|key| key.to_string_lossy().into()).collect())
    }

    /// For a job in which the base's checks do not run.
    pub fn assume_base_output(&mut self, paths: &[String]) {
        self.base_output = paths.iter().map(Key::from).collect();
    }

    /// Removes what commands have left since setup.
    pub async fn clear_leftovers(&mut self) -> Result<()> {
        self.was_free_to_write = false;
        self.commands.has_overflowed.set(false);
        self.build_cache.clear_leftovers()?;
        let lost = self.checkout.clear_leftovers()?;
        if lost.is_empty() {
            return Ok(());
        }
        let note = "a command changed files that setup made, so it runs again";
        self.setting.log.log(EventKind::Note, note.into());
        self.troubled.extend(lost);
        self.set_up_again().await
    }

    /// The text of a file that setup or a command made, as a model may see it.
    pub fn read_generated(&self, path: &RelPath) -> Option<String> {
        if let Some(Copying::In(errand, _)) = &self.copying {
            errand.wait().as_ref().ok()?;
        }
        let mut exposed = self.setting.materials.exposed.keys();
        if exposed.any(|file| file.as_str().to_lowercase() == path.as_str().to_lowercase()) {
            return None;
        }
        let content = self
            .checkout
            .folder()
            .read(path, MAX_GENERATED_FILE_BYTES)?;
        if !content.mode.is_file() {
            return None;
        }
        Some(self.commands.mask.hide_secrets(content.text()?))
    }

    /// What is on disk at a path, if no link is on the way.
    pub fn read(&self, path: &RelPath) -> Option<Content> {
        self.checkout.read(path)
    }

    pub fn has(&self, path: &RelPath) -> bool {
        self.checkout.folder().has(path)
    }

    /// Whether a path was there before the checks under way, and not as a leftover.
    pub fn had(&self, path: &RelPath) -> bool {
        self.checkout.had(path)
    }

    pub fn is_changed_by_setup(&self, path: &RelPath) -> bool {
        self.checkout.is_changed_by_setup(path)
    }

    pub fn is_made_by_setup(&self, path: &RelPath) -> bool {
        self.checkout.is_made_by_setup(path)
    }

    pub fn can_find(&self, program: &str) -> bool {
        self.commands.can_find(program)
    }

    pub fn sandbox(&self) -> Option<&Plan> {
        Some(&self.commands.sandbox.as_ref()?.plan)
    }

    /// Until it is given back, commands are not confined. Show nothing but the base meanwhile.
    pub fn lend_sandbox(&mut self) -> Option<Sandbox> {
        self.commands.sandbox.take()
    }

    pub fn give_back_sandbox(&mut self, sandbox: Option<Sandbox>) {
        self.commands.sandbox = sandbox;
    }

    /// A folder that commands can read but not write.
    pub fn scripts_folder(&self) -> &Path {
        &self.commands.scratch.scripts
    }

    /// A folder outside the project that commands can write.
    pub fn statements_folder(&self) -> &Path {
        &self.commands.scratch.witness_statements
    }

    /// Leaves these files for a person to look at, whatever was cut short.
    pub fn leave(&mut self, project: &Project, was_interrupted: bool) -> Result<()> {
        // Later jobs are worth the wait for a copy.
        if let Some(Copying::Out(errand)) = self.copying.take()
            && !was_interrupted
            && let Err(error) = errand.wait()
        {
            tracing::debug!(%error, "each job runs this setup itself");
        }
        if was_interrupted {
            self.checkout.undo_checks()?;
        }
        self.checkout.show(&project.edits)
    }

    /// Lets a later job on the same repository take this workspace over, if that is worth it.
    pub fn offer_as_spare(&self) -> Result<()> {
        let materials = self.setting.materials;
        match &materials.spares {
            Some(spares) if materials.base.manifest.entries().len() >= WORTH_REUSING_FILES => {
                spares.offer(&self.checkout.as_offer())
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn new_checkout(setting: Setting) -> Result<Checkout> {
    let materials = setting.materials;
    let top = setting.folder.workspace();
    let mut fixed = materials.exposed.clone();
    if materials.git.is_some() {
        fixed.extend(GitView::pointer());
    }
    let extras = Extras::new(setting.folder.scratch().join("copies"))?;
    let conversions = match &materials.git {
        Some(_) => Conversions::new(&materials.base, &materials.read_only)?,
        None => Conversions::default(),
    };
    let write_files = || {
        Checkout::create(
            top,
            materials.base.clone(),
            conversions,
            fixed,
            extras,
            materials.spares.as_ref(),
        )
    };
    let write_git_view = || match &materials.git {
        Some(git) => git.create(materials.base.tree.id()),
        None => Ok(()),
    };
    let (checkout, git_view) = rayon::join(write_files, write_git_view);
    git_view?;
    let mut checkout = checkout?;
    let plan = setting.host.sandbox.as_ref().map(|sandbox| &sandbox.plan);
    if is_worth_watching(setting, plan) {
        checkout.watch_from_the_start();
    }
    Ok(checkout)
}

/// Only where the workspace is a mount of its own can no hard link to a file be made elsewhere. And
/// a container's writes may be another kernel's.
fn is_worth_watching(setting: Setting, plan: Option<&Plan>) -> bool {
    let files = setting.materials.base.manifest.entries().len();
    files >= WORTH_WATCHING_FILES
        && plan.is_some_and(|plan| plan.traits.has_private_folders && !plan.traits.has_own_system)
}
