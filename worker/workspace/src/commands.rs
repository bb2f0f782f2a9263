//! Starting a job's commands: which program, with what environment, and how far confined.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_exec::{
    self as exec, Access, Environment, Finished, Host, Launch, Plan, StartFailure, VENV_PROGRAMS,
};
use agentloop_project::Base;
use agentloop_proto::{Context, Result, random_secret};
use agentloop_root::JobFolder;
use tempfile::TempDir;

use crate::caches::Caches;
use crate::environment;
use crate::mask::Mask;
use crate::materials::Materials;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// The person's own command on their own code. It is not confined.
    Setup,
    /// Confined, with the network and a package cache of the job's own.
    Refresh,
    /// A check, a `fix` command or one of the model's.
    Confined { network: bool },
}

pub struct Invocation<'a> {
    /// The program and its arguments.
    pub words: &'a [String],
    pub trust: Trust,
    /// Where it starts; empty for the top.
    pub folder: &'a str,
    pub env: Environment,
    pub timeout: Duration,
}

/// The folders beside a workspace.
pub struct Scratch {
    /// Commands can write these two.
    pub build_cache: PathBuf,
    pub witness_statements: PathBuf,
    /// Scripts of ours, which no command can write.
    pub scripts: PathBuf,
}

pub struct Commands<'a> {
    host: &'a Host,
    job: &'a JobFolder,
    pub scratch: Scratch,
    pub plan: Option<Plan>,
    pub mask: Mask,
    /// Folders of programs that setup installed in the workspace. A check cannot add to them.
    installed: Vec<PathBuf>,
    caches: Caches<'a>,
}

impl<'a> Commands<'a> {
    pub fn new(host: &'a Host, job: &'a JobFolder, materials: &Materials) -> Result<Self> {
        let scratch = Scratch {
            build_cache: job.scratch().join("cache"),
            witness_statements: job.scratch().join("witness"),
            scripts: job.scratch().join("hooks"),
        };
        let writable = [
            &job.workspace(),
            &scratch.build_cache,
            &scratch.witness_statements,
        ];
        let mut readable = vec![&scratch.scripts];
        for folder in writable.iter().chain(&readable) {
            disk::create_folder(folder)?;
        }
        if let Some(git) = &materials.git {
            readable.extend([&git.git_dir, &git.objects]);
        }

        let mut plan = host.sandbox.plan.clone();
        if let Some(plan) = &mut plan {
            for folder in &materials.private_folders {
                plan.hide(folder);
            }
            for folder in readable {
                plan.allow(folder, Access::Read);
            }
            for folder in writable {
                plan.allow(folder, Access::Write);
            }
        }

        let mask = Mask::new(materials.base.secrets().clone(), &job.workspace());
        Ok(Self {
            host,
            job,
            scratch,
            plan,
            mask,
            installed: Vec::new(),
            caches: Caches::new(&host.env, job.scratch().join("packages")),
        })
    }

    /// Call it when the workspace has been made afresh.
    pub fn notice_nothing_installed(&mut self) {
        self.installed.clear();
        self.caches.go_back_to_users();
    }

    /// Call it after setup or `refresh` has run something.
    pub fn notice_installed(&mut self, base: &Base) {
        let top = self.job.workspace();
        self.installed.clear();
        // An environment that came with the base was made for another place.
        if base.manifest.get(".venv/pyvenv.cfg").is_none() {
            self.installed.push(top.join(".venv").join(VENV_PROGRAMS));
        }
        self.installed.push(top.join("node_modules").join(".bin"));
        self.installed.retain(|folder| folder.is_dir());
        self.allow_python_of_venv();
    }

    fn venv_programs(&self) -> Option<&PathBuf> {
        self.installed
            .iter()
            .find(|folder| folder.ends_with(VENV_PROGRAMS))
    }

    /// The environment may be of a Python that setup itself chose.
    fn allow_python_of_venv(&mut self) {
        if let Some(programs) = self.venv_programs()
            && let Ok(python) = programs.join("python").canonicalize()
            && let Some(installation) = python.ancestors().nth(2)
            && installation.join("include").is_dir()
            && installation.parent().is_some()
            && let Some(plan) = &mut self.plan
            && !plan.can_read(&python)
        {
            plan.allow(installation, Access::Read);
        }
    }

    /// Call it before each `refresh`.
    pub fn prepare_refresh(&mut self) -> Result<()> {
        self.caches.start_afresh()
    }

    /// `PATH` for a shell, in which `python` means what it does at the start of a check.
    pub fn path_for_shell(&self) -> Result<Environment> {
        let mut first = self.installed.clone();
        if let Some(python) = &self.host.python {
            let scripts = &self.scratch.scripts;
            first.push(exec::python_folder(python, scripts).cannot("write in", scripts)?);
        }
        let mut env = self.host.env.clone();
        environment::prefer_programs(&mut env, &first);
        env.retain(|name, _| name == "PATH");
        Ok(env)
    }

    pub async fn run(&self, invocation: Invocation<'_>) -> Result<Finished> {
        self.run_heard(invocation, None).await
    }

    pub async fn run_heard(
        &self,
        invocation: Invocation<'_>,
        listener: Option<exec::Listener>,
    ) -> Result<Finished> {
        let Invocation {
            words,
            trust,
            folder,
            ..
        } = invocation;
        let cwd = self
            .job
            .workspace()
            .join(folder.replace('/', MAIN_SEPARATOR_STR));
        if !cwd.is_dir() {
            return Ok(Finished::not_started(StartFailure::NoFolder {
                folder: folder.into(),
            }));
        }
        let mut plan = self.plan_for(trust);
        let mut temporary = None;
        if !plan.as_ref().is_some_and(Plan::has_own_temporary_folder) {
            let made = tempfile::Builder::new().prefix("al-").tempdir();
            let made = made.context("cannot make a temporary folder")?;
            if let Some(plan) = &mut plan {
                plan.allow(made.path(), Access::Write);
            }
            temporary = Some(made);
        }
        let temporary_path = temporary
            .as_ref()
            .map_or(Path::new("/tmp"), |made| made.path());
        let mut env = self.environment(trust, temporary_path);
        let throwaway = self.add_caches(trust, &mut env, plan.as_mut())?;
        for (name, value) in invocation.env {
            env.insert(exec::variable_name(&name), value);
        }
        let Some(program) = self.locate(&words[0], &env, &cwd) else {
            return Ok(Finished::not_started(StartFailure::NotFound {
                program: words[0].clone(),
            }));
        };

        let launch = Launch {
            sandbox: plan,
            ..Launch::new(&program, words[1..].to_vec(), &cwd, env)
        };
        let mut finished = exec::run_heard(&launch, invocation.timeout, listener).await?;
        // Unlike the folder's own removal, this copes with read-only files.
        for made in temporary.iter().chain(&throwaway) {
            if let Err(error) = disk::remove(made.path()) {
                tracing::warn!(%error, "a command's temporary folder stays behind");
            }
        }
        finished.output = self.mask.clean_output(&finished.output);
        Ok(finished)
    }

    /// The `PATH` that commands get.
    pub fn path(&self) -> Option<String> {
        let mut env = self.environment(Trust::Setup, &self.scratch.scripts);
        env.remove("PATH")
    }

    pub fn can_find(&self, program: &str) -> bool {
        let env = self.environment(Trust::Setup, &self.scratch.scripts);
        self.locate(program, &env, &self.job.workspace()).is_some()
    }

    fn plan_for(&self, trust: Trust) -> Option<Plan> {
        let mut plan = self.plan.clone()?;
        match trust {
            Trust::Setup => return None,
            Trust::Refresh => plan.network = true,
            Trust::Confined { network } => plan.network = network,
        }
        Some(plan)
    }

    /// The only error of `which` is that there is no such program.
    fn locate(&self, program: &str, env: &Environment, cwd: &Path) -> Option<PathBuf> {
        // On Windows no environment has a `python3`, and the one on PATH is the Store's stub.
        let is_python = program == "python" || (cfg!(windows) && program == "python3");
        if !is_python {
            let program = program.replace('\\', MAIN_SEPARATOR_STR);
            return which::which_in(program, env.get("PATH"), cwd).ok();
        }
        if let Some(programs) = self.venv_programs()
            && let Ok(python) = which::which(programs.join("python"))
        {
            return Some(python);
        }
        self.host.python.clone()
    }

    fn environment(&self, trust: Trust, temporary: &Path) -> Environment {
        let mut env = self.host.env.clone();
        environment::prefer_programs(&mut env, &self.installed);
        environment::use_temporary_folder(&mut env, temporary);
        environment::set(&mut env, "GIT_CEILING_DIRECTORIES", self.job.path());
        if let Some(venv) = self.venv_programs().and_then(|programs| programs.parent()) {
            environment::set(&mut env, "VIRTUAL_ENV", venv);
        }
        if cfg!(windows) {
            // Otherwise all of MSVC's linkers share one server, which ends with one of the commands.
            environment::set(&mut env, "_MSPDBSRV_ENDPOINT_", &random_secret()[..16]);
        }
        if trust != Trust::Setup {
            environment::set(&mut env, "PYTHONDONTWRITEBYTECODE", "1");
        }
        env
    }

    /// Tells tools where their folders are, and opens those folders to the command.
    fn add_caches(
        &self,
        trust: Trust,
        env: &mut Environment,
        plan: Option<&mut Plan>,
    ) -> Result<Option<TempDir>> {
        if trust == Trust::Setup {
            self.caches.for_setup(env);
            return Ok(None);
        }
        if trust == Trust::Refresh || plan.is_some() {
            environment::set(env, "GOCACHE", &self.scratch.build_cache);
        }
        if trust == Trust::Refresh {
            self.caches.for_refresh(env, plan);
            return Ok(None);
        }
        let Some(plan) = plan else {
            self.caches.for_unconfined(env);
            return Ok(None);
        };
        let throwaway = tempfile::tempdir_in(self.job.scratch());
        let throwaway = throwaway.cannot("write in", self.job.scratch())?;
        self.caches.for_confined(env, plan, throwaway.path())?;
        Ok(Some(throwaway))
    }
}
