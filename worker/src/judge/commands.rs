//! Starting a spec's commands: which program, with what environment, and how far confined.

use std::path::{Path, PathBuf};
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_proto::{Context, Result};
use agentloop_root::JobFolder;
use agentloop_rules::runners;
use agentloop_rules::runners::program_name;
use agentloop_spec::Argv;

use super::mask::Mask;
use crate::host::Host;
use crate::process;
use crate::process::{Environment, Finished, Launch, VENV_PROGRAMS};
use crate::sandbox::{Access, Level, Plan};

/// What shells exit with when there is no such program.
pub const NOT_FOUND: i32 = 127;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// The person's own command on their own code.
    Setup,
    Refresh,
    Check {
        network: bool,
    },
}

pub struct Invocation<'a> {
    pub argv: &'a Argv,
    pub trust: Trust,
    pub folder: &'a str,
    pub env: Environment,
    pub timeout: Duration,
}

pub struct Commands<'a> {
    host: &'a Host,
    job: &'a JobFolder,
    plan: Option<Plan>,
    pub mask: Mask,
    /// Folders of programs that setup installed in the workspace. A check cannot add to them.
    installed: Vec<PathBuf>,
    /// Where `refresh` has put packages.
    packages: Environment,
}

impl<'a> Commands<'a> {
    pub fn new(
        host: &'a Host,
        job: &'a JobFolder,
        hidden: &[PathBuf],
        readable: &[PathBuf],
        mask: Mask,
    ) -> Result<Self> {
        let mut commands = Self {
            host,
            job,
            plan: None,
            mask,
            installed: Vec::new(),
            packages: Environment::new(),
        };
        let (writable, own) = (
            [
                job.workspace(),
                commands.build_cache(),
                commands.scratch("witness"),
            ],
            [commands.scratch("packages"), commands.scratch("hooks")],
        );
        writable
            .iter()
            .chain(&own)
            .try_for_each(|folder| disk::create_folder(folder))?;
        commands.plan = host.sandbox.plan.clone().map(|mut plan| {
            hidden.iter().for_each(|folder| plan.hide(folder));
            readable
                .iter()
                .chain(&own)
                .for_each(|folder| plan.allow(folder, Access::Read));
            writable
                .iter()
                .for_each(|folder| plan.allow(folder, Access::Write));
            plan
        });
        Ok(commands)
    }

    pub fn scratch(&self, name: &str) -> PathBuf {
        self.job.scratch().join(name)
    }

    /// For tools that insist on a cache outside the workspace.
    pub fn build_cache(&self) -> PathBuf {
        self.scratch("cache")
    }

    pub fn plan(&self) -> Option<&Plan> {
        self.plan.as_ref()
    }

    /// Call it after setup or refresh has run something. `is_from_base` tells a copied environment from one made here.
    pub fn notice_installed(&mut self, is_from_base: impl Fn(&str) -> bool) {
        let venv =
            (!is_from_base(".venv/pyvenv.cfg")).then(|| Path::new(".venv").join(VENV_PROGRAMS));
        let folders = venv
            .into_iter()
            .chain([Path::new("node_modules").join(".bin")]);
        self.installed = folders
            .map(|folder| self.job.workspace().join(folder))
            .filter(|folder| folder.is_dir())
            .collect();
        // The environment may be of a Python that setup itself chose.
        if let (Some(plan), Some(Ok(python))) = (
            &mut self.plan,
            self.installed
                .first()
                .map(|folder| folder.join("python").canonicalize()),
        ) && let Some(prefix) = python
            .ancestors()
            .nth(2)
            .filter(|prefix| prefix.join("include").is_dir() && prefix.parent().is_some())
            && !matches!(plan.access(&python), Some(Access::Read | Access::Write))
        {
            plan.allow(prefix, Access::Read);
        }
    }

    /// Points the tool that `refresh` runs at a package folder of the job's own, for it and for the checks after it.
    pub fn use_own_packages(&mut self, refresh: &Argv) {
        let program = program_name(refresh.program());
        let tools = runners::tools().iter().filter(|tool| {
            tool.commands
                .iter()
                .any(|command| command.split(' ').next() == Some(&program))
        });
        for variable in tools.filter_map(|tool| tool.package_cache.clone()) {
            let own = self.scratch("packages").join(&program);
            let usual = self
                .host
                .env
                .get(&variable)
                .map(PathBuf::from)
                .or_else(|| Some(std::env::home_dir()?.join(format!(".{program}"))));
            // Cargo keeps its mirrors there too.
            let _ = disk::create_folder(&own).map(|()| {
                usual.map(|usual| std::fs::copy(usual.join("config.toml"), own.join("config.toml")))
            });
            self.packages.insert(variable, own.to_string_lossy().into());
        }
    }

    pub async fn run(&self, invocation: Invocation<'_>) -> Result<Finished> {
        let Invocation {
            argv,
            trust,
            folder,
            timeout,
            ..
        } = invocation;
        let cwd = self
            .job
            .workspace()
            .join(folder.replace('/', std::path::MAIN_SEPARATOR_STR));
        let mut plan = self.plan.clone().filter(|_| trust != Trust::Setup);
        let has_own_tmp = plan.as_ref().is_some_and(|plan| plan.level == Level::Full);
        let temp = (!has_own_tmp)
            .then(|| tempfile::Builder::new().prefix("al-").tempdir())
            .transpose()
            .context("cannot make a temporary folder")?;
        let mut env = self.environment(
            trust,
            temp.as_ref().map_or(Path::new("/tmp"), |temp| temp.path()),
            plan.as_ref(),
        );
        env.extend(invocation.env.into_iter().map(|(name, value)| {
            (
                if cfg!(windows) {
                    name.to_uppercase()
                } else {
                    name
                },
                value,
            )
        }));
        if let Some(plan) = &mut plan {
            plan.network = trust != Trust::Check { network: false };
            let packages = (trust == Trust::Refresh).then(|| self.scratch("packages"));
            packages
                .iter()
                .map(PathBuf::as_path)
                .chain(temp.as_ref().map(|temp| temp.path()))
                .for_each(|folder| plan.allow(folder, Access::Write));
        }
        let failed = |code, output| {
            Ok(Finished {
                code: Some(code),
                output,
            })
        };
        if !cwd.is_dir() {
            return failed(1, format!("the folder {folder} does not exist"));
        }
        let Some(program) = self.locate(argv.program(), &env, &cwd) else {
            return failed(NOT_FOUND, format!("{}: not found", argv.program()));
        };
        let launch = Launch {
            args: argv.words()[1..].to_vec(),
            sandbox: plan,
            ..Launch::new(&program, &cwd, env)
        };
        let finished = process::run(&launch, timeout).await?;
        temp.map(|temp| disk::remove(temp.path()));
        Ok(Finished {
            output: self.mask.clean_output(&finished.output),
            ..finished
        })
    }

    fn locate(&self, program: &str, env: &Environment, cwd: &Path) -> Option<PathBuf> {
        if program == "python" {
            let in_venv = self
                .installed
                .iter()
                .find(|folder| folder.ends_with(VENV_PROGRAMS))
                .and_then(|folder| which::which(folder.join("python")).ok());
            return in_venv.or(self.host.python.clone());
        }
        which::which_in(
            program.replace('\\', std::path::MAIN_SEPARATOR_STR),
            env.get("PATH"),
            cwd,
        )
        .ok()
    }

    fn environment(&self, trust: Trust, temp: &Path, plan: Option<&Plan>) -> Environment {
        let mut env = self.host.env.clone();
        // A relative entry would let a file in the workspace stand in for any program.
        let inherited: Vec<_> = env
            .get("PATH")
            .into_iter()
            .flat_map(std::env::split_paths)
            .filter(|folder| folder.is_absolute())
            .collect();
        let path =
            std::env::join_paths(self.installed.iter().chain(&inherited)).unwrap_or_default();
        let mut set = |name: &str, value: &Path| {
            drop(env.insert(name.into(), value.to_string_lossy().into()))
        };
        set("PATH", path.as_ref());
        set("GIT_CEILING_DIRECTORIES", self.job.path());
        ["TMPDIR", "TEMP", "TMP"]
            .into_iter()
            .for_each(|name| set(name, temp));
        if let Some(programs) = self
            .installed
            .iter()
            .find(|folder| folder.ends_with(VENV_PROGRAMS))
        {
            set("VIRTUAL_ENV", programs.parent().unwrap_or(programs));
        }
        if trust != Trust::Setup {
            set("PYTHONDONTWRITEBYTECODE", "1".as_ref());
        }
        if trust == Trust::Refresh || plan.is_some() {
            let caches = if trust == Trust::Refresh {
                self.scratch("packages")
            } else {
                temp.into()
            };
            [
                "npm_config_cache",
                "PIP_CACHE_DIR",
                "UV_CACHE_DIR",
                "DOTNET_CLI_HOME",
            ]
            .into_iter()
            .for_each(|name| set(name, &caches.join(name)));
            set("GOCACHE", &self.build_cache());
        }
        if plan.is_some_and(|plan| plan.level == Level::Full)
            && trust == (Trust::Check { network: false })
        {
            let offline = [
                ("CARGO_NET_OFFLINE", "true"),
                ("npm_config_offline", "true"),
                ("UV_OFFLINE", "1"),
                ("GOPROXY", "off"),
            ];
            offline
                .into_iter()
                .for_each(|(name, value)| set(name, value.as_ref()));
            env.retain(|name, _| !name.to_uppercase().ends_with("_PROXY"));
        }
        env.extend(
            self.packages
                .clone()
                .into_iter()
                .filter(|_| trust != Trust::Setup),
        );
        env
    }
}
