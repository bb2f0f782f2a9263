//! Going back to a known state, with the packages that the edits call for.

use agentloop_admit::Admission;
use agentloop_output::Printout;
use agentloop_project::{Edits, Project};
use agentloop_proto::Result;
use agentloop_rules::PathRules;
use agentloop_spec::{Globs, Refresh};

use crate::checkout::Rest;
use crate::collect;
use crate::commands::Trust;
use crate::draft::Draft;
use crate::made::Made;
use crate::materials::Setting;
use crate::step::could_not_repeat;
use crate::workspace::{Packages, Refreshed, Workspace};

/// What came of making the installed packages fit a draft.
pub enum Installed {
    /// With the files that `refresh` delivers.
    Ready(Draft),
    Failed(Printout),
}

impl Workspace<'_> {
    /// Goes back to the state after setup, with this project and the packages that it needs.
    pub async fn reset(&mut self, project: &Project) -> Result<()> {
        self.checkout.show(&project.edits)?;
        self.clear_leftovers().await?;
        if self.is_refresh_due(project) {
            let draft = Draft {
                project: project.clone(),
                generated: Default::default(),
            };
            if let Installed::Failed(failure) = self.install(draft).await? {
                return Err(could_not_repeat(&failure));
            }
            self.packages = self.packages_for(project);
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

    fn packages_for(&self, project: &Project) -> Packages {
        let Some(refresh) = &self.setting.spec.refresh else {
            return Packages::OfSetup;
        };
        let when = Globs::allowing(Some(&refresh.when));
        let deliver = Globs::allowing(Some(&refresh.deliver));
        let mut relevant = project.clone();
        relevant
            .edits
            .retain(|path, _| when.matches(path) || deliver.matches(path));
        if relevant.edits.is_empty() {
            return Packages::OfSetup;
        }
        Packages::For(relevant.fingerprint())
    }

    fn is_refresh_due(&self, project: &Project) -> bool {
        self.packages != self.packages_for(project)
    }

    /// Runs `refresh` if the edits call for it. It starts from what setup left each time, so a
    /// package that an abandoned try installed is gone.
    pub async fn install(&mut self, mut draft: Draft) -> Result<Installed> {
        let spec = self.setting.spec;
        let (Some(refresh), true) = (&spec.refresh, self.is_refresh_due(&draft.project)) else {
            return Ok(Installed::Ready(draft));
        };
        std::mem::take(&mut draft.generated.by_refresh).take_back(&mut draft.project)?;
        self.checkout.show(&draft.project.edits)?;
        self.checkout.disown_refresh();
        self.commands.notice_nothing_installed();
        // What it leaves is trusted like setup's work, so it must find nothing that was planted.
        self.clear_leftovers().await?;
        self.packages = Packages::OfSetup;
        self.refreshed = None;
        if !spec.setup().is_empty() {
            self.commands.notice_installed(&self.setting.materials.base);
        }
        if !self.is_refresh_due(&draft.project) {
            return Ok(Installed::Ready(draft));
        }
        self.refresh(refresh, draft).await
    }

    async fn refresh(&mut self, refresh: &Refresh, mut draft: Draft) -> Result<Installed> {
        let Setting {
            spec, materials, ..
        } = self.setting;
        self.packages = Packages::Broken;
        self.checkout.show(&draft.project.edits)?;
        self.commands.prepare_refresh()?;
        let failure = self
            .run_step("Refresh", &refresh.argv, refresh.timeout, Trust::Refresh)
            .await?;
        self.commands.notice_installed(&materials.base);
        let changes = self.checkout.look()?;
        if let Some(failure) = failure {
            self.checkout
                .accept(changes, &Edits::new(), Rest::Installed)?;
            if self.commands.has_overflowed.get() {
                self.checkout.disown_refresh();
                self.commands.prepare_refresh()?;
                self.clear_leftovers().await?;
            }
            return Ok(Installed::Failed(failure));
        }

        let base = materials.base.tree.clone();
        let rules = PathRules::for_results(spec, base, &materials.read_only, cfg!(windows))?;
        let delivered = collect::from_refresh(&self.checkout, &changes, &rules, refresh)?;
        let mut undelivered = changes.altered.clone();
        undelivered.retain(|path| !delivered.contains_key(path) && materials.base.has(path));
        self.refreshed = Some(Refreshed {
            undelivered,
            removed: self.checkout.removed(&changes),
        });
        self.checkout.accept(changes, &delivered, Rest::Installed)?;
        let admission = Admission {
            spec,
            rules: &rules,
        };
        let sifted = admission.sift(&draft.project, delivered)?;
        if let Some(objection) = sifted.objections.first() {
            let remark = format!("With what the install wrote, {objection}.");
            return Ok(Installed::Failed(Printout::remark(remark)));
        }
        draft.generated.by_refresh = Made::between(&draft.project, &sifted.project)?;
        draft.project = sifted.project;
        self.packages = self.packages_for(&draft.project);
        Ok(Installed::Ready(draft))
    }
}
