//! The repositories and seed folders that earlier jobs were on, and a new goal for one of them.

use std::path::{Path, PathBuf};

use agentloop_files::submit::PROJECT_SPEC;
use agentloop_proto::{Error, JobId, Result};
use agentloop_spec::{read_text, with_goal};
use agentloop_text as text;

use crate::queue::intake::{Accepted, Draft, Intake, are_folders_here};
use crate::store::inputs::Inputs;
use crate::store::job_row::JobRow;

const MAX_PROJECTS: u32 = 100;

pub struct Projects {
    pub intake: Intake,
}

/// What a new job on a project would be made from.
pub struct Project {
    /// The latest job on it.
    pub job: JobId,
    /// That job's, but for the spec if the project has one of its own.
    pub inputs: Inputs,
    pub has_own_spec: bool,
    /// Its files can be read afresh. If not, they are taken as that job had them.
    pub is_here: bool,
}

impl Projects {
    /// The one that was used last comes first.
    pub async fn list(&self) -> Result<Vec<Project>> {
        let mut db = self.intake.database.read().await?;
        let jobs = db.latest_job_of_each_project(MAX_PROJECTS).await?;
        drop(db);
        let mut projects = Vec::new();
        for job in &jobs {
            projects.push(self.of(job).await?);
        }
        projects.retain(|project| !project.inputs.project().is_empty());
        Ok(projects)
    }

    async fn of(&self, job: &JobRow) -> Result<Project> {
        let mut inputs = self.intake.database.read().await?.inputs(job.seq).await?;
        let top = PathBuf::from(inputs.project());
        let own_spec = top.join(PROJECT_SPEC);
        let has_own_spec = inputs.home_is_here && own_spec.is_file();
        let is_here = has_own_spec || are_folders_here(&inputs, inputs.sources.spec_dir.as_ref())?;
        if has_own_spec {
            inputs.sources.spec_dir = top.display().to_string();
        }
        Ok(Project {
            job: job.id.clone(),
            inputs,
            has_own_spec,
            is_here,
        })
    }

    /// As `ctl submit --goal` would, in the project of the `earlier` job.
    pub async fn queue_goal(
        &self,
        earlier: &JobRow,
        goal: &str,
        request_key: String,
    ) -> Result<Accepted> {
        if goal.is_empty() {
            return Err(Error::bad_input(
                "the goal is empty. Say what must be true afterwards",
            ));
        }
        let project = self.of(earlier).await?;
        let inputs = project.with_goal(goal)?;
        let spec_dir = PathBuf::from(&inputs.sources.spec_dir);
        let mut draft = Draft::new(request_key, inputs);
        if project.is_here {
            if let Some(home) = &mut draft.inputs.sources.repo {
                home.uncommitted = false;
            }
            self.intake.read_files_here(&mut draft, spec_dir).await?;
            return self.intake.enqueue(draft).await;
        }
        let sources = &draft.inputs.sources;
        let files = self.intake.stores.open_sources(sources)?;
        if !files.freed.is_empty()
            || earlier.relation().carries_edits()
            || earlier.builds_on.is_some()
        {
            return Err(Error::refused(format!(
                "the project's files must be read again. Run `agentloop ctl submit --goal` in {} on {}",
                draft.inputs.project(),
                sources.machine
            )));
        }
        draft.notes.push(format!(
            "the project cannot be read from here, so the job starts from the files of {}",
            earlier.id
        ));
        self.intake.enqueue(draft).await
    }
}

impl Project {
    pub fn with_goal(&self, goal: &str) -> Result<Inputs> {
        let mut inputs = self.inputs.clone();
        let mut name = format!("the spec of {}", self.job);
        if self.has_own_spec {
            let file = Path::new(inputs.project()).join(PROJECT_SPEC);
            inputs.spec_json = read_text(&file)?;
            name = file.display().to_string();
        }
        inputs.spec_json = with_goal(&inputs.spec_json, &name, goal)?;
        inputs.spec_id = text::shorten(goal, 200).into();
        Ok(inputs)
    }
}
