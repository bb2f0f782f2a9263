//! Starting a job's commands: which program, with what environment, and how far confined.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_exec::{
    self as exec, Access, Environment, Finished, Host, Launch, Plan, StartFailure, VENV_PROGRAMS,
};
use agentloop_project::{Base, Content};
use agentloop_proto::{Context, Result};
use agentloop_root::JobFolder;
use agentloop_rules::runners::{self, program_name};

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
    /// Only `refresh` can write this.
    packages: PathBuf,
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
    /// Variables that say where `refresh` has put packages.
    packages: Environment,
}

impl<'a> Commands<'a> {
    pub fn new(host: &'a Host, job: &'a JobFolder, materials: &Materials) -> Result<Self> {
        let scratch = Scratch {
            build_cache: job.scratch().join("cache"),
            witness_statements: job.scratch().join("witness"),
            packages: job.scratch().join("packages"),
            scripts: job.scratch().join("hooks"),
        };
        let writable = [
            &job.workspace(),
            &scratch.build_cache,
            &scratch.witness_statements,
        ];
        let mut readable = vec![&scratch.packages, &scratch.scripts];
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

        let mut secrets = host.secrets();
        secrets.extend(
            materials
                .exposed
                .values()
                .flatten()
                .filter_map(Content::text),
        );
        let mask = Mask::new(&secrets, &job.workspace());
        Ok(Self {
            host,
            job,
            scratch,
            plan,
            mask,
            installed: Vec::new(),
            packages: Environment::new(),
        })
    }

    /// Call it when the workspace has been made afresh.
    pub fn notice_nothing_installed(&mut self) {
        self.installed.clear();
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

    /// Points the tool that `refresh` runs at a package folder of the job's own, for it and for
    /// the commands after it.
    pub fn use_own_packages(&mut self, refresh_program: &str) -> Result<()> {
        let program = program_name(refresh_program);
        for tool in runners::tools() {
            let is_it = tool
                .commands
                .iter()
                .any(|command| command.split(' ').next() == Some(&program));
            if is_it && let Some(variable) = &tool.package_cache {
                let own = self.scratch.packages.join(&program);
                disk::create_folder(&own)?;
                self.copy_tool_settings(variable, &program, &own)?;
                environment::set(&mut self.packages, variable, own);
            }
        }
        Ok(())
    }

    /// Cargo keeps its mirrors beside its packages.
    fn copy_tool_settings(&self, variable: &str, program: &str, own: &Path) -> Result<()> {
        let usual = match self.host.env.get(variable) {
            Some(named) => Some(PathBuf::from(named)),
            None => std::env::home_dir().map(|home| home.join(format!(".{program}"))),
        };
        if let Some(usual) = usual
            && let Some(settings) = disk::read_if_present(&usual.join("config.toml"))?
        {
            disk::replace(&own.join("config.toml"), settings)?;
        }
        Ok(())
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
        let mut env = self.environment(trust, temporary_path, plan.as_ref());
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
        if let Some(made) = &temporary
            && let Err(error) = disk::remove(made.path())
        {
            tracing::warn!(%error, "a command's temporary folder stays behind");
        }
        finished.output = self.mask.clean_output(&finished.output);
        Ok(finished)
    }

    /// The `PATH` that commands get.
    pub fn path(&self) -> Option<String> {
        let mut env = self.environment(Trust::Setup, &self.scratch.scripts, None);
        env.remove("PATH")
    }

    pub fn can_find(&self, program: &str) -> bool {
        let env = self.environment(Trust::Setup, &self.scratch.scripts, None);
        self.locate(program, &env, &self.job.workspace()).is_some()
    }

    fn plan_for(&self, trust: Trust) -> Option<Plan> {
        let mut plan = self.plan.clone()?;
        match trust {
            Trust::Setup => return None,
            Trust::Refresh => {
                plan.network = true;
                plan.allow(&self.scratch.packages, Access::Write);
            }
            Trust::Confined { network } => plan.network = network,
        }
        Some(plan)
    }

    /// The only error of `which` is that there is no such program.
    fn locate(&self, program: &str, env: &Environment, cwd: &Path) -> Option<PathBuf> {
        if program != "python" {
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

    fn environment(&self, trust: Trust, temporary: &Path, plan: Option<&Plan>) -> Environment {
        let mut env = self.host.env.clone();
        environment::prefer_programs(&mut env, &self.installed);
        environment::use_temporary_folder(&mut env, temporary);
        environment::set(&mut env, "GIT_CEILING_DIRECTORIES", self.job.path());
        if let Some(venv) = self.venv_programs().and_then(|programs| programs.parent()) {
            environment::set(&mut env, "VIRTUAL_ENV", venv);
        }
        if trust == Trust::Setup {
            return env;
        }
        environment::set(&mut env, "PYTHONDONTWRITEBYTECODE", "1");
        if trust == Trust::Refresh {
            environment::use_caches(&mut env, &self.scratch.packages, &self.scratch.build_cache);
        } else if let Some(plan) = plan {
            environment::use_caches(&mut env, temporary, &self.scratch.build_cache);
            if plan.is_offline() {
                environment::go_offline(&mut env);
            }
        }
        env.extend(self.packages.clone());
        env
    }
}
