//! Starting a job's commands: with what environment, and how far confined.

use std::cell::Cell;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_exec::{
    self as exec, Access, Allowance, Ending, Environment, Excess, Finished, Host, Launch, Plan,
    Sandbox, StartFailure,
};
use agentloop_project::Base;
use agentloop_proto::{Context, Error, Result, random_secret};
use agentloop_root::JobFolder;
use agentloop_spec::Service;

use crate::caches::Caches;
use crate::environment;
use crate::home;
use crate::mask::Mask;
use crate::materials::Setting;
use crate::programs::Programs;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// The person's own command on their own code. Most mechanisms leave it unconfined.
    Setup,
    /// Confined, with the network and a package cache of the job's own.
    Refresh,
    /// Confined, without the network.
    Fix,
    /// One of the model's commands: as `Fix`, but beside the services if they can run.
    Shell,
    /// Confined, and beside the services.
    Check { network: bool },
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
    pub sandbox: Option<Sandbox>,
    services: &'a [Service],
    /// Set when a command has been stopped for what it wrote, until that is removed.
    pub has_overflowed: Cell<bool>,
    pub mask: Mask,
    programs: Programs<'a>,
    caches: Caches<'a>,
}

impl<'a> Commands<'a> {
    pub fn new(setting: Setting<'a>) -> Result<Self> {
        let Setting {
            host,
            folder: job,
            materials,
            ..
        } = setting;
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

        let mut sandbox = host.sandbox.clone();
        if let Some(Sandbox { plan, .. }) = &mut sandbox {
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

        let mut outside_env = &host.env;
        if let Some(image) = &host.image {
            disk::create_folder(&image.home)?;
            outside_env = &image.outside_env;
        }

        let mask = Mask::new(materials.base.secrets().clone(), &job.workspace());
        Ok(Self {
            host,
            job,
            scratch,
            sandbox,
            services: setting.spec.services(),
            has_overflowed: Cell::new(false),
            mask,
            programs: Programs::new(host),
            caches: Caches::new(outside_env, &job.scratch()),
        })
    }

    /// Call it when the workspace has been made afresh.
    pub fn notice_nothing_installed(&mut self) {
        self.programs.notice_nothing_installed();
        self.caches.go_back_to_users();
    }

    /// Call it after setup or `refresh` has run something.
    pub fn notice_installed(&mut self, base: &Base) {
        self.programs.notice_installed(&self.job.workspace(), base);
    }

    /// The environment may be of a Python that setup itself chose. This opens whatever folder a
    /// link in the workspace leads to, so no model's code may have run there yet.
    pub fn allow_python_of_venv(&mut self) {
        if let Some(python) = self.programs.python_behind_venv()
            && let Some(installation) = python.ancestors().nth(2)
            && installation.join("include").is_dir()
            && installation.parent().is_some()
            && let Some(Sandbox { plan, .. }) = &mut self.sandbox
            && !plan.can_read(&python)
        {
            plan.allow(installation, Access::Read);
        }
    }

    pub fn is_confined(&self) -> bool {
        self.sandbox.is_some()
    }

    /// Call it before each `refresh`.
    pub fn prepare_refresh(&mut self) -> Result<()> {
        self.caches.start_afresh()
    }

    /// `PATH` for a shell, in which `python` means what it does at the start of a check.
    pub fn path_for_shell(&self) -> Result<Environment> {
        let mut first = self.programs.installed().to_vec();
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
        Box::pin(self.run_heard(invocation, None)).await
    }

    /// With no words, it only starts the services and ends them again.
    pub async fn run_heard(
        &self,
        invocation: Invocation<'_>,
        listener: Option<exec::Listener>,
    ) -> Result<Finished> {
        let trust = invocation.trust;
        let mut sandbox = self.sandbox_for(trust);
        let mut plan = sandbox.as_mut().map(|sandbox| &mut sandbox.plan);
        let mut temporary = None;
        if !plan
            .as_ref()
            .is_some_and(|plan| plan.traits.has_private_folders)
        {
            temporary = Some(disk::temporary_folder()?);
        }
        let temporary_path = temporary.as_ref().map(|made| made.path());
        let mut env = self.environment(trust, temporary_path.unwrap_or(Path::new("/tmp")));
        self.add_folders(trust, &mut env, plan.as_deref_mut(), temporary_path)?;
        let allowance = self.allowance(plan.as_deref(), temporary_path);
        let services = self.services_for(trust, plan.as_deref());

        let mut finished = match self.launch(&invocation, services, env) {
            Ok(mut launch) => {
                launch.allowance = Some(allowance);
                exec::run_in(sandbox, launch, invocation.timeout, listener).await?
            }
            Err(failure) => Finished::not_started(failure),
        };
        // Unlike the folder's own removal, this copes with read-only files.
        for folder in temporary_path.into_iter().chain([&*self.throwaway()]) {
            if let Err(error) = disk::remove(folder) {
                tracing::warn!(%error, "a command's temporary folder stays behind");
            }
        }
        if let Ending::Stopped(excess) = finished.ending {
            if excess == Excess::NoRoom {
                return Err(Error::failed("a command had no room").blaming_full_disk());
            }
            self.has_overflowed
                .set(self.has_overflowed.get() || excess.is_about_disk());
        }
        finished.output = self.mask.clean_output(&finished.output);
        Ok(finished)
    }

    fn launch(
        &self,
        invocation: &Invocation,
        services: &[Service],
        env: Environment,
    ) -> Result<Launch, StartFailure> {
        let top = self.job.workspace();
        let cwd = top.join(invocation.folder.replace('/', MAIN_SEPARATOR_STR));
        if !cwd.is_dir() {
            let folder = invocation.folder.into();
            return Err(StartFailure::NoFolder { folder });
        }
        let mut launch = Launch {
            env: environment::with(&env, &invocation.env),
            cwd,
            can_do_without_services: invocation.trust == Trust::Shell,
            ..Launch::default()
        };
        if let [program, args @ ..] = invocation.words {
            let found = self.programs.locate(program, &launch.env, &launch.cwd);
            launch.program = found.ok_or(StartFailure::NotFound {
                program: program.clone(),
            })?;
            launch.args = args.into();
        }
        for service in services {
            let env = environment::with(&env, &service.env);
            let program = service.argv.program();
            launch.services.push(exec::Service {
                name: service.name.clone(),
                // If there is none, the supervisor says so as it does of any that cannot start.
                program: self
                    .programs
                    .locate(program, &env, &top)
                    .unwrap_or(program.into()),
                args: service.argv.words()[1..].into(),
                cwd: top.clone(),
                env,
                port: service.port as u16,
                timeout: service.timeout(),
            });
        }
        Ok(launch)
    }

    fn services_for(&self, trust: Trust, plan: Option<&Plan>) -> &'a [Service] {
        match trust {
            Trust::Check { .. } => self.services,
            Trust::Shell if plan.is_none_or(Plan::has_loopback) => self.services,
            Trust::Setup | Trust::Refresh | Trust::Fix | Trust::Shell => &[],
        }
    }

    fn allowance(&self, plan: Option<&Plan>, temporary: Option<&Path>) -> Allowance {
        let mut folders = vec![self.job.workspace()];
        match plan {
            Some(plan) => {
                let top = self.job.workspace().canonicalize().unwrap_or_default();
                let others = plan.paths_with(Access::Write);
                let is_other = |path: &&PathBuf| path.canonicalize().is_ok_and(|it| it != top);
                folders.extend(others.filter(is_other).cloned());
            }
            None => folders.extend(temporary.map(PathBuf::from)),
        }
        Allowance {
            limits: self.host.limits,
            folders,
            memory_folders: plan.map(Plan::memory_folders).unwrap_or_default(),
        }
    }

    /// A folder that is empty at the start of each confined command.
    fn throwaway(&self) -> PathBuf {
        self.job.scratch().join("once")
    }

    /// The `PATH` that commands get.
    pub fn path(&self) -> Option<String> {
        let mut env = self.environment(Trust::Setup, &self.scratch.scripts);
        env.remove("PATH")
    }

    pub fn can_find(&self, program: &str) -> bool {
        let env = self.environment(Trust::Setup, &self.scratch.scripts);
        self.programs
            .locate(program, &env, &self.job.workspace())
            .is_some()
    }

    fn sandbox_for(&self, trust: Trust) -> Option<Sandbox> {
        let mut sandbox = self.sandbox.clone()?;
        sandbox.plan.network = match trust {
            Trust::Setup if !sandbox.plan.traits.has_own_system => return None,
            Trust::Setup | Trust::Refresh => true,
            Trust::Fix | Trust::Shell => false,
            Trust::Check { network } => network,
        };
        Some(sandbox)
    }

    fn environment(&self, trust: Trust, temporary: &Path) -> Environment {
        let mut env = self.host.env.clone();
        environment::prefer_programs(&mut env, self.programs.installed());
        environment::use_temporary_folder(&mut env, temporary);
        environment::set(&mut env, "GIT_CEILING_DIRECTORIES", self.job.path());
        if let Some(venv) = self.programs.venv() {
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
    fn add_folders(
        &self,
        trust: Trust,
        env: &mut Environment,
        plan: Option<&mut Plan>,
        temporary: Option<&Path>,
    ) -> Result<()> {
        if trust == Trust::Refresh || plan.is_some() {
            environment::set(env, "GOCACHE", &self.scratch.build_cache);
        }
        let Some(plan) = plan else {
            match trust {
                Trust::Setup => self.caches.for_setup(env),
                Trust::Refresh => self.caches.for_refresh(env, None),
                Trust::Fix | Trust::Shell | Trust::Check { .. } => self.caches.for_unconfined(env),
            }
            return Ok(());
        };

        let throwaway = self.throwaway();
        disk::remove(&throwaway)?;
        disk::create_folder(&throwaway)?;
        for folder in temporary.into_iter().chain([&*throwaway]) {
            plan.allow(folder, Access::Write);
        }
        match &self.host.image {
            Some(image) if trust == Trust::Setup => plan.allow(&image.home, Access::Write),
            Some(image) => image.lend_home(plan),
            None => {}
        }
        match trust {
            Trust::Setup => self.caches.for_setup(env),
            Trust::Refresh => self.caches.for_refresh(env, Some(plan)),
            Trust::Fix | Trust::Shell | Trust::Check { .. } => {
                self.caches.for_confined(env, plan, &throwaway)?;
            }
        }
        self.caches.keep_from_users_settings(env, plan);
        if cfg!(unix) && !plan.traits.has_private_folders {
            home::stand_in(env, plan, &throwaway.join("home"))?;
        }
        Ok(())
    }
}
