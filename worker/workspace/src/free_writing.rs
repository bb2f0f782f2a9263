//! The commands that may change any file of the project: the model's own, and the owner's `fix`.

use std::time::Duration;

use agentloop_admit::{Admission, Objection};
use agentloop_exec::Finished;
use agentloop_output::{Printout, gist};
use agentloop_project::{Edits, Project, Unmasked, unmask};
use agentloop_proto::{Error, EventKind, Result};
use agentloop_spec::RelPath;
use agentloop_text as text;

use crate::changes::Changes;
use crate::checkout::Rest;
use crate::collect;
use crate::commands::{Invocation, Trust};
use crate::draft::Draft;
use crate::environment;
use crate::made::Made;
use crate::materials::Setting;
use crate::workspace::Workspace;

/// What a command finds in place of the project's secrets.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sees {
    Secrets,
    Masks,
}

/// What came of the `fix` commands.
pub struct Fixed {
    pub draft: Draft,
    /// Commands that failed, and changes that were not kept.
    pub remarks: Vec<Printout>,
}

/// What came of one of the model's commands.
pub struct Ran {
    pub finished: Finished,
    pub collected: Collected,
}

/// What became of a command's changes.
pub struct Collected {
    /// With those that were admitted.
    pub project: Project,
    /// Why the others were undone.
    pub objections: Vec<Objection>,
    /// New files that are not delivered, though no tool is known to make them for itself.
    pub left_out: Vec<RelPath>,
}

impl Workspace<'_> {
    /// Otherwise a misspelt one would first show after the model has been paid.
    pub fn check_programs_of_fix(&self) -> Result<()> {
        let spec = self.setting.spec;
        for step in spec.fix() {
            let program = step.argv.program();
            let may_come_later = spec.refresh.is_some() || program.contains(['/', '\\']);
            if !may_come_later && !self.commands.can_find(program) {
                return Err(Error::refused(format!(
                    "\"fix\" runs {}, which is not on the PATH. Install it, in \
                     \"setup\" if you like, or correct its name.",
                    text::quoted(program)
                )));
            }
        }
        Ok(())
    }

    /// Runs the owner's formatters and generators. One that fails may have left a file half
    /// written, so none of its changes are kept.
    pub async fn fix(&mut self, mut draft: Draft) -> Result<Fixed> {
        let mut remarks = Vec::new();
        let steps = self.setting.spec.fix();
        if steps.is_empty() {
            return Ok(Fixed { draft, remarks });
        }
        while let Some(made) = draft.generated.by_fix.pop() {
            made.take_back(&mut draft.project)?;
        }
        self.reset_after_free_writing(&draft.project).await?;
        let mut project = draft.project.clone();
        for step in steps {
            self.begin_free_writing(&project, Sees::Secrets)?;
            let running = self.run_step("Fix", &step.argv, step.timeout, Trust::Fix);
            if let Some(failure) = running.await? {
                let changes = self.checkout.look()?;
                self.discard(changes, &project).await?;
                remarks.push(failure);
                continue;
            }
            let collected = self.collect(&project, Sees::Secrets).await?;
            if !collected.objections.is_empty() {
                let why = text::list(&collected.objections, 5);
                remarks.push(Printout::remark(format!("Undone after `fix`: {why}.")));
            }
            if !collected.left_out.is_empty() {
                let files = text::list(&collected.left_out, 5);
                let remark = format!("Made by `fix`, but ignored, so not kept: {files}.");
                remarks.push(Printout::remark(remark));
            }
            let made = Made::between(&project, &collected.project)?;
            draft.generated.by_fix.push(made);
            project = collected.project;
        }
        for remark in &remarks {
            let note = format!("{} {}", remark.heading, gist(&remark.output));
            self.setting.log.log(EventKind::Note, note);
        }
        draft.project = project;
        Ok(Fixed { draft, remarks })
    }

    /// Runs a line of shell for the model.
    pub async fn run(&mut self, project: &Project, line: &str, timeout: Duration) -> Result<Ran> {
        let mut env = self.commands.path_for_shell()?;
        env.extend(environment::shared_with_model(self.setting.spec));
        env.retain(|name, value| name == "PATH" || project.hide_secrets(value) == *value);
        self.begin_free_writing(project, Sees::Masks)?;
        let words = self.setting.host.shell_command(line);
        let invocation = Invocation {
            words: &words,
            trust: Trust::Shell,
            folder: "",
            env,
            timeout,
        };
        let finished = self.commands.run(invocation).await?;
        let ending = if finished.succeeded() {
            ""
        } else {
            " (failed)"
        };
        let heading = format!("$ {}{ending}", text::one_line(line, 300));
        self.setting.write_down(&heading, &finished.output)?;
        if self.commands.has_overflowed.get() {
            let changes = self.checkout.look()?;
            self.discard(changes, project).await?;
            let collected = Collected {
                project: project.clone(),
                objections: Vec::new(),
                left_out: Vec::new(),
            };
            return Ok(Ran {
                finished,
                collected,
            });
        }
        let collected = self.collect(project, Sees::Masks).await?;
        Ok(Ran {
            finished,
            collected,
        })
    }

    /// What such a command reads can end up in a prompt or a result, so it gets no exposed file.
    fn begin_free_writing(&mut self, project: &Project, sees: Sees) -> Result<()> {
        self.was_free_to_write = true;
        let mut edits = match sees {
            Sees::Secrets => project.edits.clone(),
            Sees::Masks => self.masked_files(project)?,
        };
        for path in self.setting.materials.exposed.keys() {
            edits.insert(path.clone(), None);
        }
        self.checkout.show(&edits)
    }

    /// What to lay over the base, so that neither a file nor git shows a secret.
    fn masked_files(&mut self, project: &Project) -> Result<Edits> {
        let base = &project.base;
        self.checkout.show(&project.edits)?;
        let mut files = base.masked_files().clone();
        for (path, content) in &mut files {
            if self.checkout.is_changed_by_setup(path) {
                let as_set_up = self.checkout.read(path);
                *content = as_set_up.map(|content| content.masked(base.secrets()));
            }
        }
        if !files.is_empty()
            && let Some(git) = &self.setting.materials.git
        {
            files.extend(git.masked_pointer(base)?);
        }
        files.extend(project.masked().edits);
        Ok(files)
    }

    /// Makes edits of what a command changed, and undoes those that are not admitted.
    async fn collect(&mut self, before: &Project, sees: Sees) -> Result<Collected> {
        let Setting { spec, rules, .. } = self.setting;
        let changes = self.checkout.look()?;
        let sorted = collect::sort_new_files(&self.checkout, &changes, rules, &self.base_output)?;
        let paths = changes.altered.iter().chain(&sorted.wanted);
        let Some(taken) = collect::read_edits(&self.checkout, paths)? else {
            self.discard(changes, before).await?;
            return Ok(Collected {
                project: before.clone(),
                objections: vec![Objection::TooLarge],
                left_out: Vec::new(),
            });
        };

        let Unmasked {
            changes: mut real,
            misuses,
        } = match sees {
            Sees::Masks => unmask(before, &taken)?,
            Sees::Secrets => Unmasked {
                changes: taken.clone(),
                ..Unmasked::default()
            },
        };
        let admission = Admission { spec, rules };
        let mut sifted = admission.sift(before, real.clone())?;
        let as_on_disk = |project: &Project| match sees {
            Sees::Masks => project.masked(),
            Sees::Secrets => project.clone(),
        };
        let (old, new) = (as_on_disk(before), as_on_disk(&sifted.project));
        let lost = collect::lost_by_moving(&self.checkout, &changes, &old, &new)?;
        if !lost.is_empty() {
            real.retain(|path, _| !lost.contains_key(path));
            sifted = admission.sift(before, real)?;
            for (from, to) in lost {
                sifted.objections.push(Objection::MovedAway { from, to });
            }
        }
        for (path, misuse) in misuses {
            sifted.objections.push(Objection::MisusedMask(path, misuse));
        }
        self.checkout.accept(changes, &taken, Rest::Leftovers)?;
        self.checkout.show(&sifted.project.edits)?;
        Ok(Collected {
            project: sifted.project,
            objections: sifted.objections,
            left_out: sorted.left_out,
        })
    }

    async fn discard(&mut self, changes: Changes, project: &Project) -> Result<()> {
        self.checkout
            .accept(changes, &Edits::new(), Rest::Leftovers)?;
        self.reset(project).await
    }
}
