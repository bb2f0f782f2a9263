//! An agent's workshop: a workspace, and a judge that uses it.

use std::time::Duration;

use agentloop_agent::{Commanded, Judged, Workshop};
use agentloop_files::repo::has_conflict_marks;
use agentloop_judge::{Appeal, Judge, Ruling, Verdict};
use agentloop_output::Printout;
use agentloop_project::{Edits, Project};
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use agentloop_text as text;
use agentloop_workspace::{Draft, Entry, Fixed, Installed, Key, Setting, Workspace};

use crate::faults::check_room;
use crate::preparing::Preparing;

pub struct LocalWorkshop<'a> {
    pub workspace: Workspace<'a>,
    pub judge: Judge<'a>,
    setting: Setting<'a>,
    /// Where the results on the base are shared.
    note: Option<(Entry, Key)>,
}

/// A draft as the checks get it, or why it cannot be checked.
enum Prepared {
    Ready(Fixed),
    NotInstalled(Printout),
}

impl<'a> LocalWorkshop<'a> {
    /// A refusal means that the job cannot be done.
    #[tracing::instrument(skip_all)]
    pub async fn prepare(preparing: Preparing<'a>) -> Result<Self> {
        let setting = preparing.setting;
        let prepared = Box::pin(preparing.run()).await;
        check_room(setting.folder.path())?;
        let prepared = prepared?;
        Ok(Self {
            workspace: prepared.workspace,
            judge: prepared.judge,
            note: prepared.note,
            setting,
        })
    }

    /// For the edits that a job starts with.
    pub async fn show(&mut self, edits: &Edits) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        self.workspace.settle().await?;
        self.workspace.show(edits)
    }

    /// Has the next job run the checks on the base again, if the results may have misled this one.
    /// They can depend on things outside the files, which a person may mend before trying again.
    pub fn reflect_on_the_base(&self, has_delivered: bool) {
        if let Some((entry, key)) = &self.note
            && (!has_delivered || self.judge.base_was_unlucky())
            && let Err(error) = entry.forget_note(key)
        {
            tracing::warn!(%error, "the next job will go by the same results on the base");
        }
    }

    /// On a full disk any command fails, which says nothing about the edits. If this job's own
    /// command filled it, then that does, and the room is needed back for the checkpoint.
    async fn distrust_a_full_disk(&mut self) -> Result<()> {
        if check_room(self.setting.folder.path()).is_err() {
            self.workspace.clear_leftovers().await?;
        }
        check_room(self.setting.folder.path())
    }

    /// `fix` may need the new dependencies, and may itself change their list.
    async fn install_and_fix(&mut self, draft: Draft) -> Result<Prepared> {
        self.workspace.settle().await?;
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
        self.workspace.settle().await?;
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

    async fn reconsiders(&mut self, project: &Project, appeal: Appeal) -> Result<bool> {
        self.judge
            .reconsiders(&mut self.workspace, project, appeal)
            .await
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
