//! Getting a job ready for its first call: setup and the checks on the base, or what an earlier
//! job has left of those.

use std::pin::pin;
use std::time::Duration;

use agentloop_judge::{HiddenFiles, Judge, Recollection};
use agentloop_proto::{ErrorKind, EventKind, Result};
use agentloop_spec::{Amount, without_task};
use agentloop_workspace::{
    Claim, Entry, Key, STEP_TIMEOUT, Setting, Turn, Workspace, describe_programs, key_of_setup,
};
use futures_util::future::LocalBoxFuture;
use tokio::time::timeout;

const WAIT_WORTH_A_LINE: Duration = Duration::from_secs(1);

pub struct Prepared<'a> {
    pub workspace: Workspace<'a>,
    pub judge: Judge<'a>,
    /// Where the results on the base are shared.
    pub note: Option<(Entry, Key)>,
}

#[derive(Clone, Copy)]
pub struct Preparing<'a> {
    pub setting: Setting<'a>,
    pub spec_json: &'a str,
    pub hidden_files: &'a dyn HiddenFiles,
}

/// How a workspace gets what setup makes.
enum Setup {
    Own,
    ForAll(Claim),
    Copy(Entry),
}

/// `None` says that the results were not fit to share, so that nobody waits for them again.
type Note = Option<Recollection>;

impl<'a> Preparing<'a> {
    /// A refusal means that the job cannot be done.
    pub async fn run(self) -> Result<Prepared<'a>> {
        let Setting { spec, folder, .. } = self.setting;
        let Some(shelf) = &self.setting.materials.shelf else {
            return self.prepare(Setup::Own, None).await;
        };
        let timeouts = spec.setup().iter().map(|step| step.timeout);
        let patience = timeouts.map(|it| it.map_or(STEP_TIMEOUT, Amount::as_seconds));
        // Without setup, an entry is ready as soon as the files are written.
        let patience = patience.sum::<Duration>().max(Duration::from_secs(60));
        let key = key_of_setup(self.setting);
        let entry = shelf.entry(&key, folder.path(), patience);
        match self.wait_for("setup", entry).await {
            Turn::Found(entry) => self.prepare_with(entry, None).await,
            Turn::Mine(claim) => self.prepare_with(claim.entry.clone(), Some(claim)).await,
            Turn::Alone => self.prepare(Setup::Own, None).await,
        }
    }

    async fn prepare_with(self, entry: Entry, claim: Option<Claim>) -> Result<Prepared<'a>> {
        let Setting { spec, host, .. } = self.setting;
        let programs = describe_programs(spec.all_argvs(), host);
        let key = Key::of(&format!("{}{programs}", without_task(self.spec_json)));
        let may_share_results = Recollection::may_serve(self.setting);
        let mut turn = Turn::Alone;
        if may_share_results {
            let patience = spec.commands().map(|check| check.timeout).sum();
            let is_valid = |note: &Note| note.as_ref().is_none_or(Recollection::is_current);
            let note = entry.note(&key, patience, is_valid);
            turn = self.wait_for("checks on the base", note).await;
        }
        let (recollection, _others_wait) = match turn {
            Turn::Found(note) => (note, None),
            Turn::Mine(lock) => (None, Some(lock)),
            Turn::Alone => (None, None),
        };
        let setup = match claim {
            Some(claim) => Setup::ForAll(claim),
            None if entry.has_files() => Setup::Copy(entry.clone()),
            None => Setup::Own,
        };
        let is_copy = matches!(setup, Setup::Copy(_));
        let runs_base = recollection.is_none();

        let mut prepared = match self.prepare(setup, recollection).await {
            Err(error) if error.kind == ErrorKind::Refused => {
                // The person will mend something, and setup should then see that.
                entry.remove();
                if !is_copy {
                    return Err(error);
                }
                return self.prepare_after_all("the checks cannot run").await;
            }
            prepared => prepared?,
        };
        if runs_base && self.imports_from_a_job(&prepared.judge, &entry) {
            entry.disown_files()?;
            if is_copy {
                drop(prepared);
                let why = "it installs the project outside the workspace";
                return self.prepare_after_all(why).await;
            }
        }
        if may_share_results {
            if runs_base
                && let note = prepared.judge.recollection(&prepared.workspace)
                && let Err(error) = entry.keep_note(&key, &note)
            {
                tracing::warn!(%error, "the next job will run the checks on the base again");
            }
            prepared.note = Some((entry, key));
        }
        Ok(prepared)
    }

    async fn wait_for<T, C>(
        self,
        what: &str,
        turn: impl Future<Output = Result<Turn<T, C>>>,
    ) -> Turn<T, C> {
        let mut turn = pin!(turn);
        let turn = match timeout(WAIT_WORTH_A_LINE, &mut turn).await {
            Ok(turn) => turn,
            Err(_) => {
                let note = format!("waiting for another job's {what}");
                self.setting.log.log(EventKind::Note, note);
                turn.await
            }
        };
        // A job can do without the shelf.
        turn.unwrap_or_else(|error| {
            tracing::warn!(%error, "this job shares nothing with others");
            Turn::Alone
        })
    }

    /// After `pip install -e .` into the machine's own Python, a copy would test the first job's code.
    fn imports_from_a_job(self, judge: &Judge, entry: &Entry) -> bool {
        let job = self.setting.folder.path();
        let maker = entry.maker();
        let workspace = self.setting.folder.workspace();
        judge.outer_imports().iter().any(|path| {
            let is_workspace = |folder: &std::path::Path| {
                let others_job = folder.parent().and_then(|job| job.parent());
                folder.file_name() == workspace.file_name() && others_job == job.parent()
            };
            path.iter().any(|name| *name == *maker) || path.ancestors().any(is_workspace)
        })
    }

    async fn prepare_after_all(self, why: &str) -> Result<Prepared<'a>> {
        let note = format!("setup runs after all, since {why}");
        self.setting.log.log(EventKind::Note, note);
        self.prepare(Setup::Own, None).await
    }

    /// Its future is large, and there are many calls, so it is kept off the stack.
    fn prepare(
        self,
        setup: Setup,
        base: Option<Recollection>,
    ) -> LocalBoxFuture<'a, Result<Prepared<'a>>> {
        Box::pin(self.set_up_and_check(setup, base))
    }

    async fn set_up_and_check(
        self,
        setup: Setup,
        base: Option<Recollection>,
    ) -> Result<Prepared<'a>> {
        let mut workspace = Workspace::create(self.setting)?;
        let is_copy = matches!(setup, Setup::Copy(_));
        match setup {
            Setup::Own => workspace.set_up().await?,
            Setup::ForAll(claim) => workspace.set_up_for_all(claim).await?,
            Setup::Copy(entry) => workspace.take_from(&entry)?,
        }
        let judge = match base {
            Some(base) => Judge::recalling(self.setting, self.hidden_files, &mut workspace, base)?,
            None => {
                if is_copy {
                    workspace.settle().await?;
                }
                workspace.check_programs_of_fix()?;
                Judge::new(self.setting, self.hidden_files, &mut workspace).await?
            }
        };
        Ok(Prepared {
            workspace,
            judge,
            note: None,
        })
    }
}
