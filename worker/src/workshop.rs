//! An agent's workshop: a workspace, and a judge that uses it.

use std::time::Duration;

use agentloop_agent::{Commanded, Judged, Workshop};
use agentloop_files::repo::has_conflict_marks;
use agentloop_judge::{HiddenFiles, Judge, Ruling, Verdict};
use agentloop_output::Printout;
use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_root::JobFolder;
use agentloop_spec::RelPath;
use agentloop_text as text;
use agentloop_workspace::{Draft, Fixed, Installed, Setting, Workspace};

use crate::faults::check_room;

pub struct LocalWorkshop<'a> {
    pub workspace: Workspace<'a>,
    pub judge: Judge<'a>,
    folder: &'a JobFolder,
}

/// A draft as the checks get it, or why it cannot be checked.
enum Prepared {
    Ready(Fixed),
    NotInstalled(Printout),
}

impl<'a> LocalWorkshop<'a> {
    /// Runs setup, and the checks on the base. A refusal means that the job cannot be done.
    #[tracing::instrument(skip_all)]
    pub async fn prepare(setting: Setting<'a>, hidden_files: &'a dyn HiddenFiles) -> Result<Self> {
        let preparing = async {
            let mut workspace = Workspace::create(setting).await?;
            let judge = Judge::new(setting, hidden_files, &mut workspace).await?;
            Ok(Self {
                workspace,
                judge,
                folder: setting.folder,
            })
        };
        let prepared = preparing.await;
        check_room(setting.folder.path())?;
        prepared
    }

    /// On a full disk any command fails, which says nothing about the edits. If this job's own
    /// command filled it, then that does, and the room is needed back for the checkpoint.
    async fn distrust_a_full_disk(&mut self) -> Result<()> {
        if check_room(self.folder.path()).is_err() {
            self.workspace.clear_leftovers().await?;
        }
        check_room(self.folder.path())
    }

    /// `fix` may need the new dependencies, and may itself change their list.
    async fn install_and_fix(&mut self, draft: Draft) -> Result<Prepared> {
        let draft = match self.workspace.install(draft).await? {
            Installed::Ready(draft) => draft,
            Installed::Failed(failure) => return Ok(Prepared::NotInstalled(failure)),
        };
        let Fixed { draft, remarks } = self.workspace.fix(draft).await?;
        Ok(match self.workspace.install(draft).await? {
            Installed::Ready(draft) => Prepared::Ready(Fixed { draft, remarks }),
            Installed::Failed(failure) => Prepared::NotInstalled(failure),
        })
    }
}

/// A rebase leaves these for the model. No check need notice them, as in a README.
fn open_conflicts(project: &Project) -> Option<String> {
    let mut marked = Vec::new();
    for (path, content) in &project.edits {
        if content
            .iter()
            .any(|content| has_conflict_marks(&content.bytes))
        {
            marked.push(path);
        }
    }
    (!marked.is_empty()).then(|| {
        format!(
            "There are conflicts between <<<<<<< and >>>>>>> in {}. Keep what both sides meant, \
             and remove the marks.",
            text::list(marked, 10)
        )
    })
}

#[async_trait::async_trait(?Send)]
impl Workshop for LocalWorkshop<'_> {
    async fn run(
        &mut self,
        mut draft: Draft,
        command: &str,
        timeout: Duration,
    ) -> Result<Commanded> {
        let mut install_failure = None;
        match self.workspace.install(draft.clone()).await? {
            Installed::Ready(installed) => draft = installed,
            Installed::Failed(failure) => install_failure = Some(failure),
        }
        let ran = self.workspace.run(&draft.project, command, timeout).await?;
        self.distrust_a_full_disk().await?;
        let collected = ran.collected;
        draft.project = collected.project;
        Ok(Commanded {
            draft,
            finished: ran.finished,
            undone: collected
                .objections
                .iter()
                .map(ToString::to_string)
                .collect(),
            left_out: collected.left_out,
            install_failure,
        })
    }

    async fn judge(&mut self, draft: Draft) -> Result<Judged> {
        if let Some(why) = open_conflicts(&draft.project) {
            return Ok(Judged {
                draft,
                verdict: Verdict::default().overruled("conflicts", &why),
                remarks: Vec::new(),
            });
        }
        let Fixed { draft, mut remarks } = match self.install_and_fix(draft.clone()).await? {
            Prepared::Ready(fixed) => fixed,
            Prepared::NotInstalled(failure) => {
                self.distrust_a_full_disk().await?;
                let verdict = Verdict {
                    failures: vec![failure],
                    ..Verdict::default()
                };
                let verdict =
                    verdict.overruled("refresh", "The dependencies could not be installed.");
                return Ok(Judged {
                    draft,
                    verdict,
                    remarks: Vec::new(),
                });
            }
        };
        let mut verdict = self
            .judge
            .judge(&mut self.workspace, &draft.project)
            .await?;
        if verdict.ruling != Ruling::Passed {
            self.distrust_a_full_disk().await?;
        }
        if verdict.ruling == Ruling::Failed {
            verdict.failures.extend(remarks.clone());
        }
        remarks.extend(verdict.notes.iter().map(Printout::remark));
        Ok(Judged {
            draft,
            verdict,
            remarks,
        })
    }

    async fn probe(&mut self, draft: Draft) -> Result<Vec<Printout>> {
        let printed = match self.install_and_fix(draft).await? {
            Prepared::Ready(fixed) => {
                let project = &fixed.draft.project;
                self.judge.probe(&mut self.workspace, project).await?
            }
            Prepared::NotInstalled(failure) => vec![failure],
        };
        self.distrust_a_full_disk().await?;
        Ok(printed)
    }

    fn read_generated(&self, path: &RelPath) -> Option<String> {
        self.workspace.read_generated(path)
    }
}
