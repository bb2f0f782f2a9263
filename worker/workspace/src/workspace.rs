//! A checkout and its commands together: setup, `refresh`, and getting back to a known state.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use agentloop_admit::Admission;
use agentloop_disk as disk;
use agentloop_exec::{Ending, Environment, Finished, Plan};
use agentloop_output::{Printout, condense, gist};
use agentloop_project::{Content, Edits, Project};
use agentloop_proto::{Error, EventKind, Result};
use agentloop_rules::PathRules;
use agentloop_spec::{Amount, Argv, Globs, Refresh, RelPath};
use agentloop_text as text;

use crate::build_cache::BuildCache;
use crate::checkout::{Checkout, Disturbance, Rest};
use crate::collect;
use crate::commands::{Commands, Invocation, Trust};
use crate::conversions::Conversions;
use crate::draft::Draft;
use crate::git::GitView;
use crate::made::Made;
use crate::materials::Setting;
use crate::scan::Key;
use crate::spare::WORTH_REUSING_FILES;

const STEP_TIMEOUT: Duration = Duration::from_secs(900);
const MAX_GENERATED_FILE_BYTES: u64 = 4 << 20;

pub struct Workspace<'a> {
    pub(crate) setting: Setting<'a>,
    pub(crate) checkout: Checkout,
    pub(crate) commands: Commands<'a>,
    build_cache: BuildCache,
    /// What the base's checks left.
    pub(crate) base_output: BTreeSet<Key>,
    /// The state of the dependency files that the installed packages are for. `None` after a
    /// `refresh` that failed.
    installed_for: Option<String>,
    /// Whether `run` or `fix` has been at work since the last reset.
    pub(crate) was_free_to_write: bool,
}

/// What came of making the installed packages fit a draft.
pub enum Installed {
    /// With the files that `refresh` delivers.
    Ready(Draft),
    Failed(Printout),
}

impl<'a> Workspace<'a> {
    /// Writes the files and runs setup. If setup fails, the error is a refusal that says how.
    pub async fn create(setting: Setting<'a>) -> Result<Self> {
        disk::remove(&setting.folder.scratch())?;
        disk::create_folder(&setting.folder.scratch())?;
        let checkout = new_checkout(setting)?;
        let commands = Commands::new(setting.host, setting.folder, setting.materials)?;
        let mut workspace = Self {
            setting,
            checkout,
            build_cache: BuildCache::new(commands.scratch.build_cache.clone()),
            commands,
            base_output: BTreeSet::new(),
            installed_for: None,
            was_free_to_write: false,
        };
        if let Some(failure) = workspace.run_setup().await? {
            let said = format!("{}\n{}", failure.heading, condense(&failure.output, 1500));
            return Err(Error::refused(said.trim_end()));
        }
        workspace.check_programs_of_fix()?;
        Ok(workspace)
    }

    /// Otherwise a misspelt one would first show after the model has been paid.
    fn check_programs_of_fix(&self) -> Result<()> {
        let spec = self.setting.spec;
        for step in spec.fix() {
            let program = step.argv.program();
            let may_come_later = spec.refresh.is_some() || program.contains(['/', '\\']);
            if !may_come_later && !self.commands.can_find(program) {
                return Err(Error::refused(format!(
                    "\"fix\" runs {}, which is not on this worker's PATH. Install it, in \
                     \"setup\" if you like, or correct its name.",
                    text::quoted(program)
                )));
            }
        }
        Ok(())
    }

    async fn run_setup(&mut self) -> Result<Option<Printout>> {
        let Setting {
            spec, materials, ..
        } = self.setting;
        self.commands.notice_nothing_installed();
        for step in spec.setup() {
            let failure = self
                .run_step("Setup", &step.argv, step.timeout, Trust::Setup)
                .await?;
            if failure.is_some() {
                return Ok(failure);
            }
            self.commands.notice_installed(&materials.base);
        }
        if !spec.setup().is_empty() {
            self.checkout.adopt_setup()?;
        }
        self.installed_for = Some(self.dependency_files(&Project::new(materials.base.clone())));
        Ok(None)
    }

    /// Runs one of the owner's commands that is no check. Returns its output if it fails.
    pub(crate) async fn run_step(
        &self,
        title: &str,
        argv: &Argv,
        timeout: Option<Amount>,
        trust: Trust,
    ) -> Result<Option<Printout>> {
        self.setting.log.log(
            EventKind::Setup,
            format!("{}: {argv}", title.to_lowercase()),
        );
        let timeout = timeout.map_or(STEP_TIMEOUT, Amount::as_seconds);
        let invocation = Invocation {
            words: argv.words(),
            trust,
            folder: "",
            env: Environment::new(),
            timeout,
        };
        let finished = self.commands.run(invocation).await?;
        let ending = match &finished.ending {
            Ending::Exited(code) => format!("ended with exit code {code}"),
            Ending::TimedOut => format!("timed out after {} s", timeout.as_secs_f64()),
            Ending::NotStarted(_) => "did not start".into(),
        };
        let heading = format!(
            "{title} `{}` {ending}:",
            text::shorten(&argv.to_string(), 300)
        );
        self.setting.records.output(&heading, &finished.output)?;
        if finished.succeeded() {
            return Ok(None);
        }
        Ok(Some(Printout {
            heading,
            output: finished.output,
        }))
    }

    /// Makes the project's files those of the base with these edits. Leftovers stay.
    pub fn show(&mut self, edits: &Edits) -> Result<()> {
        self.checkout.show(edits)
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

    /// Call it after the base's checks: this is the state that [`Self::reset`] goes back to.
    pub fn keep_base_output(&mut self) {
        self.base_output = self.checkout.keep_leftovers();
        self.build_cache.keep();
    }

    pub fn has_leftovers(&self) -> bool {
        self.checkout.has_leftovers() || self.build_cache.has_leftovers()
    }

    /// Goes back to the state after the base's checks, with this project and the packages that
    /// it needs.
    pub async fn reset(&mut self, project: &Project) -> Result<()> {
        self.checkout.show(&project.edits)?;
        self.clear_leftovers().await?;
        if let Some(refresh) = self.refresh_due(project) {
            let draft = Draft {
                project: project.clone(),
                generated: Default::default(),
            };
            if let Installed::Failed(failure) = self.refresh(refresh, draft).await? {
                return Err(could_not_repeat(&failure));
            }
            self.installed_for = Some(self.dependency_files(project));
        }
        self.checkout.show(&project.edits)
    }

    /// As [`Self::reset`], if the model's commands or `fix` may have left something.
    pub async fn reset_after_free_writing(&mut self, project: &Project) -> Result<()> {
        if self.was_free_to_write {
            self.reset(project).await
        } else {
            Ok(())
        }
    }

    async fn clear_leftovers(&mut self) -> Result<()> {
        self.was_free_to_write = false;
        self.build_cache.clear_leftovers()?;
        if self.checkout.clear_leftovers()? {
            return Ok(());
        }
        let note = "a command changed files that setup made, so it runs again";
        self.setting.log.log(EventKind::Note, note.into());
        self.checkout = new_checkout(self.setting)?;
        if let Some(failure) = self.run_setup().await? {
            return Err(could_not_repeat(&failure));
        }
        self.checkout.count_as_build_output(&self.base_output);
        Ok(())
    }

    /// A fingerprint of the edits that call for `refresh`.
    fn dependency_files(&self, project: &Project) -> String {
        let Some(refresh) = &self.setting.spec.refresh else {
            return String::new();
        };
        let when = Globs::allowing(Some(&refresh.when));
        let deliver = Globs::allowing(Some(&refresh.deliver));
        let mut relevant = project.clone();
        relevant
            .edits
            .retain(|path, _| when.matches(path) || deliver.matches(path));
        relevant.fingerprint()
    }

    fn refresh_due(&self, project: &Project) -> Option<&'a Refresh> {
        if self.installed_for == Some(self.dependency_files(project)) {
            return None;
        }
        self.setting.spec.refresh.as_ref()
    }

    /// Runs `refresh` if the edits call for it.
    pub async fn install(&mut self, mut draft: Draft) -> Result<Installed> {
        let Some(refresh) = self.refresh_due(&draft.project) else {
            return Ok(Installed::Ready(draft));
        };
        std::mem::take(&mut draft.generated.by_refresh).take_back(&mut draft.project)?;
        self.checkout.show(&draft.project.edits)?;
        // What it leaves is trusted like setup's work, so it must find nothing that was planted.
        self.clear_leftovers().await?;
        self.refresh(refresh, draft).await
    }

    async fn refresh(&mut self, refresh: &Refresh, mut draft: Draft) -> Result<Installed> {
        let Setting {
            spec, materials, ..
        } = self.setting;
        self.installed_for = None;
        self.checkout.show(&draft.project.edits)?;
        self.commands.prepare_refresh()?;
        let failure = self
            .run_step("Refresh", &refresh.argv, refresh.timeout, Trust::Refresh)
            .await?;
        self.commands.notice_installed(&materials.base);
        let changes = self.checkout.look()?;
        if let Some(failure) = failure {
            self.checkout
                .accept(changes, &Edits::new(), Rest::LikeSetups)?;
            return Ok(Installed::Failed(failure));
        }

        let base = materials.base.tree.clone();
        let rules = PathRules::for_results(spec, base, &materials.read_only, cfg!(windows))?;
        let delivered = collect::from_refresh(&self.checkout, &changes, &rules, refresh)?;
        self.checkout
            .accept(changes, &delivered, Rest::LikeSetups)?;
        let sifted = Admission {
            spec,
            rules: &rules,
        }
        .sift(&draft.project, delivered)?;
        if let Some(objection) = sifted.objections.first() {
            let remark = format!("With what the install wrote, {objection}.");
            return Ok(Installed::Failed(Printout::remark(remark)));
        }
        draft.generated.by_refresh = Made::between(&draft.project, &sifted.project)?;
        draft.project = sifted.project;
        self.installed_for = Some(self.dependency_files(&draft.project));
        Ok(Installed::Ready(draft))
    }

    /// The text of a file that setup or a command made, as a model may see it.
    pub fn read_generated(&self, path: &RelPath) -> Option<String> {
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

    pub fn sandbox(&self) -> Option<&Plan> {
        self.commands.plan.as_ref()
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
        if was_interrupted {
            self.checkout.undo_checks()?;
            self.checkout.clear_leftovers()?;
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

fn new_checkout(setting: Setting) -> Result<Checkout> {
    let materials = setting.materials;
    let top = setting.folder.workspace();
    let mut fixed = materials.exposed.clone();
    if materials.git.is_some() {
        fixed.extend(GitView::pointer());
    }
    let write_files = || {
        Checkout::create(
            top,
            materials.base.clone(),
            Conversions::new(materials)?,
            fixed,
            materials.spares.as_ref(),
        )
    };
    let write_git_view = || match &materials.git {
        Some(git) => git.create(materials.base.tree.id()),
        None => Ok(()),
    };
    let (checkout, git_view) = rayon::join(write_files, write_git_view);
    git_view?;
    checkout
}

fn could_not_repeat(failure: &Printout) -> Error {
    Error::failed(format!(
        "{} {}, though it worked earlier in this job",
        failure.heading,
        gist(&failure.output)
    ))
}
