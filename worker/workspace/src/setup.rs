//! Running the owner's `setup`, always on the base and never on a model's edits.

use agentloop_output::{Printout, condense};
use agentloop_proto::{Error, Result};

use crate::changes::Changes;
use crate::commands::Trust;
use crate::footprint::Marked;
use crate::materials::Setting;
use crate::step::could_not_repeat;
use crate::workspace::{Packages, Workspace, new_checkout};

impl Workspace<'_> {
    /// If setup fails, the error is a refusal that says how.
    pub async fn set_up(&mut self) -> Result<()> {
        self.run_first_setup().await.map(drop)
    }

    pub(crate) async fn run_first_setup(&mut self) -> Result<Changes> {
        self.run_setup().await?.map_err(|failure| {
            let said = format!("{}\n{}", failure.heading, condense(&failure.output, 1500));
            Error::refused(said.trim_end())
        })
    }

    /// Starts over from the project's files.
    pub(crate) async fn set_up_again(&mut self) -> Result<()> {
        self.checkout = new_checkout(self.setting)?;
        self.packages = Packages::OfSetup;
        self.refreshed = None;
        match self.run_setup().await? {
            Ok(_) => Ok(()),
            Err(failure) => Err(could_not_repeat(&failure)),
        }
    }

    /// What it did, or how it failed.
    async fn run_setup(&mut self) -> Result<Result<Changes, Printout>> {
        let Setting {
            spec,
            materials,
            folder,
            ..
        } = self.setting;
        self.commands.notice_nothing_installed();
        if spec.setup().is_empty() {
            return Ok(Ok(Changes::default()));
        }
        let top = folder.workspace();
        let files = materials.base.manifest.files();
        let files = files.chain(materials.exposed.keys()).collect();
        let marked = Marked::new(&top, files, &folder.scratch());
        self.checkout.rescan();
        let trust = self.trust_for_setup()?;
        for step in spec.setup() {
            let running = self.run_step("Setup", &step.argv, step.timeout, trust);
            if let Some(failure) = running.await? {
                return Ok(Err(failure));
            }
            self.commands.notice_installed(&materials.base);
        }
        self.footprint = marked.footprint(&top);
        self.adopt_setup().map(Ok)
    }

    /// Call it once the workspace holds what setup made, by a run or by a copy.
    pub(crate) fn adopt_setup(&mut self) -> Result<Changes> {
        let materials = self.setting.materials;
        self.commands.notice_installed(&materials.base);
        // A confined setup can only have used a Python that is in sight already.
        if !materials.has_models_work {
            self.commands.allow_python_of_venv();
        }
        self.checkout.adopt_setup(&self.troubled)
    }

    /// Setup runs the base's code. Where a model wrote some of that, it gets no more trust than an
    /// install that follows a model's edit, and this makes the folders for that.
    pub(crate) fn trust_for_setup(&mut self) -> Result<Trust> {
        if self.setting.materials.has_models_work && self.commands.is_confined() {
            self.commands.prepare_refresh()?;
            return Ok(Trust::Refresh);
        }
        Ok(Trust::Setup)
    }
}
